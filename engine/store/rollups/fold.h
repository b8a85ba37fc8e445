/* Folds a device's stored points into its rollups, each exactly once.
 *
 * Pages are saved first and the head last. Each records how far it has come, and is saved only over
 * what was read. So a fold that is cut off, repeated or raced by another needs no further rule. */
#pragma once

#include "engine/store/registry/devices.h"
#include "engine/store/rollups/rollups.h"

/* Set those before `head`, which starts as EMPTY_ROLLUP_HEAD, and free that afterwards. */
struct fold {
    struct rollup_store store;
    const struct tiers *wanted; /* beside those that the device has */
    size_t size_max;            /* of the points of one step */
    size_t reply_max;           /* see struct page_reader */
    bool holds_freeze;

    struct rollup_head head;
    struct ring_location location;
    bool has_new_tiers; /* so its record has changed */
    bool is_complete;   /* it has reached the end of the ring */
};

/* Takes up the wanted tiers, and folds the next points. It fails as busy if the device is frozen or
 * gone, and as damaged if only an admin can help. */
MUST_USE bool fold_step(struct fold *fold, struct error *error);

/* After a complete fold: folds the ring again by the rules in force, and clears DEVICE_REFOLD. It
 * fails as busy if a writer gets in between. */
MUST_USE bool fold_again(struct fold *fold, struct error *error);

/* The time after which the ring has every point. */
MUST_USE bool fold_find_horizon(const struct fold *fold, int64_t *horizon, struct error *error);

/* Deletes the pages of a ring with a retention that have no point from this time on. They must all
 * be folded. The first call only gives them up, and the next deletes them. */
MUST_USE bool fold_expire(struct fold *fold, int64_t before, struct error *error);
