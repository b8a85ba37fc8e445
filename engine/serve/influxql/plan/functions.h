/* The functions that a column may call. */
#pragma once

#include "base/error.h"
#include "schema/expressions/tree.h"
#include "schema/expressions/value.h"

enum function {
    /* Aggregates, which pages and rollups can give without their points. The first four are
     * selectors: they choose a point. */
    CALL_MIN,
    CALL_MAX,
    CALL_FIRST,
    CALL_LAST,
    CALL_COUNT,
    CALL_SUM,
    CALL_MEAN,
    CALL_SPREAD,
    /* These need all values of a window. */
    CALL_PERCENTILE,
    CALL_MEDIAN,
    CALL_STDDEV,
    CALL_MODE,
    CALL_DISTINCT,
    CALL_TOP, /* these three choose several points of a window */
    CALL_BOTTOM,
    CALL_SAMPLE,
    CALL_INTEGRAL,
    /* Transforms, of points or of another function's results. */
    CALL_DERIVATIVE,
    CALL_NON_NEGATIVE_DERIVATIVE,
    CALL_DIFFERENCE,
    CALL_NON_NEGATIVE_DIFFERENCE,
    CALL_MOVING_AVERAGE,
    CALL_CUMULATIVE_SUM,
    CALL_ELAPSED,
    CALL_NONE,
};

/* CALL_NONE for anything but a call of these. */
enum function function_of(const struct node *node);

static inline bool function_transforms(enum function function) {
    return function >= CALL_DERIVATIVE && function < CALL_NONE;
}

static inline bool function_picks(enum function function) {
    return function >= CALL_TOP && function <= CALL_SAMPLE;
}

/* Values of other kinds are passed over. */
static inline bool function_takes(enum function function, enum value_kind kind) {
    bool takes_any = function == CALL_FIRST || function == CALL_LAST || function == CALL_COUNT ||
                     function == CALL_DISTINCT || function == CALL_MODE ||
                     function == CALL_SAMPLE || function == CALL_ELAPSED;
    return kind >= (takes_any ? VALUE_TEXT : (function <= CALL_MAX ? VALUE_BOOLEAN : VALUE_NUMBER));
}

/* Whether the call gives whole numbers, as a count and its differences do. */
bool function_counts(const struct node *call);

/* Of a call that picks points: how many. */
int64_t function_pick_count(const struct node *call);

/* Its name, that it has a first argument, and its others. */
MUST_USE bool function_check(const struct node *call, struct error *error);
