/* Adds rows, or the aggregates of finer buckets, to the pages of tiers. It works on one page of
 * each tier at a time, so they should come in order of time. */
#pragma once

#include "schema/rollups/rollup_head.h"
#include "schema/rollups/rollup_page.h"
#include "schema/values/selection.h"

struct rollup_page_io {
    void *context;
    /* Reads into the empty page, whose grid is set, if there is one. */
    bool (*load)(void *context, const struct kept_tier *tier, struct rollup_page *page,
                 struct error *error);
    /* It may take the page's fields over. */
    bool (*save)(void *context, const struct kept_tier *tier, struct rollup_page *page,
                 struct error *error);
};

/* What becomes of new values in a bucket that has some of their field already. */
enum meeting {
    MEETING_ADDS,
    /* The same, but two devices that travelled at one time went one way: the longer counts. */
    MEETING_MERGES,
    MEETING_YIELDS,
    /* These two concern only values between the first and the last of those, and take one tier. */
    MEETING_SKIPS_BETWEEN,
    MEETING_SKIPS_REPEATS, /* if one of them has the time of that first or last */
    MEETING_REPLACES,      /* if they cover those */
};

/* Set those down to `selection.names`, and zero the rest. */
struct folding {
    struct rollup_page_io pages;
    struct rollup_head *head; /* whose fields it follows */
    const struct kept_tier *tiers;
    size_t tier_count;
    int64_t through; /* the position that pages have reached once they are saved */
    enum meeting meeting;
    const struct counter_rules *counters;
    struct selection selection;

    struct folding_state *state;
};

/* Pages that are past its position leave it out. */
MUST_USE bool folding_add_row(struct folding *folding, int64_t position, const uint8_t *row,
                              struct error *error);

/* The same for a step of the device's way. */
MUST_USE bool folding_add_distance(struct folding *folding, int64_t position, int64_t time,
                                   double metres, struct error *error);

MUST_USE bool folding_add_aggregate(struct folding *folding, const char *name,
                                    const struct tier_aggregate *aggregate, struct error *error);
/* Notes that the tiers lack fields at this time. */
MUST_USE bool folding_mark_cut(struct folding *folding, int64_t time, struct error *error);

/* Saves the pages in hand. */
MUST_USE bool folding_finish(struct folding *folding, struct error *error);
void folding_free(struct folding *folding);
