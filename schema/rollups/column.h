/* One field's aggregates in one rollup page, in few bits. schema/rollups/FORMAT.md has the format.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schema/rollups/lanes.h"

/* Aggregates of different buckets, in order. */
struct tier_aggregates {
    size_t count;
    struct tier_aggregate list[PAGE_BUCKETS];
};

/* All zeros has no aggregates. */
struct tier_aggregate_column {
    struct buffer bits;
    struct buffer texts;
};

/* The column must be empty. False when out of memory. */
MUST_USE bool tier_aggregate_column_write(struct tier_aggregate_column *column,
                                          struct page_grid grid,
                                          const struct tier_aggregates *aggregates);

/* Any bytes are safe to read. The aggregates borrow the column's texts. Unless it is `in_full`,
 * they have only their `numbers`, their inexact flags, their bucket's start as `first_ms`, and 1 as
 * `values` if there are any. */
MUST_USE bool tier_aggregate_column_read(const struct tier_aggregate_column *column,
                                         struct page_grid grid, bool in_full,
                                         struct tier_aggregates *aggregates, struct error *error);

void tier_aggregate_column_free(struct tier_aggregate_column *column);
