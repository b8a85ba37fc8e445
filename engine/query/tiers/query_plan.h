/* Chooses the source for each span of a request's time. */
#pragma once

#include "engine/query/tiers/rollup_reader.h"
#include "schema/time/hours.h"
#include "schema/time/zone.h"

struct query_plan {
    struct time_ranges time_ranges;
    bool is_forced;     /* some of it is no longer in the ring */
    int64_t resolution; /* of a tier that has points which the time ranges leave out; or 0 */
};

/* Each time gets the finest source that has all its points. */
void query_plan_make(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                     int64_t from, int64_t to);

struct shortcut {
    int64_t period;
    const struct zone *zone;
    json_t *fields;
    int64_t until;             /* no later time is to be read from a tier */
    const struct hours *hours; /* or NULL */
};

/* Lets the coarsest tier whose buckets fit into the request's take over, where that is cheaper.
 * Returns whether it did. */
bool query_plan_shorten(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                        struct shortcut shortcut);

/* Leaves out what lies before this time. */
void query_plan_skip(struct query_plan *query_plan, int64_t from);

/* Adds the times before and after it, as far as they decide how a counter's values count. Before
 * the new start, the rollups know where each counter stood. */
void query_plan_widen(struct query_plan *query_plan, const struct rollup_reader *rollup_reader);
