/* The functions that choose several points of each window: top(), bottom() and sample(). */
#pragma once

#include "engine/serve/influxql/read/collector.h"

/* The items are in order of time. Puts those that the call chooses in place of the first ones,
 * again by time, and sets `count` to their number. */
MUST_USE bool top_pick(const struct collector *collector, const struct node *call,
                       struct timed *items, size_t *count);
