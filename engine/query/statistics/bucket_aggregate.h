/* What one field's values in one bucket add up to. Aggregates of several devices can be merged.
 *
 * Errors: false means that memory ran out. */
#pragma once

#include "engine/query/statistics/measures.h"
#include "schema/pages/field_aggregate.h"
#include "schema/rollups/tier_aggregate.h"
#include "schema/values/datum.h"

/* When a point was. Equal times go by seq. */
struct point_order {
    int64_t time;
    int64_t seq;
};

static inline bool point_order_is_before(struct point_order a, struct point_order b) {
    return a.time < b.time || (a.time == b.time && a.seq < b.seq);
}

/* The memory of a bucket's aggregates. What grows with the points is given up when it is spent. */
struct allowance {
    size_t used;
    size_t most;
    bool was_short;
};

struct timed_datum {
    struct point_order order;
    struct datum value;
};

struct duration {
    int64_t ms;
    UT_hash_handle hh;
    char text[];
};

/* For statistics beyond the usual five. */
struct bucket_aggregate_details {
    struct timed_datum first;
    struct timed_datum last;
    double increase;
    double delta;
    bool has_step;   /* from one number to the next, which may be in the next bucket */
    double weighted; /* value times ms */
    int64_t number_held_ms;
    int64_t changes;
    int64_t values;
    double sines;
    double cosines;
    struct duration *durations;
    struct buffer samples; /* of double */
    unsigned given_up;     /* a set of statistics */
    bool has_aggregates;   /* whose sines and cosines are rounded */
};

struct bucket_aggregate {
    struct aggregate numbers;
    struct bucket_aggregate_details *details; /* or NULL */
    struct bucket_aggregate *next;            /* in its bucket */
    size_t length;
    UT_hash_handle hh;
    char name[];
};

MUST_USE struct bucket_aggregate *bucket_aggregate_create(const char *name, size_t length,
                                                          const struct measures *measures,
                                                          struct allowance *memory);
void bucket_aggregate_destroy(struct bucket_aggregate *field);

/* For the statistics that do not depend on the value before. */
MUST_USE bool bucket_aggregate_add(struct bucket_aggregate *field, const struct measures *measures,
                                   struct point_order order, const bson_iter_t *value,
                                   struct allowance *memory);
MUST_USE bool bucket_aggregate_hold(struct bucket_aggregate *field, const struct measures *measures,
                                    const bson_iter_t *value, int64_t ms, struct allowance *memory);
/* Adds all between a tier aggregate's first and last value, but for its steps. What that cannot
 * tell is given up, and added to the set `lacking`. */
MUST_USE bool bucket_aggregate_add_aggregate(struct bucket_aggregate *field,
                                             const struct measures *measures,
                                             const struct tier_aggregate *aggregate,
                                             struct allowance *memory, unsigned *lacking);
/* At equal times, the points of `more` count as the later ones. */
MUST_USE bool bucket_aggregate_merge(struct bucket_aggregate *field,
                                     const struct bucket_aggregate *more, struct allowance *memory);

/* Call it once, before results are read. */
void bucket_aggregate_finish(struct bucket_aggregate *field);

/* Whether it had a number, or held one. */
bool bucket_aggregate_is_numeric(const struct bucket_aggregate *field);
/* Whether the statistic fits the aggregate's values. */
bool bucket_aggregate_has(const struct bucket_aggregate *field, const struct measure *measure);
/* False also if the result is no number. */
MUST_USE bool bucket_aggregate_number(const struct bucket_aggregate *field,
                                      const struct measure *measure, double *number);
