/* Follows the numbers of one field for `increase` and `delta`, and says which time each step
 * belongs to. A rise that may be a glitch waits here until later numbers decide.
 *
 * Errors: false means that the sink has failed. */
#pragma once

#include "schema/rollups/tier_aggregate.h"

struct timed_rise {
    int64_t time;
    double rise;
};

/* Set the first, and zero the rest. */
struct counting {
    struct counter_rule rule;
    struct meter meter;
    double last_number;
    size_t doubted_count;
    struct timed_rise doubted[GLITCH_VALUES_MAX]; /* in order */
};

/* Where steps are added up. */
struct step_sink {
    bool (*add)(void *context, int64_t time, double increase, double delta);
    void *context;
};

MUST_USE bool counting_add(struct counting *counting, int64_t time, double number,
                           struct step_sink sink);

/* Goes on from the aggregate's first number to its last. Clears `is_exact` for an estimate. */
MUST_USE bool counting_add_rest(struct counting *counting, int64_t time,
                                const struct tier_aggregate *aggregate, struct step_sink sink,
                                bool *is_exact);

/* No further number follows on from these. */
MUST_USE bool counting_finish(struct counting *counting, struct step_sink sink);
