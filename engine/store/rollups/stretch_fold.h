/* Adds a stretch of a ring to the tiers: its rows, and the distance that they bring. */
#pragma once

#include "engine/store/rings/stretch.h"
#include "schema/rollups/folding.h"

struct stretch_fold {
    struct folding *folding; /* the last fixes of its head are moved on */
    const struct page_reader *reader;
    const struct rollup_head *head; /* that knows the late points */
    int64_t through;                /* later points are left out */
    /* Of a point, or of the step that it brings, at this time. */
    int64_t (*position_of)(const void *context, int64_t seq, int64_t time);
    const void *context;
};

/* It sorts the stretch. */
MUST_USE bool stretch_fold_run(const struct stretch_fold *fold, struct stretch *stretch,
                               struct error *error);
