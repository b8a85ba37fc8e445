/* Deletes from the log what a deletion takes from the ring, so that no feed brings it back. */
#pragma once

#include "engine/admin/rewrite/work.h"

/* How many points it would change. The log can have some that the ring has overwritten. */
MUST_USE bool log_erasure_count(struct work *work, int64_t *count);

/* The points that a running broker has yet to store stay, as the ring will have them. */
MUST_USE bool log_erasure_run(struct work *work);
