#include "schema/pages/aggregate.h"

/* Lanes that do not depend on each other let the compiler use vector instructions. */
enum { LANES = 4, VECTORISED_FROM = 16 };

struct aggregate aggregate_of(const double *numbers, size_t count) {
    struct aggregate all = EMPTY_AGGREGATE;
    size_t at = 0;
    if (count >= VECTORISED_FROM) {
        double min[LANES] = {INFINITY, INFINITY, INFINITY, INFINITY};
        double max[LANES] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
        double sum[LANES] = {0};
        for (; at + LANES <= count; at += LANES) {
#pragma GCC unroll 4
            for (size_t lane = 0; lane < LANES; lane++) {
                min[lane] = MIN_OF(min[lane], numbers[at + lane]);
                max[lane] = MAX_OF(max[lane], numbers[at + lane]);
                sum[lane] += numbers[at + lane];
            }
        }
        for (size_t lane = 0; lane < LANES; lane++)
            aggregate_merge(&all, (struct aggregate){.count = (int64_t)(at / LANES),
                                                     .min = min[lane],
                                                     .max = max[lane],
                                                     .sum = sum[lane]});
    }
    for (; at < count; at++)
        aggregate_add(&all, numbers[at]);
    return all;
}
