#include "engine/query/reading/sources.h"

#include "base/clock.h"

enum { TIME_LIMIT_MS = 10000, CATCH_UP_MS = 2000, POLL_MS = 1 };

static bool wait_for_engine(struct live_sources *live, uint64_t tail, int64_t arrival) {
    if (blocks_offered_before(live->blocks) < tail)
        journal_wake_reader(live->journal);
    while (blocks_offered_before(live->blocks) < tail)
        if (clock_steady_ms() > arrival + CATCH_UP_MS || !event_wait(&live->closing, POLL_MS))
            return false;
    return true;
}

void sources_gather(struct live_sources *live, struct mongo_link *link, const char *device,
                    uint64_t tail, int64_t arrival, struct query_sources *sources) {
    bool caught_up = wait_for_engine(live, tail, arrival);
    *sources = (struct query_sources){
        .link = atomic_load(&live->health->is_unreadable) ? NULL : link,
        .blocks = live->blocks,
        .behind = !caught_up,
        .cache = live->page_cache,
        .file_cache = live->file_cache,
        .waiting_files = live->files,
        .lineage = journal_lineage(live->journal),
        .owners = live->owners,
        .alerts = live->alerts,
        .reply_max = live->memory->reply,
        .memory = live->memory->answer,
        .deadline.at = arrival + TIME_LIMIT_MS,
    };
    if (device)
        sources_copy_block(sources, device);
}

void sources_copy_block(struct query_sources *sources, const char *device) {
    sources->block = (struct block_snapshot){0};
    if (sources->blocks &&
        (!blocks_snapshot(sources->blocks, device, 2 * sources->memory, &sources->block) ||
         sources->block.has_deferred))
        sources->behind = true;
}
