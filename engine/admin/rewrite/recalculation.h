/* Gives a stored point's field a new value. */
#pragma once

#include "engine/admin/rewrite/task.h"

#include <bson/bson.h>

enum recalculation_outcome { RECALCULATION_FAILED, ROW_STAYS, FIELD_IS_NEW, FIELD_IS_CHANGED };

/* Unless the row stays as it is, this fills the empty `copy`. A point for which the calculation
 * gives no value stays. */
enum recalculation_outcome recalculate_row(const struct erasure *erasure, const uint8_t *row,
                                           bson_t *copy, struct error *error);
