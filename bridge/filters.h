/* The topic filters that a bridge subscribes to, as JSON arrays of texts.
 *
 * No two overlap: a broker may send a message once for each filter that it matches. */
#pragma once

#include "schema/types/types.h"

/* Covers the types' topics. Filters that overlap become one wider filter. NULL when out of memory.
 */
json_t *filters_for_types(const struct types *types);

/* From a list with commas. */
MUST_USE json_t *filters_parse(const char *list, struct error *error);

/* Adds the filter, unless the array has one that covers it. False when out of memory. */
MUST_USE bool filters_ensure(json_t *filters, const char *filter);

/* `topic` may be a filter too. */
bool filters_match(const json_t *filters, const char *topic);
