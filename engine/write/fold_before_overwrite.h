/* The step of a batch that keeps a ring with rollups from overwriting what they do not have yet. */
#pragma once

#include "engine/write/workspace.h"

/* Whether the page that the ring writes next has no point that is still to be folded. */
bool overwrite_is_folded(const struct job *job);

/* Reads in one command how far the jobs that would fold have been folded before, as after a start
 * nearly all of them need no fold. False if MongoDB failed. */
MUST_USE bool fold_recall_progress(struct batch *batch, struct error *error);

/* Folds some points if need be. The job stays open only if it may then write. False if MongoDB
 * failed. */
MUST_USE bool fold_before_overwrite(struct batch *batch, struct job *job, struct error *error);
