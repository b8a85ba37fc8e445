/* Prepares the rollups of a rewritten ring, beside those that are in use.
 *
 * Where only the ring's shape changes, the pages stay. Otherwise each tier is written anew: from
 * the ring or a finer tier as far back as that has every point, and before that from its own
 * aggregates.
 */
#pragma once

#include "engine/admin/rewrite/work.h"

/* Folds all of the rings, and begins the new head. */
MUST_USE bool new_tiers_prepare(struct work *work);

/* After the new ring has been staged. */
MUST_USE bool new_tiers_stage(struct work *work);
