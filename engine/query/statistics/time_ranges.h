/* The spans of time of a request, and the source that answers each. */
#pragma once

#include "schema/rollups/rollup_head.h"

/* Each tier and the ring, the ring again for late points, and one of them parted by another tier.
 * Counters need as many again before the request's time, and after it. */
enum { TIME_RANGES_MAX = 3 * (TIERS_MAX + 4) };

struct time_range {
    const struct kept_tier *tier; /* NULL for the ring */
    int64_t from;
    int64_t to;
};

/* In order, and without gaps. */
struct time_ranges {
    size_t count;
    struct time_range list[TIME_RANGES_MAX];
    int64_t earliest_ms; /* of all that the tiers hold */
    int64_t latest_ms;
};

static inline int64_t time_range_grain(const struct time_range *time_range) {
    return time_range->tier ? time_range->tier->every : 1;
}

/* All that is in one bucket of a tier counts at this time. */
static inline int64_t time_range_place(const struct time_ranges *time_ranges,
                                       const struct time_range *time_range, int64_t time) {
    int64_t start = floor_to(time, time_range_grain(time_range));
    bool holds_earliest = time_ranges->earliest_ms > start &&
                          time_ranges->earliest_ms < start + time_range_grain(time_range);
    return holds_earliest && time >= time_ranges->earliest_ms ? time_ranges->earliest_ms : start;
}
