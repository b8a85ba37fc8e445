/* Frees the journal behind a device that cannot be stored for now.
 *
 * A compacted segment has only the records that are still needed. They keep their offsets, and so
 * their positions and marks; the rest of the file is holes. It does not count towards the journal's
 * limit while the disk has room.
 *
 * Threads: only the thread that releases the journal may call these. They wait for the disk. */
#pragma once

#include "engine/journal/journal.h"

/* The first segment numbered `least` or higher that is finished, not released, and ends no later
 * than the position `before`. It is one that has been compacted before only if `again`. */
bool compaction_find(struct journal *journal, uint64_t least, uint64_t before, bool again,
                     struct journal_extent *extent);

struct byte_range {
    size_t offset;
    size_t size;
};

/* Keeps these ascending ranges of the segment. After a crash it is either whole or compacted. */
MUST_USE bool compaction_run(struct journal *journal, struct journal_extent extent,
                             const struct byte_range *kept, size_t count, struct error *error);
