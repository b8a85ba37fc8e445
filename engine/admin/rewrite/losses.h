/* Counts what a rewrite would take away, beside the points of the ring. */
#pragma once

#include "engine/admin/rewrite/work.h"

/* After new_ring_count, it completes the counts. `notes` gets the times that rollups would lose. It
 * refuses a deletion that would have to split a bucket whose points are gone. */
MUST_USE bool losses_count(struct work *work, struct warnings *notes);
