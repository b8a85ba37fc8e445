/* The first buckets of a request, as many as its limit and the memory allow. They may be filled in
 * any order.
 *
 * Errors: false means that memory ran out. */
#pragma once

#include "engine/query/statistics/bucket_aggregate.h"
#include "math.h"
#include "schema/time/hours.h"
#include "schema/time/period.h"

struct bucket {
    int64_t start;
    int64_t end;
    int64_t earliest;                /* time that it was opened for */
    struct bucket_aggregate *fields; /* in the order in which they came */
    struct bucket_aggregate *last;
    size_t field_count;
    struct bucket_aggregate *by_name; /* only if there are many */
    struct allowance memory;
    double distance; /* NAN while it has no position */
};

/* To a tenth of a metre, or NAN. What late fixes have taken back can leave it just below 0. */
static inline double bucket_distance(const struct bucket *bucket) {
    return bucket->distance <= 0 ? 0 : round(bucket->distance * 10) / 10;
}

/* NULL if it has none for the field. */
struct bucket_aggregate *bucket_find_field(const struct bucket *bucket, const char *name,
                                           size_t length);

/* Set those before `cutoff`, and that to INT64_MAX. */
struct bucket_set {
    const struct measures *measures;
    const struct zone *zone;
    const struct hours *hours; /* outside which all is left out; or NULL */
    int64_t period;
    int64_t limit;
    size_t memory_max;        /* of all, though the first is always kept */
    size_t bucket_memory_max; /* of one */
    int64_t cutoff;           /* the start of the first that is left out */

    struct buffer buckets;           /* pointers, by start */
    size_t index;                    /* of `current` */
    struct bucket *current;          /* NULL for one that is left out */
    int64_t opened_at;               /* `current` is that of all times from here, */
    int64_t until;                   /* up to here */
    struct bucket_aggregate *recent; /* in `current` */
    size_t memory;                   /* as of when `current` was opened */
    size_t counted;                  /* of that, for `current` */
};

static inline size_t bucket_set_count(const struct bucket_set *set) {
    return set->buckets.size / sizeof(struct bucket *);
}

static inline struct bucket *bucket_set_at(const struct bucket_set *set, size_t index) {
    return ((struct bucket **)(void *)set->buckets.data)[index];
}

MUST_USE bool bucket_set_switch(struct bucket_set *set, int64_t time);

/* Makes the bucket that holds this time the current one. */
MUST_USE static inline bool bucket_set_open(struct bucket_set *set, int64_t time) {
    return (time >= set->opened_at && time < set->until) || bucket_set_switch(set, time);
}

/* Whether a tier's bucket from `place` to `end` lies across an edge of the request, whose time is
 * from `low` to `high`. If `place` is within that, it must have been opened. */
static inline bool bucket_set_is_cut(const struct bucket_set *set, int64_t place, int64_t end,
                                     int64_t low, int64_t high) {
    return place < low ? end > low
                       : place < MIN_OF(high, set->cutoff) && end > MIN_OF(set->until, high);
}

MUST_USE bool bucket_set_add_distance(struct bucket_set *set, int64_t time, double metres);

/* In the current bucket. `field` is set to NULL if the bucket or the field is left out. */
MUST_USE bool bucket_set_field(struct bucket_set *set, const char *name, size_t length,
                               struct bucket_aggregate **field);

MUST_USE bool bucket_set_merge(struct bucket_set *set, const struct bucket *bucket);

/* Readies the aggregates to be read. */
void bucket_set_finish(struct bucket_set *set);
void bucket_set_free(struct bucket_set *set);
