/* Computes an expression whose names have their slots. */
#pragma once

#include "schema/expressions/tree.h"
#include "schema/expressions/value.h"

/* Arithmetic on anything but numbers gives none. */
struct value evaluate(const struct node *node, const struct value *point,
                      const struct value *calls);

/* NULL always holds. If the point has only its tags, comparisons of fields are taken to hold. */
bool condition_holds(const struct node *node, const struct value *point, bool has_fields);

/* A text that is plainly a number becomes that. Any other value stays. */
struct value value_unquoted(struct value value);

/* None for a value that is not of the type, and cannot become it. */
struct value value_converted(struct value value, enum conversion conversion);
