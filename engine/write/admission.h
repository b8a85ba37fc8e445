/* The first step of a batch: whose points these are, and which of them may go into a ring at all.
 */
#pragma once

#include "engine/write/workspace.h"

/* Registers the devices, and takes out of each job the points that were stored before its device
 * was removed, that a replay of rejects has stored, or that came through another owner's gateway or
 * from another source. A job that stays open is placed. False if MongoDB failed. */
MUST_USE bool admission_run(struct batch *batch, struct error *error);
/* Whether that will look the job's device up. */
bool admission_needs_record(const struct batch *batch, const struct job *job);
