#include "engine/query/reading/sources.h"

#include "base/clock.h"

enum { TIME_LIMIT_MS = 10000, CATCH_UP_MS = 2000, POLL_MS = 50 };

static bool wait_for_engine(struct live_sources *live, uint64_t tail, int64_t arrival) {
    if (blocks_offered_before(live->blocks) >= tail)
        return true;
    journal_wake_reader(live->journal);
    while (!blocks_await_offered(live->blocks, tail, POLL_MS))
        if (clock_steady_ms() > arrival + CATCH_UP_MS || !event_wait(&live->closing, 0))
            return false;
    return true;
}

struct query_sources sources_for_command(struct mongo_link *link, struct cache *cache) {
    return (struct query_sources){.link = link,
                                  .cache = cache,
                                  .writes_since = cache_ticket(cache),
                                  .reads_log = true,
                                  .memory = 4 * MIB,
                                  .deadline = NO_DEADLINE};
}

void sources_distrust_cache(struct query_sources *sources) {
    sources->rings_since = cache_ticket(sources->cache);
    sources->record = NULL;
    sources->on_miss = (struct miss_handler){0};
}

void sources_gather(struct live_sources *live, struct mongo_link *link, const char *device,
                    uint64_t tail, int64_t arrival, struct query_sources *sources) {
    bool caught_up = wait_for_engine(live, tail, arrival);
    struct head *head = live->head;
    bool is_up = link && !atomic_load(&live->health->is_unreadable) &&
                 head_check(head, link, &(struct error){0});
    uint64_t alone_since = head->alone_since;
    *sources = (struct query_sources){
        .link = is_up ? link : NULL,
        .blocks = live->blocks,
        .behind = !caught_up,
        .cache = head->cache,
        .rings_since = head->rings_since,
        .writes_since = alone_since ? alone_since : cache_ticket(head->cache),
        .mirror = &head->mirror,
        .is_only_writer = alone_since != 0,
        .reads_log = alone_since == 0,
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
