/* Follows each field of one device through time, for the statistics that depend on the value
 * before.
 *
 * Errors: false means that memory ran out. */
#pragma once

#include "engine/query/statistics/bucket_set.h"
#include "engine/query/statistics/time_ranges.h"

/* Set the first six, and zero the rest. */
struct timeline {
    struct bucket_set *set;
    int64_t from;  /* earlier values are only followed, and add to no bucket */
    int64_t until; /* no value holds past it */
    int64_t hold_ms;
    struct allowance memory;
    const struct time_ranges *time_ranges;

    struct course *courses;
    struct course *expected;
    int64_t open_falls; /* of counters, before the cutoff at the time */
    int64_t resolution; /* of a tier whose buckets a value held across */
};

/* Gives a field's last value before all that is to come. Of several, the latest counts. */
MUST_USE bool timeline_carry(struct timeline *timeline, const char *name, size_t length,
                             int64_t time, const bson_iter_t *value);
MUST_USE bool timeline_carry_sample(struct timeline *timeline, const char *name, int64_t time,
                                    struct sample sample);

bool timeline_has_value_since(const struct timeline *timeline, const char *name, int64_t time);

/* Values must come in order of time. */
MUST_USE bool timeline_add(struct timeline *timeline, const char *name, size_t length,
                           struct point_order order, const bson_iter_t *value);

/* Follows the field through the aggregate, and adds to the bucket at `place` the increase and the
 * change that begins the aggregate. Clears `is_exact` if that increase is an estimate. */
MUST_USE bool timeline_add_aggregate(struct timeline *timeline, const char *name,
                                     const struct tier_aggregate *aggregate, int64_t place,
                                     bool *is_exact);

/* Whether values from this time on can change no bucket that is kept. */
bool timeline_is_past(const struct timeline *timeline, int64_t time);

/* No more values come. */
MUST_USE bool timeline_finish(struct timeline *timeline);
void timeline_free(struct timeline *timeline);
