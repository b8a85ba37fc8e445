#include "engine/memory/blocks/blocks.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/memory/blocks/table.h"
#include "schema/media/file_row.h"

#include <utlist.h>

#define IDLE_LIFE_MS (10 * MINUTE_MS)

struct blocks *blocks_create(const struct blocks_config *config) {
    struct blocks *blocks = calloc(1, sizeof *blocks);
    if (blocks) {
        blocks->config = *config;
        blocks->lock = MUTEX_INIT;
        blocks->offered = WATERMARK_INIT;
        blocks->work[POOL_READINGS] = blocks->work[POOL_FILES] = EVENT_INIT;
    }
    return blocks;
}

void blocks_destroy(struct blocks *blocks) {
    if (!blocks)
        return;
    HASH_DESTROY(blocks->by_id, block_destroy);
    for (size_t pool = 0; pool < POOL_COUNT; pool++) {
        heap_free(&blocks->waiting[pool]);
        heap_free(&blocks->ready[pool]);
    }
    free(blocks);
}

bool blocks_have_files(struct blocks *blocks) {
    return blocks->has_files;
}

bool blocks_name_files(struct blocks *blocks, const struct point *point, uint8_t *row) {
    blocks->has_files = true;
    mutex_lock(&blocks->lock);
    struct block *block = table_find_or_create(blocks, point);
    if (block && block->pool != POOL_FILES) {
        table_leave(blocks, block);
        block->pool = POOL_FILES;
        table_enter(blocks, block, block->state);
    }
    /* Adding to a stored bundle would make MongoDB write all of it again. */
    if (block && block->points.count == 0)
        block->next_file = (struct file_id){0};
    if (block)
        row_name_files(row, &block->next_file, blocks->config.bundle_size);
    mutex_unlock(&blocks->lock);
    return block != NULL;
}

uint64_t blocks_find_gateway(struct blocks *blocks, const char *device) {
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    uint64_t gateway = block ? block->ring.location.gateway : 0;
    mutex_unlock(&blocks->lock);
    return gateway;
}

/* The device of any other may have been removed or rewritten. */
static bool is_current(const struct blocks *blocks, const struct block *block) {
    return block && (block->generation == blocks->generation || block->state != BLOCK_IDLE ||
                     block->deferred_from);
}

bool blocks_find_source(struct blocks *blocks, const char *device, source_hash *source) {
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    bool found = is_current(blocks, block);
    if (found)
        *source =
            block->ring.location.source ? block->ring.location.source : block->device.source_hash;
    mutex_unlock(&blocks->lock);
    return found;
}

struct block_news blocks_find_news(struct blocks *blocks, const char *device) {
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    struct block_news news = is_current(blocks, block)
                                 ? (struct block_news){block->heard_ms, block->device.interval_ms}
                                 : (struct block_news){0};
    mutex_unlock(&blocks->lock);
    return news;
}

void blocks_follow_types(struct blocks *blocks, const struct types *types) {
    mutex_lock(&blocks->lock);
    for (struct block *block = blocks->by_id; block; block = block->hh.next) {
        const struct device_type *type = types_named(types, block->device.type);
        if (type)
            block_follow_type(block, type);
    }
    blocks->revision++;
    mutex_unlock(&blocks->lock);
}

void blocks_forget_positions(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    while (blocks->unannounced)
        table_set_unannounced(blocks, blocks->unannounced, 0);
    mutex_unlock(&blocks->lock);
}

void blocks_forget_rings(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    blocks->generation++;
    blocks->revision++;
    mutex_unlock(&blocks->lock);
}

uint64_t blocks_revision(struct blocks *blocks) {
    return blocks->revision;
}

bool blocks_have_forgotten(struct blocks *blocks) {
    bool forgotten = true;
    const struct block *block;
    mutex_lock(&blocks->lock);
    DL_FOREACH (blocks->claimed, block)
        forgotten = forgotten && block->generation == blocks->generation;
    mutex_unlock(&blocks->lock);
    return forgotten;
}

void blocks_reclaim(struct blocks *blocks, int64_t now) {
    mutex_lock(&blocks->lock);
    for (struct block *block = blocks->idle, *next; block; block = next) {
        next = block->next;
        bool is_short = table_is_above(blocks, RECLAIM_ABOVE);
        /* Rollups and the map go by the registry's positions, so one is given up only if the blocks
         * themselves fill the memory. They are announced in about this order. */
        bool are_many = HASH_COUNT(blocks->by_id) * sizeof *block > blocks->config.memory_limit / 4;
        if ((!is_short && now - block->since < IDLE_LIFE_MS) ||
            (block->unannounced_since && !(is_short && are_many)))
            break;
        if (!block->deferred_from)
            table_discard(blocks, block);
    }
    mutex_unlock(&blocks->lock);
}

size_t blocks_take_positions(struct blocks *blocks, size_t most, int64_t written_before,
                             position_visitor *visit, void *context) {
    size_t count = 0;
    mutex_lock(&blocks->lock);
    for (; count < most && blocks->unannounced &&
           blocks->unannounced->unannounced_since < written_before;
         count++) {
        struct block *block = blocks->unannounced;
        if (block->ring.newest_page.end > 0)
            visit(context, &block->device, &block->ring);
        table_set_unannounced(blocks, block, 0);
    }
    mutex_unlock(&blocks->lock);
    return count;
}

void blocks_put_back_position(struct blocks *blocks, const char *device, int64_t now) {
    mutex_lock(&blocks->lock);
    struct block *block = table_find(blocks, device);
    if (block)
        table_set_unannounced(blocks, block, now);
    mutex_unlock(&blocks->lock);
}

bool blocks_need(struct blocks *blocks, const char *device, uint64_t position) {
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    bool is_needed =
        block && ((block->points.count > 0 && block_oldest(block)->position <= position) ||
                  (block->deferred_from && block->deferred_from <= position));
    mutex_unlock(&blocks->lock);
    return is_needed;
}

uint64_t blocks_oldest_prompt(struct blocks *blocks) {
    enum { PROMPT_PAGES = 4 };
    uint64_t oldest = UINT64_MAX;
    mutex_lock(&blocks->lock);
    for (const struct block *block = blocks->by_id; block; block = block->hh.next)
        if (block->points.count > 0 && block->failures == 0 && !block->deferred_from &&
            block->points.count <= PROMPT_PAGES * block->ring.location.shape.m)
            oldest = MIN_OF(oldest, block_oldest(block)->position);
    mutex_unlock(&blocks->lock);
    return oldest;
}

void blocks_note_offered(struct blocks *blocks, uint64_t before_position) {
    watermark_raise(&blocks->offered, before_position);
}

uint64_t blocks_offered_before(struct blocks *blocks) {
    return blocks->offered.value;
}

bool blocks_await_offered(struct blocks *blocks, uint64_t before_position, int64_t timeout_ms) {
    return watermark_await(&blocks->offered, before_position, timeout_ms);
}

void blocks_visit_devices(struct blocks *blocks, bool all, identity_visitor *visit, void *context) {
    mutex_lock(&blocks->lock);
    for (const struct block *block = all ? blocks->by_id : blocks->unplaced; block;
         block = all ? block->hh.next : block->unplaced_next)
        if (all || block->points.count > 0)
            visit(context, &block->device);
    mutex_unlock(&blocks->lock);
}

bool blocks_snapshot(struct blocks *blocks, const char *device, size_t size_max,
                     struct block_snapshot *snapshot) {
    bool ok = true;
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    if (block) {
        *snapshot = (struct block_snapshot){
            .found = true, .ring = block->ring, .has_deferred = block->deferred_from != 0};
        snapshot->ring.placed = block->ring.placed && block->generation == blocks->generation;
        snapshot->ring.location.has_rollups = ring_has_rollups(&block->ring, &block->device);
        snapshot->ring.location.interval_ms = block->device.interval_ms;
        snapshot->ring.newest_page.marks = (struct marks){0};
        snapshot->ring.newest_page.rows = (struct buffer){0};
        ok = marks_copy(&snapshot->ring.newest_page.marks, &block->ring.newest_page.marks) &&
             queue_copy_newest(&block->points, size_max, &snapshot->points, &snapshot->count);
        snapshot->left_out = block->points.count - snapshot->count;
    }
    mutex_unlock(&blocks->lock);
    if (!ok)
        block_snapshot_free(snapshot);
    return ok;
}

void block_snapshot_free(struct block_snapshot *snapshot) {
    newest_page_free(&snapshot->ring.newest_page);
    buffer_free(&snapshot->points);
    *snapshot = (struct block_snapshot){0};
}

static void note_position(struct blocks_status *status, uint64_t position, int64_t arrival_ms,
                          bool is_stuck) {
    if (position < status->oldest_position) {
        status->oldest_position = position;
        status->oldest_arrival_ms = arrival_ms;
    }
    if (!is_stuck)
        status->oldest_unstuck_position = MIN_OF(status->oldest_unstuck_position, position);
}

/* The top of a heap stands for all below it. */
static void note_oldest(struct blocks_status *status, const struct block *block) {
    if (block)
        note_position(status, block_oldest(block)->position,
                      (int64_t)block_oldest(block)->arrival_ms,
                      block->is_stuck && !state_has_heap(block->state));
}

void blocks_lend(struct blocks *blocks, size_t size) {
    mutex_lock(&blocks->lock);
    blocks->lent = MIN_OF(size, blocks->config.memory_limit / 2);
    mutex_unlock(&blocks->lock);
}

bool blocks_have_room(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    bool has_room = blocks->memory + blocks->lent < blocks->config.memory_limit;
    mutex_unlock(&blocks->lock);
    return has_room;
}

struct blocks_status blocks_measure(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    struct blocks_status status = {blocks->memory, HASH_COUNT(blocks->by_id),
                                   blocks->deferred != NULL, .oldest_position = UINT64_MAX,
                                   .oldest_unstuck_position = UINT64_MAX};
    for (size_t pool = 0; pool < POOL_COUNT; pool++) {
        note_oldest(&status, (struct block *)heap_top(&blocks->ready[pool]));
        note_oldest(&status, (struct block *)heap_top(&blocks->waiting[pool]));
    }
    const struct block *block;
    DL_FOREACH (blocks->claimed, block)
        note_oldest(&status, block);
    DL_FOREACH (blocks->resting, block)
        note_oldest(&status, block);
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        DL_FOREACH (blocks->retrying[pool], block)
            note_oldest(&status, block);
    DL_FOREACH2 (blocks->deferred, block, deferred_next)
        note_position(&status, block->deferred_from, block->deferred_arrival_ms, block->is_stuck);
    mutex_unlock(&blocks->lock);
    return status;
}
