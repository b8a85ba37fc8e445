/* Makes those buckets of a device's tiers anew of which its ring still has every point, for when
 * the rules of counting have changed.
 *
 * The new pages have a series of their own, and one save of the head puts them in use. So it is
 * safe beside other folds, and can be cut off at any time. */
#pragma once

#include "engine/store/rings/page_reader.h"
#include "engine/store/rollups/rollups.h"

/* The head must be that of a complete fold. It fails as busy if the ring overtakes it. */
MUST_USE bool refold_run(struct rollup_store *store, struct rollup_head *head,
                         const struct page_reader *reader, size_t size_max, struct error *error);
