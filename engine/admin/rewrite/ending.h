/* The ways in which a rewrite ends. These need only the frozen device's record, so that a later
 * command can take over. */
#pragma once

#include "engine/admin/rewrite/work.h"

/* From here on, the rewrite can only be finished. */
MUST_USE bool ending_commit(struct work *work);

/* The same for a source that has no ring, so that only its rules and its place on boards move. */
MUST_USE bool ending_commit_without_points(struct work *work);

/* Finishes a rewrite that is committed, and undoes any other. The device is then no longer ours. */
MUST_USE bool ending_run(struct freeze *freeze);
