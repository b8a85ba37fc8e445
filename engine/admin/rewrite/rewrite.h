/* Changes devices' history, beside running brokers: their rings' shapes, their points and their
 * ids.
 *
 * A device is frozen, so that its new points wait in the journals. Its new ring and rollups are
 * staged beside the old ones. One change of its record then commits them, and they are moved into
 * place. Until the commit the old ones are untouched, and afterwards the new ones are. So a
 * broker or the next rewrite of the device can always undo or finish one that was interrupted. */
#pragma once

#include "base/progress.h"
#include "base/warnings.h"
#include "engine/admin/rewrite/task.h"
#include "engine/mongo/mongo.h"

/* Sets the counts as the task would, and changes nothing. `notes` gets the times that rollups would
 * lose. */
MUST_USE bool rewrite_preview(struct mongo_link *link, struct rewrite *task, struct warnings *notes,
                              struct error *error);

/* After a preview: it fails as unconfirmed if the task needs a confirmation and has none. */
MUST_USE bool rewrite_check_confirmation(const struct rewrite *task, struct error *error);

/* Undoes or finishes an interrupted rewrite of the task's devices, if there is one. Sets `is_done`
 * if that was the same merge. */
MUST_USE bool rewrite_recover(struct mongo_link *link, struct rewrite *task,
                              struct progress_sink progress, bool *is_done, struct error *error);

/* It stops at the first that fails, and `done` says how many came before. The error names the
 * device. Each change is recorded in `audit`. */
MUST_USE bool rewrite_run(struct mongo_link *link, struct rewrite *tasks, size_t count,
                          struct progress_sink progress, size_t *done, struct error *error);
