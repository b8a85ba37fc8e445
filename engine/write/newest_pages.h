/* The second step of a batch: where each ring stands, and which points it has already. */
#pragma once

#include "engine/write/workspace.h"

/* Both are false if MongoDB failed, or turned out to have been dropped or restored. */
MUST_USE bool newest_pages_load(struct batch *batch, struct error *error);
/* Starting a page is the one write that does not depend on the page before. In a database that was
 * dropped or restored it would leave a hole, and one ring is enough to show that. */
MUST_USE bool newest_pages_confirm_new_page(struct batch *batch, const struct job *job,
                                            struct error *error);
