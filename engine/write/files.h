/* The files of a page write: the new ones go to `media` before the page that refers to them, and
 * those of the points that it overwrites are reclaimed after it. */
#pragma once

#include "engine/memory/retrieval.h"
#include "engine/store/files/bundler.h"
#include "engine/write/plan.h"

/* One writer's. */
struct file_work {
    struct bundler bundler;
    struct retrieval retrieval;
    struct buffer dead; /* of struct dead_files */
};

/* Hands the plan's files to the bundler, and notes in the plan those that it will overwrite.
 * LOOKUP_GONE means that a file cannot be had, and LOOKUP_TRY_LATER that MongoDB or the disk
 * failed. */
MUST_USE enum lookup files_prepare(struct file_work *work, const struct job *job, struct plan *plan,
                                   struct error *error);
