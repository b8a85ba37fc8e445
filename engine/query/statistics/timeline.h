/* Follows each field of one device through time, for the statistics that depend on the value
 * before.
 *
 * Errors: false means that memory ran out. */
#pragma once

#include "engine/query/statistics/bucket_set.h"
#include "engine/query/statistics/time_ranges.h"

/* Set those before `courses`, and zero the rest. */
struct timeline {
    struct bucket_set *set;
    int64_t from; /* values outside these two are only followed, and add to no bucket */
    int64_t to;
    int64_t until; /* no value holds past it */
    int64_t hold_ms;
    struct allowance memory;
    const struct time_ranges *time_ranges;

    const struct counter_rules *counters;

    struct course *courses;
    struct course *expected;
    int64_t open_doubts; /* of counters, before the cutoff at the time */
    int64_t resolution;  /* of a tier whose buckets a value held across */
};

/* Gives a field's last value before all that is to come. Of several, the latest counts. */
MUST_USE bool timeline_carry(struct timeline *timeline, const char *name, size_t length,
                             struct point_order order, const bson_iter_t *value);
MUST_USE bool timeline_carry_sample(struct timeline *timeline, const char *name, int64_t time,
                                    struct sample sample);

/* After those: where the field's counter stood after its number at this time. */
MUST_USE bool timeline_carry_meter(struct timeline *timeline, const char *name, int64_t time,
                                   struct meter meter, double number);

/* After those, in any order: what has happened to the values since. */
void timeline_carry_end(struct timeline *timeline, const char *name, int64_t time);
void timeline_carry_marker(struct timeline *timeline, struct point_order order, const uint8_t *row);

/* Of the oldest value that was carried; UNBOUNDED if there is none. */
int64_t timeline_carried_from(const struct timeline *timeline);

bool timeline_has_value_since(const struct timeline *timeline, const char *name, int64_t time);

/* Values must come in order of time. */
MUST_USE bool timeline_add(struct timeline *timeline, const char *name, size_t length,
                           struct point_order order, const bson_iter_t *value);

MUST_USE bool timeline_add_marker(struct timeline *timeline, const uint8_t *row);

/* Follows the field through the aggregate, and adds to the bucket at `place` the steps and the
 * change that begins the aggregate. Clears `is_exact` if its increase is an estimate. */
MUST_USE bool timeline_add_aggregate(struct timeline *timeline, const char *name,
                                     const struct tier_aggregate *aggregate, int64_t place,
                                     bool *is_exact);

/* Whether values from this time on can change no bucket that is kept. */
bool timeline_is_past(const struct timeline *timeline, int64_t time);

/* No more values come. */
MUST_USE bool timeline_finish(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
