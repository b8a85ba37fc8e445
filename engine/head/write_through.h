/* Keeps the head's cache in step with what this process writes, so that it need not read that back.
 * Each ticket is from before the write. Where memory runs out, the cache only forgets. */
#pragma once

#include "engine/head/cached.h"

struct written_ring {
    struct cache *cache;
    uint64_t ticket;
    const char *device;
    const struct ring_location *location;
};

/* For a device that has just been registered. */
void write_through_new_ring(struct written_ring ring);

/* One write has taken the ring to `head`. That has the rows of its newest page, or else none.
 * `sealed` has the times and the summary of the page if the write has filled it, and is NULL
 * otherwise. */
void write_through_tail(struct written_ring ring, const struct newest_page *head,
                        const bson_t *sealed);

/* The ring has turned out to end here, by writes whose pages are not at hand. */
void write_through_end(struct written_ring ring, int64_t end);

/* After a fold; `head` is NULL if it has failed. */
void write_through_rollups(struct written_ring ring, const struct rollup_head *head);
