/* What one field's values in one bucket of a tier add up to, from its first value to its last.
 *
 * What happens between two aggregates is in neither. It follows from the last value of one and the
 * first of the next, so a late point changes its own aggregate and no other.
 *
 * One without values holds only what markers have said, in `lead` and at the time `first_ms`. */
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

/* What markers say on one side of an aggregate's values. All zeros is nothing. */
struct edge_marks {
    bool has_end; /* of the value before, at `end_ms` */
    bool has_merge;
    int64_t end_ms;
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
    struct meter_step step; /* of the numbers after the first */
    double merge_steps;     /* the sum of the steps from one merged device to the other */
    struct edge_marks lead; /* before the first value, or for a merge the first number */
    struct edge_marks tail;
    bool has_end;    /* between its values */
    bool has_merge;  /* the same */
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

void tier_aggregate_begin_marker(struct tier_aggregate *aggregate, int64_t time, bool is_merge);

/* The aggregate must have values, and none after this time. */
void tier_aggregate_add(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                        const struct meter *meter, struct counter_rule rule);

/* At equal times, the values of `more` count as the later ones. */
void tier_aggregate_merge(struct tier_aggregate *aggregate, const struct tier_aggregate *more,
                          struct counter_rule rule);

/* The signed change from its first number to its last. */
static inline double tier_aggregate_delta(const struct tier_aggregate *aggregate) {
    return aggregate->last_number - aggregate->first_number - aggregate->merge_steps;
}

static inline bool tier_aggregates_overlap(const struct tier_aggregate *a,
                                           const struct tier_aggregate *b) {
    return a->first_ms <= b->last_ms && b->first_ms <= a->last_ms;
}

/* Feeds the numbers after its first to a meter that has seen all up to that one. False if the step
 * is only an estimate. */
bool tier_aggregate_feed_rest(const struct tier_aggregate *aggregate, struct meter *meter,
                              struct counter_rule rule, struct meter_step *step);
