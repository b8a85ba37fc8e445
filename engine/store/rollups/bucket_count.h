/* Counts the stored buckets of a tier that a change would take away. */
#pragma once

#include "engine/store/rollups/rollups.h"

#include <jansson.h>

/* Set the first two, and zero the rest. */
struct bucket_count {
    struct tier_range range;
    json_t *fields; /* NULL for all */

    int64_t inside;   /* buckets with a field that has values only in the range */
    bool is_from_cut; /* some bucket has a field with values on both sides of that edge */
    bool is_to_cut;
};

MUST_USE bool bucket_count_run(struct bucket_count *count, const struct rollup_store *store,
                               struct error *error);
