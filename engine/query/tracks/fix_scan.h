/* Reads a view's positions in order of time.
 *
 * Errors: as for the view. */
#pragma once

#include "engine/query/reading/scan.h"
#include "schema/pages/summary.h"
#include "schema/tracks/fix.h"

struct fix_scan {
    bool (*take)(void *context, const struct fix *fix); /* false when out of memory */
    bool (*has_enough)(void *context);
    void *context;
    /* It is asked about pages that may have positions, some time before their turn. May be NULL. */
    enum page_choice (*choose)(void *context, const struct page_header *header);
};

/* From the time `from` on, until it has enough, which will be about the time `to`. */
void fix_scan_run(struct view *view, const struct fix_scan *scan, int64_t from, int64_t to);

/* Fills the empty `fixes` with the last CONTEXT_FIXES from the time `from` on that come before the
 * point `seq` at the time `to`. */
void fix_scan_context(struct view *view, int64_t from, int64_t to, int64_t seq,
                      struct buffer *fixes);

/* Where to begin, so that what follows this time is judged well; -UNBOUNDED for the beginning. */
int64_t fix_scan_start_for(struct view *view, int64_t time);
