/* What a running engine lends to queries, for every front.
 *
 * Threads: safe from any. The engine owns it. */
#pragma once

#include "engine/config/memory_plan.h"
#include "engine/memory/retrieval.h"
#include "engine/mongo/health.h"
#include "engine/query/reading/view.h"

struct live_sources {
    const struct memory_plan *memory;
    struct journal *journal;
    struct blocks *blocks;
    struct health *health;
    struct owners *owners;
    struct head *head;
    struct cache *file_cache;
    const struct retrieval_sources *files;
    struct alerts *alerts;
    struct event closing; /* ends the waits of queries */
};

/* What a question needs that arrived at this steady time, when the journal ended at `tail`.
 * For a `device`, it also copies the block. */
void sources_gather(struct live_sources *live, struct mongo_link *link, const char *device,
                    uint64_t tail, int64_t arrival, struct query_sources *sources);

/* For a process without a broker. With a cache, many devices are read together. */
struct query_sources sources_for_command(struct mongo_link *link, struct cache *cache);

/* From now on, nothing that may have changed is taken from the cache. */
void sources_distrust_cache(struct query_sources *sources);

/* Free the copy afterwards. */
void sources_copy_block(struct query_sources *sources, const char *device);
