/* What one field's values in one bucket of a tier add up to, from its first value to its last.
 *
 * What happens between two aggregates is in neither. It follows from the last value of one and the
 * first of the next, so a late point changes its own aggregate and no other. */
#pragma once

#include "schema/pages/field_aggregate.h"
#include "schema/rollups/meter.h"
#include "schema/rollups/sample.h"

#define DEGREE (M_PI / 180)

enum { STATES_MAX = 12 };

/* What an aggregate cannot tell. Rollup pages store these. */
enum inexact_flag {
    INEXACT_ORDER = 1,     /* points came that lie between others */
    INEXACT_INCREASE = 2,  /* it may be off, because of the values before the aggregate */
    INEXACT_DURATIONS = 4, /* too many different values */
    INEXACT_ANGLES = 8,    /* some number is no angle */
    INEXACT_REPLACED = 16, /* it still has values that were replaced since */
    INEXACT_ALL = 31,
};

/* For how long a value held in all. */
struct state_duration {
    struct sample value;
    int64_t ms;
};

struct tier_aggregate {
    int64_t first_ms;
    int64_t last_ms;
    struct aggregate numbers;
    int64_t values; /* numbers and others */
    struct sample first;
    struct sample last;
    double first_number;
    double last_number;
    struct meter entry; /* as it was taken to be after the first number */
    struct meter exit;
    double increase;
    double weighted; /* value times ms */
    int64_t number_held_ms;
    int64_t changes;
    double sines;
    double cosines;
    unsigned inexact;
    size_t state_count;
    struct state_duration states[STATES_MAX];
};

/* `meter` is the field's, and has been fed the value if that is a number. */
void tier_aggregate_begin(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                          const struct meter *meter);
/* The time must not be before the aggregate's last. */
void tier_aggregate_add(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                        const struct meter *meter);
/* At equal times, the values of `more` count as the later ones. */
void tier_aggregate_merge(struct tier_aggregate *aggregate, const struct tier_aggregate *more);

static inline bool tier_aggregates_overlap(const struct tier_aggregate *a,
                                           const struct tier_aggregate *b) {
    return a->first_ms <= b->last_ms && b->first_ms <= a->last_ms;
}

/* Feeds the aggregate's numbers to a meter that has seen those before it. False if the step is only
 * an estimate. */
bool tier_aggregate_feed(const struct tier_aggregate *aggregate, struct meter *meter,
                         struct meter_step *step);
