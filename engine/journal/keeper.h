/* The work of the journal's own thread: syncing, the checkpoint, and adding and removing files.
 * Only for the files of this folder. */
#pragma once

#include "engine/journal/state.h"

void *keeper_run(void *journal);

void keeper_report(struct journal *journal, const struct error *error);
/* NULL if it does not fit. Call it with `creating` held, and put the segment in its place. */
struct segment *keeper_create_segment(struct journal *journal, int64_t size);
void keeper_prepare_spare(struct journal *journal);
/* It also closes the sealed segments. */
void keeper_sync(struct journal *journal, bool also_current);
MUST_USE bool keeper_save_checkpoint(struct journal *journal, uint64_t released,
                                     struct error *error);
void keeper_remove_spent(struct journal *journal, uint64_t released);
void keeper_remove_released(struct journal *journal, bool save_now);
