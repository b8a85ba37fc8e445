/* What some numbers add up to. Page summaries, rollups, buckets and InfluxQL all use this one. */
#pragma once

#include "base/macros.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>

struct aggregate {
    int64_t count;
    double min;
    double max;
    double sum;
};

#define EMPTY_AGGREGATE ((struct aggregate){.min = INFINITY, .max = -INFINITY})

static inline void aggregate_merge(struct aggregate *into, struct aggregate more) {
    into->count += more.count;
    into->min = MIN_OF(into->min, more.min);
    into->max = MAX_OF(into->max, more.max);
    into->sum += more.sum;
}

static inline void aggregate_add(struct aggregate *into, double number) {
    aggregate_merge(into,
                    (struct aggregate){.count = 1, .min = number, .max = number, .sum = number});
}

struct aggregate aggregate_of(const double *numbers, size_t count);
