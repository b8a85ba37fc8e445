/* The two ways through a view: by seq, and by time. Both give only points that the ring holds, and
 * both end early, with the view's state changed, when time or memory runs out. */
#pragma once

#include "base/clock.h"
#include "engine/query/reading/view.h"
#include "engine/store/rings/page_search.h"

/* The points of a page from `first` up to `past`. They all belong to the scan. */
struct slice {
    const struct column_page *page;
    size_t first;
    size_t past;
    int64_t first_seq; /* of the page's first point */
    int64_t
        next_edge; /* no point to come is before this time, or after it if the newest come first */
};

enum slice_outcome { SLICE_TAKEN, SLICE_DECLINED, SLICE_OUT_OF_MEMORY };

struct scan {
    /* False means out of memory. A page's rows come in order of seq. */
    bool (*visit)(void *context, int64_t seq, const uint8_t *row);
    /* Asked between pages; may be NULL. */
    bool (*has_enough)(void *context);
    void *context;
    /* Offered what it can be. The rows of a slice that it declines are visited. May be NULL. */
    enum slice_outcome (*take_slice)(void *context, const struct slice *slice);
    bool takes_markers; /* beside readings; no slice has any */
};

/* As `take_slice`, for a scan that only looks for markers. */
enum slice_outcome scan_pass_slice(void *context, const struct slice *slice);

/* Visits low <= seq <= high, page by page from one end or the other. */
void scan_seqs(struct view *view, int64_t low, int64_t high, bool rising, const struct scan *scan);

enum page_choice { PAGE_READ, PAGE_SKIP, PAGE_STOP };

struct time_scan {
    struct scan rows;
    int64_t from; /* from <= time < to */
    int64_t to;
    bool newest_first;     /* pages come by falling time_max instead of rising time_min */
    bool ends_early;       /* probably within a few pages */
    int64_t points_wanted; /* a guess, for the size of a fetch */
    /* For full pages. May be NULL. */
    enum page_choice (*choose)(void *context, const struct page_header *header);
    /* Says that no row to come is before this time, or after it if `newest_first`. False ends the
     * scan. May be NULL. */
    bool (*reach)(void *context, int64_t time);
};

void scan_times(struct view *view, const struct time_scan *scan);
