/* Where a device's rollups stand: its tiers, and how far its ring is folded into them.
 *
 * A point's position is its seq plus `offset`. Unlike seq, that goes on rising when a rewrite
 * numbers the ring anew. */
#pragma once

#include "base/hash.h"
#include "schema/rollups/lanes.h"
#include "schema/time/period.h"
#include "schema/tracks/fix.h"
#include "schema/types/tiers.h"

enum { LATE_RUNS_MAX = 16, IMPORTS_KEPT = 32 };

/* Beside its last fixes, a head keeps its first ones and those at both edges of some gaps. */
enum {
    GAPS_KEPT = 4,
    EDGE_FIXES = 2,
    KEPT_FIXES_MAX = CONTEXT_FIXES + (2 * GAPS_KEPT + 1) * EDGE_FIXES
};

struct kept_tier {
    int64_t every;
    int64_t keep;
    int64_t series;   /* that its pages are stored under */
    int64_t from;     /* it has every point from this time on */
    int64_t added_at; /* seq; the points before it were folded into the other tiers first */
};

/* Some points from `first` to `last` in the ring were no later than one before them. */
struct late_run {
    int64_t first;
    int64_t last;
    int64_t lateness; /* the most by which one was earlier */
    int64_t latest;   /* of all points up to the last */
};

/* An import that was merged in. A file that has grown since has the same hash up to that time. */
struct past_import {
    int64_t hash;  /* the sum of its rows' hashes, through import_hash_of */
    int64_t until; /* its latest time */
};

static inline int64_t import_hash_of(uint64_t sum) {
    return (int64_t)(sum >> 4);
}

/* Tiers keep a device's distance as the sum of a field of this name, which no request can choose.
 */
#define DISTANCE_FIELD "\001distance"

static inline bool is_distance_field(const char *name) {
    return name[0] == DISTANCE_FIELD[0] && strcmp(name, DISTANCE_FIELD) == 0;
}

struct known_field {
    int64_t first_ms;
    int64_t last_ms;
    int64_t marked_ms;  /* of the last marker that concerns it */
    struct meter meter; /* after the last */
    int64_t yielded;    /* values that a folding left out for those that were there; not stored */
    UT_hash_handle hh;
    char name[];
};

struct rollup_head {
    int64_t revision; /* 0 if it is not stored */
    int64_t ring;     /* the version of the ring whose seq these are */
    int64_t offset;
    int64_t began;   /* the seq of the first point that was folded */
    int64_t through; /* and of the first that is not */
    int64_t earliest_ms;
    int64_t latest_ms;
    int64_t lost_until; /* no point that expired, or that a rewrite dropped, is later */
    size_t tier_count;
    struct kept_tier tiers[TIERS_MAX];
    size_t run_count;
    struct late_run runs[LATE_RUNS_MAX];
    size_t import_count;
    struct past_import imports[IMPORTS_KEPT]; /* newest first */
    struct known_field *fields;
    int64_t distance_from;    /* the tiers lack the distance before this time, or -UNBOUNDED */
    struct buffer last_fixes; /* by time, of those that are folded; at most KEPT_FIXES_MAX */
};

#define EMPTY_ROLLUP_HEAD                                                                          \
    ((struct rollup_head){.earliest_ms = UNBOUNDED,                                                \
                          .latest_ms = -UNBOUNDED,                                                 \
                          .lost_until = -UNBOUNDED,                                                \
                          .distance_from = -UNBOUNDED})

/* The head must have no fields. */
MUST_USE bool rollup_head_read(struct rollup_head *head, const bson_t *document,
                               struct error *error);
/* Appends all but its device and series.  */
void rollup_head_append(const struct rollup_head *head, bson_t *document);
/* Into one that has no fields. False when out of memory; free the copy in any case. */
MUST_USE bool rollup_head_copy(struct rollup_head *copy, const struct rollup_head *head);
void rollup_head_free(struct rollup_head *head);

/* Adds the field if it is new. NULL when out of memory. */
struct known_field *rollup_head_field(struct rollup_head *head, const char *name, size_t length);

/* Keeps those that came last. */
void rollup_head_limit_fields(struct rollup_head *head);

/* The tiers have been made anew from the ring, which has every point after this time. */
void rollup_head_note_remade(struct rollup_head *head, int64_t horizon);

void rollup_head_add_import(struct rollup_head *head, struct past_import import);

/* For each point in the order of seq. It moves `through` past the point. */
void rollup_head_pass(struct rollup_head *head, int64_t seq, int64_t time);
/* Moves each tier's `from` on to its `keep` before `newest_ms`, and forgets what concerns only
 * points before `oldest`. A point that is dated ahead must not push history out, so it must not
 * count for `newest_ms`. That is -UNBOUNDED if no point counts. */
void rollup_head_trim(struct rollup_head *head, int64_t oldest, int64_t newest_ms);

/* The time from which the tier has every point; -UNBOUNDED if it has lost none. */
static inline int64_t tier_reach(const struct rollup_head *head, const struct kept_tier *tier) {
    return tier->from <= head->earliest_ms ? -UNBOUNDED : tier->from;
}

/* The time after which the ring has every point. `oldest_ms` is the time of its point `oldest`, or
 * UNBOUNDED if that is not known. */
int64_t rollup_head_horizon(const struct rollup_head *head, int64_t oldest, int64_t oldest_ms);

static inline int64_t tier_page_start(const struct kept_tier *tier, int64_t time) {
    return floor_to(time, tier->every * PAGE_BUCKETS);
}

/* The start of its first bucket, which may lack points before `from`. */
static inline int64_t tier_begin(const struct kept_tier *tier) {
    return floor_to(tier->from, tier->every);
}
