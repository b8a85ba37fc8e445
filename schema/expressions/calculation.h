/* An expression over the fields of one point.
 *
 * Threads: read-only once parsed. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

enum { EXPRESSION_SIZE_MAX = 1000, EXPRESSION_INPUTS_MAX = 64 };

struct calculation;

MUST_USE bool calculation_parse(const char *text, struct calculation **calculation,
                                struct error *error);
void calculation_free(struct calculation *calculation);

/* The names of the fields that it uses, as a borrowed array. */
json_t *calculation_inputs(const struct calculation *calculation);

/* Whether it gives true or false. */
bool calculation_is_condition(const struct calculation *calculation);

/* Sets `value` to a new reference: JSON's null for a result that is no finite number, and NULL if
 * the row lacks an input. False when out of memory, or if the row cannot be read. */
MUST_USE bool calculation_run(const struct calculation *calculation, const uint8_t *row,
                              json_t **value);
