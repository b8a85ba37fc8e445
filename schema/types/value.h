/* One decoded value, converted to what its prototype declares. */
#pragma once

#include "schema/types/prototype.h"
#include "schema/values/number_text.h"

#include <bson/bson.h>

enum value_outcome { VALUE_STORED, VALUE_ABSENT, VALUE_REFUSED };

/* Appends a number, boolean or text under `key`. `field` is NULL for an undeclared one.
 * `error` is filled when the value is refused. */
enum value_outcome value_append(bson_t *parent, const char *key, json_t *value,
                                const struct field *field, enum spelling spelling,
                                struct error *error);

/* Reads a number, quoted or not, and scales it as `field` says. `field` may be NULL. */
enum value_outcome value_as_real(json_t *value, const struct field *field, enum spelling spelling,
                                 double *real);

/* Whether the word is what loggers write for no value. A few more are in a number than in text. */
bool value_is_gap(const char *word, bool in_number);

/* What an undeclared value is stored as; FIELD_ANY if it stands for no value. */
enum field_type value_infer(json_t *value, enum spelling spelling);

/* A string's own text, or a number or boolean written into `digits`. Otherwise NULL. */
const char *value_text(json_t *value, char digits[REAL_TEXT_SIZE]);
