/* Adding points to blocks, and deferring those of a block that has more than its share. */
#include "engine/memory/blocks/blocks.h"

#include "base/thread.h"
#include "engine/memory/blocks/table.h"

#include <utlist.h>

/* A block's part of the memory limit: while there is plenty, and above SHARE_LESS_ABOVE per cent.
 */
enum { SHARE_DIVISOR = 4, SMALL_SHARE_DIVISOR = 64, SHARE_LESS_ABOVE = 50 };

static size_t share_of(const struct blocks *blocks, const struct block *block) {
    if (block->held && table_is_above(blocks, SHARE_LESS_ABOVE))
        return 0;
    return blocks->config.memory_limit /
           (table_is_above(blocks, SHARE_LESS_ABOVE) ? SMALL_SHARE_DIVISOR : SHARE_DIVISOR);
}

static bool offer(struct blocks *blocks, struct block *block, const struct point *point,
                  uint64_t position, int64_t arrival_ms) {
    int64_t count = block->points.count;
    bool ok = true;
    /* Several types may feed one device. */
    block_follow_type(block, point->type);
    blocks->memory -= block_memory(block);
    if (blocks->config.defers && block->points.size > share_of(blocks, block))
        table_defer_from(blocks, block, position, arrival_ms);
    else
        ok = block_append(block, point, position, arrival_ms);
    if (block->points.count > count && blocks->config.logs &&
        block->known_mark > block->logged_mark) {
        if (!block->unlogged_prev)
            block->unlogged_arrival_ms = arrival_ms;
        table_set_unlogged(blocks, block, true);
        block->unlogged_count++;
    }
    blocks->pacing.points++;
    /* The more points a large fleet's blocks can hold, the fewer writes it costs. */
    if (block->state == BLOCK_WAITING && table_is_above(blocks, SQUEEZE_ABOVE))
        queue_squeeze(&block->points);
    blocks->memory += block_memory(block);
    if (block->state == BLOCK_IDLE || block->state == BLOCK_WAITING)
        table_move(blocks, block, block_due_state(block));
    return ok;
}

bool blocks_add(struct blocks *blocks, const struct point *point, uint64_t position,
                int64_t arrival_ms) {
    mutex_lock(&blocks->lock);
    struct block *block = table_find_or_create(blocks, point);
    bool ok = block && (block->deferred_from || offer(blocks, block, point, position, arrival_ms));
    mutex_unlock(&blocks->lock);
    return ok;
}

static bool wants_refill(const struct blocks *blocks, const struct block *block, int64_t now) {
    return block->points.size <= share_of(blocks, block) / 2 && block->state != BLOCK_RESTING &&
           block->since <= now;
}

uint64_t blocks_plan_refill(struct blocks *blocks, int64_t now) {
    uint64_t position = UINT64_MAX;
    bool is_under_way = false;
    struct block *block;
    mutex_lock(&blocks->lock);
    DL_FOREACH2 (blocks->deferred, block, deferred_next)
        is_under_way = is_under_way || block->is_refilling;
    /* One reading serves all blocks, so one that it has passed waits for the next. */
    DL_FOREACH2 (blocks->deferred, block, deferred_next) {
        if (wants_refill(blocks, block, now) &&
            (!is_under_way || block->deferred_from >= blocks->refilled_before))
            block->is_refilling = true;
        if (block->is_refilling)
            position = MIN_OF(position, block->deferred_from);
    }
    mutex_unlock(&blocks->lock);
    return position;
}

void blocks_note_refill(struct blocks *blocks, uint64_t read_before, bool has_caught_up) {
    struct block *block;
    struct block *next;
    mutex_lock(&blocks->lock);
    blocks->refilled_before = read_before;
    DL_FOREACH_SAFE2 (blocks->deferred, block, next, deferred_next) {
        if (block->is_refilling && has_caught_up) {
            DL_DELETE2(blocks->deferred, block, deferred_prev, deferred_next);
            block->deferred_from = 0;
            block->is_refilling = false;
        } else if (block->is_refilling) {
            block->deferred_from = MAX_OF(block->deferred_from, read_before);
        }
    }
    mutex_unlock(&blocks->lock);
}

bool blocks_is_refilling(struct blocks *blocks, const char *device) {
    mutex_lock(&blocks->lock);
    const struct block *block = table_find(blocks, device);
    bool is_refilling = block && block->is_refilling;
    mutex_unlock(&blocks->lock);
    return is_refilling;
}

bool blocks_refill(struct blocks *blocks, const struct point *point, uint64_t position,
                   int64_t arrival_ms) {
    mutex_lock(&blocks->lock);
    struct block *block = table_find(blocks, point->device);
    bool ok = !block || !block->is_refilling ||
              mark_of(position, point->index) <= block->known_mark ||
              offer(blocks, block, point, position, arrival_ms);
    mutex_unlock(&blocks->lock);
    return ok;
}
