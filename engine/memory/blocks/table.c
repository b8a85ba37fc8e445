#include "engine/memory/blocks/table.h"

#include "engine/memory/blocks/block.h"

#include <utlist.h>

bool table_is_above(const struct blocks *blocks, size_t per_cent) {
    return blocks->memory > (blocks->config.memory_limit - blocks->lent) / 100 * per_cent;
}

bool state_has_heap(enum block_state state) {
    return state == BLOCK_WAITING || state == BLOCK_READY;
}

static struct heap *heap_for(struct blocks *blocks, enum writer_pool pool, enum block_state state) {
    return state == BLOCK_WAITING ? &blocks->waiting[pool] : &blocks->ready[pool];
}

static struct block **list_for(struct blocks *blocks, enum writer_pool pool,
                               enum block_state state) {
    if (state == BLOCK_RETRYING)
        return &blocks->retrying[pool];
    if (state == BLOCK_IDLE)
        return &blocks->idle;
    return state == BLOCK_CLAIMED ? &blocks->claimed : &blocks->resting;
}

void table_leave(struct blocks *blocks, struct block *block) {
    struct heap *heap = heap_for(blocks, block->pool, block->state);
    struct block **list = list_for(blocks, block->pool, block->state);
    if (state_has_heap(block->state))
        heap_remove(heap, &block->node);
    else
        DL_DELETE(*list, block);
}

void table_enter(struct blocks *blocks, struct block *block, enum block_state state) {
    struct heap *heap = heap_for(blocks, block->pool, state);
    struct block **list = list_for(blocks, block->pool, state);
    block->state = state;
    if (state_has_heap(state)) {
        block->node.key = block_oldest(block)->position;
        heap_push(heap, &block->node);
    } else if (state == BLOCK_RETRYING && !block->held) {
        DL_PREPEND(*list, block);
    } else {
        DL_APPEND(*list, block);
    }
}

void table_move(struct blocks *blocks, struct block *block, enum block_state state) {
    if (block->state != state) {
        table_leave(blocks, block);
        table_enter(blocks, block, state);
    }
}

enum block_state block_due_state(const struct block *block) {
    if (block->points.count == 0)
        return BLOCK_IDLE;
    if (block->failed)
        return BLOCK_RETRYING;
    /* A new block goes to a writer at once, to register the device and learn its ring. */
    bool ready = !block->ring.loaded || block->ring.overdue || block->deferred_from ||
                 block_can_fill_page(block) || block_wants_retagging(block);
    return ready ? BLOCK_READY : BLOCK_WAITING;
}

void table_set_unannounced(struct blocks *blocks, struct block *block, int64_t since) {
    if (since && !block->unannounced_since) {
        DL_APPEND2(blocks->unannounced, block, unannounced_prev, unannounced_next);
        block->unannounced_since = since;
    } else if (!since && block->unannounced_since) {
        DL_DELETE2(blocks->unannounced, block, unannounced_prev, unannounced_next);
        block->unannounced_since = 0;
    }
}

void table_set_unplaced(struct blocks *blocks, struct block *block, bool is_unplaced) {
    if (is_unplaced && !block->unplaced_prev) {
        DL_APPEND2(blocks->unplaced, block, unplaced_prev, unplaced_next);
    } else if (!is_unplaced && block->unplaced_prev) {
        DL_DELETE2(blocks->unplaced, block, unplaced_prev, unplaced_next);
        block->unplaced_prev = NULL;
    }
}

void table_set_unlogged(struct blocks *blocks, struct block *block, bool is_unlogged) {
    if (is_unlogged && !block->unlogged_prev) {
        DL_APPEND2(blocks->unlogged, block, unlogged_prev, unlogged_next);
        block->unlogged_since = clock_coarse_ms();
    } else if (!is_unlogged && block->unlogged_prev) {
        DL_DELETE2(blocks->unlogged, block, unlogged_prev, unlogged_next);
        block->unlogged_prev = NULL;
        block->unlogged_count = 0;
    }
}

void table_set_stuck(struct blocks *blocks, struct block *block, bool is_stuck) {
    blocks->has_new_stuck = blocks->has_new_stuck || (is_stuck && !block->is_stuck);
    blocks->stuck_count -= block->is_stuck;
    block->is_stuck = is_stuck;
    blocks->stuck_count += block->is_stuck;
}

void table_discard(struct blocks *blocks, struct block *block) {
    table_set_unlogged(blocks, block, false);
    table_set_stuck(blocks, block, false);
    table_leave(blocks, block);
    table_set_unannounced(blocks, block, 0);
    HASH_DELETE(hh, blocks->by_id, block);
    table_set_unplaced(blocks, block, false);
    blocks->memory -= block_memory(block);
    block_destroy(block);
}

struct block *table_find(struct blocks *blocks, const char *device) {
    struct block *block;
    HASH_FIND_STR(blocks->by_id, device, block);
    return block;
}

struct block *table_find_or_create(struct blocks *blocks, const struct point *point) {
    struct block *block = table_find(blocks, point->device);
    /* The device may have been removed, and a new one must inherit nothing from it. */
    if (block && block->state == BLOCK_IDLE && !block->deferred_from &&
        block->generation != blocks->generation)
        table_discard(blocks, block);
    else if (block)
        return block;
    size_t length = strlen(point->device);
    size_t count = HASH_COUNT(blocks->by_id) + 1;
    for (size_t pool = 0; pool < POOL_COUNT; pool++)
        if (!heap_reserve(&blocks->waiting[pool], count) ||
            !heap_reserve(&blocks->ready[pool], count))
            return NULL;
    if (!(block = block_create(point)))
        return NULL;
    HASH_ADD_KEYPTR(hh, blocks->by_id, block->device.id, length, block);
    if (!HASH_WAS_ADDED(block)) {
        block_destroy(block);
        return NULL;
    }
    block->generation = blocks->generation;
    blocks->memory += block_memory(block);
    table_set_unplaced(blocks, block, true);
    table_enter(blocks, block, BLOCK_IDLE);
    return block;
}

void table_defer_from(struct blocks *blocks, struct block *block, uint64_t position,
                      int64_t arrival_ms) {
    if (!block->deferred_from)
        DL_APPEND2(blocks->deferred, block, deferred_prev, deferred_next);
    block->deferred_from = position;
    block->deferred_arrival_ms = arrival_ms;
    block->is_refilling = false;
    block->last_marker = 0;
}
