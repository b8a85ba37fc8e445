/* Merges the aggregates of a tier into a request's buckets, and notes what they cannot tell.
 *
 * Errors: as for the view. */
#pragma once

#include "base/warnings.h"
#include "engine/query/statistics/timeline.h"
#include "engine/query/tiers/rollup_reader.h"
#include "schema/values/selection.h"

/* Set those before `resolution`, and zero the rest. */
struct tier_merge {
    struct rollup_reader *rollup_reader;
    const struct time_ranges *time_ranges;
    struct bucket_set *set;
    struct timeline *timeline; /* NULL if no statistic depends on the order */
    json_t *fields;
    int64_t low; /* of the request */
    int64_t high;

    int64_t resolution; /* of the coarsest tier whose buckets were not whole in the request's */
    unsigned inexact;   /* sets of statistics */
    unsigned lacking;
    bool has_replaced;
    bool is_cut;
    struct tier_aggregates *aggregates;
};

static inline bool tier_merge_takes(const struct tier_merge *merge, const char *field) {
    return names_select(merge->fields, field) && !is_distance_field(field);
}

void tier_merge_add_time_range(struct tier_merge *merge, const struct time_range *time_range);

/* Reads the field's aggregates of a page into `aggregates`. */
MUST_USE bool tier_merge_read(struct tier_merge *merge, const struct rollup_page *page,
                              const char *name, bool in_full);

static inline bool tier_merge_is_inexact(const struct tier_merge *merge) {
    return merge->inexact || merge->lacking || merge->has_replaced || merge->is_cut;
}

void tier_merge_report(const struct tier_merge *merge, struct warnings *warnings);
void tier_merge_free(struct tier_merge *merge);
