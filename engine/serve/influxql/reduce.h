/* The functions that make one value of a window's, or a few. */
#pragma once

#include "engine/serve/influxql/collector.h"

/* Fills the empty trace in order of time, for the windows that have a value. `node` calls a field,
 * or is count(distinct()). */
MUST_USE bool reduce(const struct collector *collector, const struct node *node,
                     struct buffer *trace);

/* Fills it with the values of the slot that the function takes. */
MUST_USE bool reduce_nothing(const struct collector *collector, size_t slot, enum function function,
                             struct buffer *trace);
