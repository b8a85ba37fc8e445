/* Reads the JSON objects that people write by hand. Keys and choices match in any letter case,
 * and an error names the key and what it takes. A getter leaves `value` alone when the key is
 * absent, so set the default first. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

/* The value of `key`; NULL when it is absent or null. */
json_t *settings_get(json_t *object, const char *key);

/* Checks that `object` is an object with no other keys than the NULL-terminated `known`. */
MUST_USE bool settings_check_keys(json_t *object, const char *const *known, struct error *error);

MUST_USE bool settings_text(json_t *object, const char *key, const char **value,
                            struct error *error);
MUST_USE bool settings_boolean(json_t *object, const char *key, bool *value, struct error *error);
MUST_USE bool settings_real(json_t *object, const char *key, double *value, struct error *error);
MUST_USE bool settings_integer(json_t *object, const char *key, int64_t least, int64_t most,
                               int64_t *value, struct error *error);

/* One text or a list of them, as a new array. It stays NULL if the key is absent. */
MUST_USE bool settings_texts(json_t *object, const char *key, json_t **list, struct error *error);

/* Milliseconds as a number, or text such as "10s". */
MUST_USE bool settings_duration(json_t *object, const char *key, int64_t *ms, struct error *error);

/* One of the NULL-terminated `choices`, as its index. */
MUST_USE bool settings_choice(json_t *object, const char *key, const char *const *choices,
                              int *value, struct error *error);
