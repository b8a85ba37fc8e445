/* Takes the stored aggregates of one tier into another, of the same span or a multiple of it. */
#pragma once

#include "engine/store/rollups/rollups.h"

/* Adds the aggregates with from <= time < to that `keeps` lets through, or all if that is NULL, to
 * the folding. With a `through` other than 0, it fails as busy on a page that is past that
 * position. */
struct tier_copy {
    const struct rollup_store *store;
    struct tier_range range;
    struct folding *folding;
    int64_t through;
    bool (*keeps)(void *context, const char *name,
                  struct tier_aggregate *aggregate); /* may change it */
    void *context;
};

MUST_USE bool tier_copy_run(const struct tier_copy *copy, struct error *error);
