/* Gives a device's rollups the tiers that its record names. It only ever adds: a tier goes, or gets
 * shorter, by a rewrite that an admin asks for. */
#pragma once

#include "engine/store/rings/page_reader.h"
#include "engine/store/rollups/rollups.h"

struct adoption {
    struct rollup_store *store;
    struct rollup_head *head;
    const struct page_reader *reader;
    bool *is_complete; /* the fold is; cleared if the ring must be folded again */
};

/* A new tier is made from a finer one or from the ring, whichever reaches further back. That
 * waits until the fold is complete, as only then are all pages at the same position. */
MUST_USE bool adoption_run(const struct adoption *adoption, const struct tiers *tiers,
                           struct error *error);

/* The time from which a tier can be made anew, from a finer one or from a ring with this horizon.
 */
int64_t adoption_seam(const struct rollup_head *head, const struct kept_tier *tier,
                      int64_t horizon);
/* Of the head's tiers before this one, that which reaches further back than a ring with this
 * horizon; or NULL. */
const struct kept_tier *adoption_best_source(const struct rollup_head *head,
                                             const struct kept_tier *tier, int64_t horizon);
