/* What a call gives for a series: reduced, filled and transformed. */
#pragma once

#include "engine/serve/influxql/read/collector.h"

/* Fills the empty trace in the statement's order. The collector is sorted. `has_input` is set if
 * the call has met a value that it takes. */
MUST_USE bool outcome_of(const struct collector *collector, const struct call *call,
                         struct buffer *trace, bool *has_input);
