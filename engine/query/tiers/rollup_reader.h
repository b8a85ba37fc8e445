/* A device's rollups as a view sees them: the stored pages, with the points that are not folded yet
 * on top.
 *
 * Errors: as for the view. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/statistics/time_ranges.h"
#include "engine/query/tiers/overlay.h"
#include "engine/store/rings/picks.h"
#include "engine/store/rollups/rollups.h"

struct rollup_reader {
    struct view *view;
    struct rollup_head head; /* without tiers if there is nothing to read */
    int64_t horizon;         /* the ring has every point after this time */
    struct overlay overlay;  /* pages with points that the stored ones lack */
    struct picks skipped;    /* points that a flood has left unfolded; see skipped.h */
    bool has_moved_on;       /* pages were dropped before they could be read */
};

#define SHUNNED_RING (UNBOUNDED / 2)

/* With `shuns_ring`, the horizon lies after all times, for a ring that turns faster than it can be
 * read. Call rollup_reader_close in any case. */
void rollup_reader_open(struct rollup_reader *rollup_reader, struct view *view, bool shuns_ring);
void rollup_reader_close(struct rollup_reader *rollup_reader);

/* The time up to which the ring may lack points; -UNBOUNDED if it has all that were ever stored. */
int64_t rollup_reader_ring_horizon(const struct rollup_reader *rollup_reader);

/* The time up to which points may be missing from both the ring and the rollups; -UNBOUNDED if the
 * device has all that it ever stored. */
int64_t rollup_reader_lost_until(const struct rollup_reader *rollup_reader);

/* Folds in what the time ranges need, and sets their earliest and latest time. */
void rollup_reader_catch_up(struct rollup_reader *rollup_reader, struct time_ranges *time_ranges);

/* Returns false to end the search. */
typedef bool rollup_page_visitor(void *context, const struct rollup_page *page);
void rollup_reader_visit(struct rollup_reader *rollup_reader, struct tier_range range,
                         rollup_page_visitor *visit, void *context);

/* Notes why a page or a column cannot be read. */
void rollup_reader_fail(struct rollup_reader *rollup_reader, const struct error *error);
