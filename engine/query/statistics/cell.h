/* What one field's values in one bucket add up to. Cells of several devices can be merged.
 *
 * Errors: false means that memory ran out. */
#pragma once

#include "engine/query/statistics/measures.h"
#include "schema/pages/tally.h"
#include "schema/rollups/roll.h"
#include "schema/values/datum.h"

/* When a point was. Equal times go by seq. */
struct moment {
    int64_t time;
    int64_t seq;
};

static inline bool moment_is_before(struct moment a, struct moment b) {
    return a.time < b.time || (a.time == b.time && a.seq < b.seq);
}

/* The memory of a bucket's cells. What grows with the points is given up when it is spent. */
struct allowance {
    size_t used;
    size_t most;
    bool was_short;
};

struct timed_datum {
    struct moment moment;
    struct datum value;
};

struct duration {
    int64_t ms;
    UT_hash_handle hh;
    char text[];
};

/* For statistics beyond the usual five. */
struct cell_details {
    struct timed_datum first;
    struct timed_datum last;
    double increase;
    double weighted; /* value times ms */
    int64_t number_held_ms;
    int64_t changes;
    int64_t values;
    double sines;
    double cosines;
    struct duration *durations;
    struct buffer samples; /* of double */
    unsigned given_up;     /* a set of statistics */
    bool has_rolls;        /* whose sines and cosines are rounded */
};

struct cell {
    struct aggregate numbers;
    struct cell_details *details; /* or NULL */
    struct cell *next;            /* in its bucket */
    size_t length;
    UT_hash_handle hh;
    char name[];
};

MUST_USE struct cell *cell_create(const char *name, size_t length, const struct measures *measures,
                                  struct allowance *memory);
void cell_destroy(struct cell *cell);

/* For the statistics that do not depend on the value before. */
MUST_USE bool cell_add(struct cell *cell, const struct measures *measures, struct moment moment,
                       const bson_iter_t *value, struct allowance *memory);
MUST_USE bool cell_hold(struct cell *cell, const struct measures *measures,
                        const bson_iter_t *value, int64_t ms, struct allowance *memory);
/* All that lies between the roll's first and last value, but for its increase. What the roll cannot
 * tell is given up, and added to the set `lacking`. */
MUST_USE bool cell_add_roll(struct cell *cell, const struct measures *measures,
                            const struct roll *roll, struct allowance *memory, unsigned *lacking);
/* At equal times, the points of `more` count as the later ones. */
MUST_USE bool cell_merge(struct cell *cell, const struct cell *more, struct allowance *memory);

/* Call it once, before results are read. */
void cell_finish(struct cell *cell);

/* Whether it had a number, or held one. */
bool cell_is_numeric(const struct cell *cell);
/* Whether the statistic fits the cell's values. */
bool cell_has(const struct cell *cell, const struct measure *measure);
/* False also if the result is no number. */
MUST_USE bool cell_number(const struct cell *cell, const struct measure *measure, double *number);
