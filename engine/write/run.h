/* Several full pages of one device in one write. An import, or a device with a long backlog, has
 * points far faster than a page for each round trip. */
#pragma once

#include "engine/write/workspace.h"

/* Whether the job's points begin a page, and fill more than that. */
bool run_is_possible(const struct plan *plan, const struct job *job);

/* Goes on from a plan that has been built for a full page. False if MongoDB did not answer. */
MUST_USE bool run_write(struct batch *batch, struct job *job, struct error *error);
