/* What one pass has gathered of the series in hand, device by device. */
#pragma once

#include "engine/serve/influxql/read/point_reader.h"
#include "engine/serve/influxql/read/window_aggregates.h"

struct collector {
    struct point_reader *reader; /* which has the task and the plan */
    const struct pass *pass;
    struct request request;
    struct window_aggregates aggregates;
    /* By slot; a statement without functions has the first. A pass of aggregates has texts there.
     */
    struct buffer *traces;
    struct buffer kept; /* of each row, the values that columns take */
    uint32_t row_count;
    uint32_t rows_when_cut; /* the last time that top() or bottom() dropped some */
    int64_t known_from;     /* some of its devices lack earlier points; or -UNBOUNDED */
    bool has_limit;         /* so no point past `limit` matters */
    int64_t limit;
};

/* These add a device. For the last, the pass is one of traces. */
MUST_USE bool collect_aggregates(struct collector *collector, const struct query_sources *sources,
                                 const struct subject *subject);
MUST_USE bool collect_traces(struct collector *collector, const struct query_sources *sources,
                             const struct subject *subject);

/* Puts them in order of time. */
void collector_sort_traces(struct collector *collector);
void collector_clear_traces(struct collector *collector);
/* Of the points in the order of the statement, how many can matter; 0 for all. */
int64_t collector_points_wanted(const struct select_plan *plan);
/* Whether the last of them come first. */
bool collector_goes_back(const struct select_plan *plan);

static inline size_t kept_width(const struct select_plan *plan) {
    return plan->keeps_points ? plan->kept_to - plan->kept_from : 0;
}

static inline const struct value *collector_kept(const struct collector *collector, uint32_t row) {
    return (const struct value *)(const void *)collector->kept.data +
           (row - 1) * kept_width(collector->reader->plan);
}
