/* Points that a flood has taken through a small ring without giving them a page. They lie in the
 * key `skipped` of the page that follows them, until they are folded into the rollups. */
#pragma once

#include "engine/store/rings/page_reader.h"
#include "engine/store/rings/picks.h"

/* Adds those from this seq on, with their times as `order` and their seq as `tie`. It is for
 * rollups that have not reached the ring's oldest point. */
MUST_USE bool skipped_read(const struct page_reader *reader, int64_t from, struct picks *picks,
                           struct error *error);
/* Deletes those before this seq. */
MUST_USE bool skipped_delete(const struct page_reader *reader, int64_t before, struct error *error);

/* Only a ring with at most this many pages has any. */
enum { SKIPPING_PAGES_MAX = 333 };
