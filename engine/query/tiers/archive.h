/* A device's rollups as a view sees them: the stored pages, with the points that are not folded yet
 * on top.
 *
 * Errors: as for the view. */
#pragma once

#include "engine/query/reading/view.h"
#include "engine/query/statistics/legs.h"
#include "engine/query/tiers/overlay.h"
#include "engine/store/rings/picks.h"
#include "engine/store/rollups/rollups.h"

struct archive {
    struct view *view;
    struct rollup_head head; /* without tiers if there is nothing to read */
    int64_t horizon;         /* the ring has every point after this time */
    struct overlay overlay;  /* pages with points that the stored ones lack */
    struct picks skipped;    /* points that a flood has left unfolded; see skipped.h */
    bool has_moved_on;       /* pages were dropped before they could be read */
};

#define SHUNNED_RING (UNBOUNDED / 2)

/* With `shuns_ring`, the horizon lies after all times, for a ring that turns faster than it can be
 * read. Call archive_close in any case. */
void archive_open(struct archive *archive, struct view *view, bool shuns_ring);
void archive_close(struct archive *archive);

/* The time up to which points may be missing from both the ring and the rollups; -UNBOUNDED if the
 * device has all that it ever stored. */
int64_t archive_lost_until(const struct archive *archive);

/* Folds in what the legs need, and sets their earliest and latest time. */
void archive_catch_up(struct archive *archive, struct legs *legs);

/* Returns false to end the search. */
typedef bool rollup_page_visitor(void *context, const struct rollup_page *page);
void archive_visit(struct archive *archive, struct tier_range range, rollup_page_visitor *visit,
                   void *context);

/* Notes why a page or a column cannot be read. */
void archive_fail(struct archive *archive, const struct error *error);
