/* The statistics that a request asks for. docs/statistics.md defines them. */
#pragma once

#include "base/error.h"

#include <jansson.h>

enum statistic {
    STAT_COUNT,
    STAT_MIN,
    STAT_MAX,
    STAT_MEAN,
    STAT_SUM,
    STAT_FIRST,
    STAT_LAST,
    STAT_INCREASE,
    STAT_DELTA,
    STAT_TIME_MEAN,
    STAT_INTEGRAL,
    STAT_DURATIONS,
    STAT_CHANGES,
    STAT_CIRCULAR_MEAN,
    STAT_PERCENTILE,
    STAT_VALUES, /* how many, of any kind; no request can name it */
};

/* Sets of statistics. */
enum {
    STATS_USUAL = (1 << (STAT_SUM + 1)) - 1,
    STATS_WEIGHTED = 1 << STAT_TIME_MEAN | 1 << STAT_INTEGRAL | 1 << STAT_DURATIONS,
    STATS_OF_STEPS = 1 << STAT_INCREASE | 1 << STAT_DELTA,
    STATS_ORDERED = STATS_WEIGHTED | STATS_OF_STEPS | 1 << STAT_CHANGES,
    STATS_OF_ANY_VALUE = 1 << STAT_FIRST | 1 << STAT_LAST | 1 << STAT_DURATIONS | 1 << STAT_CHANGES,
};

enum { MEASURES_MAX = 32 };

struct measure {
    enum statistic statistic;
    double percent;
    char name[16];
};

struct measures {
    bool has_distance; /* which is of no field, and so is not in the set or the list */
    unsigned set;
    size_t count;
    struct measure list[MEASURES_MAX];
};

static inline bool measures_have(const struct measures *measures, enum statistic statistic) {
    return measures->set & 1U << statistic;
}

static inline bool measures_are_empty(const struct measures *measures) {
    return measures->count == 0 && !measures->has_distance;
}

/* Adds it by its name, unless it is there. */
MUST_USE bool measures_add(struct measures *measures, const char *name, struct error *error);

/* From an array of names. NULL gives the usual five. */
MUST_USE bool measures_read(struct measures *measures, json_t *names, struct error *error);
