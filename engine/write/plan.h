/* Decides a job's next page write, and applies its result. No I/O.
 *
 * One rule serves replay, retry and several writers: drop the points that the ring's marks cover,
 * number the rest from the ring's end, and write them only if that end still stands. */
#pragma once

#include "engine/journal/lineage.h"
#include "engine/memory/blocks/job.h"
#include "engine/memory/blocks/point_filter.h"
#include "engine/store/rings/repeats.h"
#include "schema/pages/page_write.h"

/* All zeros is an empty plan. */
struct plan {
    size_t first;    /* offset of the job's first point that is not in the ring */
    int64_t covered; /* how many come before it */
    int64_t uncovered;
    struct point_filter filter;
    struct summary earlier; /* of the page's stored rows, if they are too many to hold */

    struct newest_page after;
    bson_t *header;          /* of the page, once a write that fills it is built; or NULL */
    struct page_write write; /* its count may be 0 */
    size_t next;             /* offset of the first point that it leaves */
    int64_t repeats;
    int64_t markers;
    struct last_heard heard; /* afterwards */
    uint64_t last_mark;      /* of the last point that the plan deals with */
    bool lists_taken;
    struct buffer taken; /* the offsets of the points that it writes, if it lists them */
    int64_t files;       /* in the points that it writes */
    struct buffer dead;  /* the files of those that it overwrites */
};

/* Finds the points that are in the ring already, and counts them as done. */
void plan_skip_covered(struct plan *plan, struct job *job, const struct lineage *lineage);

/* Whether the job has a page to write, as opposed to waiting for more points. */
bool plan_is_wanted(const struct plan *plan, const struct job *job);

/* Whether it could fill a page whose earlier rows are not in memory. */
bool plan_lacks_rows(const struct plan *plan, const struct job *job);

/* Takes points up to the end of the page, stopping before one that is too large for this ring.
 * Its filter must be set. */
MUST_USE bool plan_build(struct plan *plan, const struct job *job, const struct lineage *lineage);

/* Whether the rows in `after` are all that the page has. */
bool plan_has_all_rows(const struct job *job);

/* Whether the write should insert its page instead of updating it. */
bool plan_inserts(const struct plan *plan, const struct job *job);

void plan_succeeded(struct plan *plan, struct job *job);
void plan_free(struct plan *plan);
