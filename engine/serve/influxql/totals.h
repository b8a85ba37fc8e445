/* What the values of a series add up to, for each window and field. */
#pragma once

#include "engine/serve/influxql/plan/functions.h"
#include "engine/serve/influxql/task.h"

/* All zeros has none. */
struct total {
    int64_t values;
    int64_t numbers;
    double sum;
    struct timed chosen[CALL_LAST + 1];
};

struct total total_of(struct timed timed);
void total_merge(struct total *total, const struct total *more);
/* For one of the totals. It has a time if the function is a selector. */
struct timed total_result(const struct total *total, enum function function);

struct window {
    int64_t start;
    UT_hash_handle hh;
    struct total totals[]; /* by slot, from the first field's on */
};

/* Set the first two, and zero the rest. */
struct totals {
    struct arena *arena;
    size_t field_count;
    struct window *windows;
    struct window *recent;
};

/* It is added if need be. NULL after a failure. */
MUST_USE struct window *totals_window(struct totals *totals, int64_t start);
/* It may take the windows of `more` over. */
MUST_USE bool totals_merge(struct totals *totals, struct totals *more);
void totals_sort(struct totals *totals);
void totals_clear(struct totals *totals);
