/* The keys of a request, given as text: as flags, or in a URL. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/macros.h"

/* A new reference, or NULL if the text has the wrong shape. The request's parser judges the rest.
 */
json_t *request_value(const char *key, const char *text);

/* False if it only says how to answer, or for which devices. */
bool request_chooses_points(json_t *request);

/* For an export: a request that chooses no points asks for all, by time or in order of arrival.
 * False when out of memory. */
MUST_USE bool request_default_to_all(json_t *request, bool by_time);

/* Pairs such as building=north, with one of the `separator`s between them, as a JSON object. With
 * `collects`, a key that comes again gets a list. NULL if that is not what the text is. */
json_t *tag_pairs_parse(const char *text, char separator, bool collects);
