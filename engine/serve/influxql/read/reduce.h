/* The functions that make one value of a window's, or a few. */
#pragma once

#include "engine/serve/influxql/read/collector.h"

/* Fills the empty trace in order of time, for the windows that have a value. `node` calls a field,
 * or is count(distinct()). */
MUST_USE bool reduce(const struct collector *collector, const struct node *node,
                     struct buffer *trace);

/* Fills it with the values of the field that the function takes. Without a field, it gets the rows.
 */
MUST_USE bool reduce_nothing(const struct collector *collector, const struct node *field,
                             enum function function, struct buffer *trace);
