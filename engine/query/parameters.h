/* The keys of a request, given as text: as flags, or in a URL. */
#pragma once

#include <jansson.h>

/* A new reference, or NULL if the text has the wrong shape. The request's parser judges the rest.
 */
json_t *request_value(const char *key, const char *text);
