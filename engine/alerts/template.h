/* The body of a message, with names in double braces that stand for values. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

enum escaping { ESCAPE_NOTHING, ESCAPE_JSON, ESCAPE_URL, ESCAPE_XML };

/* Whether it has a name that only one change can fill, so that each needs its own message. */
bool template_is_of_one_change(const char *template);

/* `parameters` has the names that begin with "url.". A JSON body must be valid once it is filled.
 */
MUST_USE bool template_check(const char *template, json_t *parameters, enum escaping escaping,
                             struct error *error);

/* Appends it. `values` has texts; that of "alerts" is JSON already. False when out of memory. */
MUST_USE bool template_fill(const char *template, json_t *values, enum escaping escaping,
                            struct buffer *out);
