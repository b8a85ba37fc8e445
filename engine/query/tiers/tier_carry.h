/* Finds in the rollups how each field stood at the start of a request's time.
 *
 * Errors: as for the view. */
#pragma once

#include "engine/query/tiers/tier_merge.h"

/* Gives the timeline each field's last value before this time, where the ring may not have that,
 * and the state of its counter. */
void tier_carry(struct tier_merge *merge, int64_t before);
