/* Finds what the points that are not folded yet add to the distance in a device's tiers. */
#pragma once

#include "schema/rollups/rollup_head.h"
#include "schema/tracks/distance.h"

/* The ring, in which a late fix finds its neighbours. */
struct fix_source {
    /* Appends those with from <= seq < to, in that order. */
    bool (*read)(void *context, int64_t from, int64_t to, struct buffer *fixes,
                 struct error *error);
    void *context;
    int64_t oldest;
    int64_t through; /* the seq of the first point that is not folded */
};

/* `fixes` are the new ones, and are used up. `last_fixes` are as in the head, and are moved on.
 * `head` tells which points are late. It fills the empty `steps`. */
MUST_USE bool distance_fold_steps(const struct rollup_head *head, struct fix_source source,
                                  struct buffer *last_fixes, struct buffer *fixes,
                                  struct buffer *steps, struct error *error);
