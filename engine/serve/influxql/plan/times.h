/* The span of time of a statement, and the windows of its GROUP BY time(). */
#pragma once

#include "engine/serve/influxql/plan/statement.h"
#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"
#include "schema/time/period.h"

/* from <= time < to; UNBOUNDED where the statement does not say. */
struct time_span {
    int64_t from;
    int64_t to;
    int64_t start_ns; /* the lower bound as it was written, or 0 */
};

#define ALL_TIME ((struct time_span){.from = -UNBOUNDED, .to = UNBOUNDED})

struct times {
    int64_t now_ms;
    struct zone *zone;
    struct time_span own; /* as the statement has it */
    int64_t from;         /* these three lie within the span of the statement around it too */
    int64_t to;
    int64_t start_ns;
    int64_t step;  /* how far a transform looks back: `every`, or that of the statement around it */
    int64_t every; /* 0 for one window, which begins at `start_ns` */
    int64_t offset;
    struct zone *grid; /* on whose clock the windows are periods */
};

/* Fills zeroed times, and takes what they come from out of the statement. Call times_free in any
 * case. */
MUST_USE bool times_read(struct times *times, struct statement *statement, int64_t now_ms,
                         struct error *error);
/* For a subquery without windows of its own. With `has_windows`, it gets those of `outer`. */
MUST_USE bool times_inherit(struct times *times, const struct times *outer, bool has_windows,
                            struct error *error);

/* Sets the span to what lies within both its own and this one. */
void times_narrow(struct times *times, struct time_span outer);
void times_free(struct times *times);

/* The start of the window that holds the time, and that of the next. */
static inline int64_t window_start(const struct times *times, int64_t time) {
    return times->every ? period_start(times->every, times->grid, time)
                        : floor_to(times->start_ns, MS_NS) / MS_NS;
}

static inline int64_t window_end(const struct times *times, int64_t time) {
    return period_end(times->every ? times->every : PERIOD_ALL, times->grid, time);
}
