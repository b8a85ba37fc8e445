/* An aggregate as integers, each the difference from what those before it let one expect. A column
 * packs each such lane as a series. */
#pragma once

#include "schema/rollups/tier_aggregate.h"

enum { PAGE_BUCKETS = 128 };

/* The buckets of a page. */
struct page_grid {
    int64_t start;
    int64_t every;
};

enum tier_aggregate_lane {
    LANE_BUCKET,
    LANE_TRAITS,
    LANE_NUMBERS,
    LANE_MIN,
    LANE_MAX,
    LANE_SUM,
    LANE_COUNT_USUAL,
    LANE_OTHERS = LANE_COUNT_USUAL,
    LANE_FIRST_TIME,
    LANE_LAST_TIME,
    LANE_FIRST,
    LANE_LAST,
    LANE_ENTRY,
    LANE_EXIT,
    LANE_INCREASE,
    LANE_HELD,
    LANE_WEIGHTED,
    LANE_CHANGES,
    LANE_ALONG,
    LANE_ACROSS,
    LANE_STATES,
    LANE_COUNT_FORMAT_1,
    LANE_LEAD_END = LANE_COUNT_FORMAT_1,
    LANE_TAIL_END,
    LANE_METERS,
    LANE_ENTRY_BEFORE,
    LANE_EXIT_BEFORE,
    LANE_DOUBTED,
    LANE_MERGE_STEPS,
    LANE_COUNT_ALL,
};

/* Beside the inexact flags. */
enum {
    TRAIT_LISTS_ENDS = 1 << 5,
    TRAIT_FORMAT_2 = 1 << 8, /* the two bits below it are not used any more */
    TRAIT_NO_VALUES = 1 << 9,
    TRAIT_HAS_END = 1 << 10,
    TRAIT_HAS_MERGE = 1 << 11,
    TRAIT_LEAD_MERGE = 1 << 12,
    TRAIT_TAIL_MERGE = 1 << 13,
};

/* Numbers are kept as multiples of a power of ten or, failing that, as the bits of doubles. */
enum { DECIMALS_NONE = 10 };

unsigned decimals_for(const struct tier_aggregate *aggregates, size_t count);
uint64_t units_of(double number, unsigned decimals);
double real_of(uint64_t units, unsigned decimals);

/* `previous` starts as 0, and is carried from aggregate to aggregate. Samples are left to the
 * caller. */
void lanes_from_aggregate(uint64_t *lanes, const struct tier_aggregate *aggregate,
                          struct page_grid grid, unsigned decimals, uint64_t *previous);
/* These are false for lanes that no aggregate gives. The second goes on from the first. */
MUST_USE bool lanes_to_numbers(const uint64_t *lanes, struct tier_aggregate *aggregate,
                               struct page_grid grid, unsigned decimals);
MUST_USE bool lanes_to_rest(const uint64_t *lanes, struct tier_aggregate *aggregate,
                            struct page_grid grid, unsigned decimals, uint64_t *previous);
