/* What the values of a series add up to, for each window and field. */
#pragma once

#include "engine/serve/influxql/plan/functions.h"
#include "engine/serve/influxql/read/task.h"

/* All zeros has none. */
struct window_aggregate {
    int64_t values;
    int64_t numbers;
    double sum;
    struct timed chosen[CALL_LAST + 1];
};

struct window_aggregate window_aggregate_of(struct timed timed);
void window_aggregate_merge(struct window_aggregate *aggregate,
                            const struct window_aggregate *more);
/* For one of the aggregates. It has a time if the function is a selector. */
struct timed window_aggregate_result(const struct window_aggregate *aggregate,
                                     enum function function);

struct window {
    int64_t start;
    UT_hash_handle hh;
    struct window_aggregate aggregates[]; /* by slot, from the first field's on */
};

/* Set the first two, and zero the rest. */
struct window_aggregates {
    struct arena *arena;
    size_t field_count;
    struct window *windows;
    struct window *recent;
};

/* It is added if need be. NULL after a failure. */
MUST_USE struct window *window_aggregates_window(struct window_aggregates *aggregates,
                                                 int64_t start);
/* It may take the windows of `more` over. */
MUST_USE bool window_aggregates_merge(struct window_aggregates *aggregates,
                                      struct window_aggregates *more);
void window_aggregates_sort(struct window_aggregates *aggregates);
void window_aggregates_clear(struct window_aggregates *aggregates);
