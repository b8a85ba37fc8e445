/* Takes a device that is being removed out of the log. */
#pragma once

#include "engine/admin/freeze.h"
#include "schema/pages/marks.h"

/* `marks` are those of its ring. Its points go to its successor, if it has one, for feeds alone.
 * The points that a running broker has yet to store stay, as they will register the device anew.
 * It leaves a tombstone for all the others. */
MUST_USE bool log_removal_run(struct freeze *freeze, const struct marks *marks);
