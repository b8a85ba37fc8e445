/* All blocks by device and by state. Private to this folder. The caller holds `lock`. */
#pragma once

#include "base/thread.h"
#include "engine/memory/blocks/block.h"
#include "engine/memory/blocks/pacing.h"

/* Shares of the memory limit, in per cent. */
enum { KEEP_ROWS_BELOW = 25, SQUEEZE_ABOVE = 60, RECLAIM_ABOVE = 75, URGENT_ABOVE = 85 };

struct blocks {
    struct blocks_config config;
    struct event work[POOL_COUNT];
    struct watermark offered;
    _Atomic uint64_t revision;
    _Atomic bool has_files;
    pthread_mutex_t lock; /* over all below */
    struct block *by_id;
    size_t memory;
    size_t lent;
    size_t failed_count;
    struct block *unplaced; /* whose devices are not known to be registered */

    /* Each block is in the one that its state names. Heaps are keyed by oldest position. */
    struct block *idle; /* longest idle first */
    struct heap waiting[POOL_COUNT];
    struct heap ready[POOL_COUNT];
    struct block *claimed;
    struct block *resting;
    struct block
        *retrying[POOL_COUNT];    /* in turn, but those that are not known to be cut off first */
    bool is_retrying[POOL_COUNT]; /* a writer has a batch of them */

    struct block *unannounced; /* oldest first */
    uint32_t generation;
    struct block *unlogged; /* oldest first */
    size_t stuck_count;
    bool has_new_stuck;

    struct block *deferred;
    uint64_t refilled_before;
    uint64_t hurry_before;
    uint64_t flush_before;
    bool allows_runs;
    bool withholds;
    struct pacing pacing;
};

bool table_is_above(const struct blocks *blocks, size_t per_cent);
bool state_has_heap(enum block_state state);
void table_leave(struct blocks *blocks, struct block *block);
void table_enter(struct blocks *blocks, struct block *block, enum block_state state);
void table_move(struct blocks *blocks, struct block *block, enum block_state state);
enum block_state block_due_state(const struct block *block);
void table_set_unannounced(struct blocks *blocks, struct block *block, int64_t since);
void table_set_unplaced(struct blocks *blocks, struct block *block, bool is_unplaced);
void table_set_unlogged(struct blocks *blocks, struct block *block, bool is_unlogged);
void table_set_stuck(struct blocks *blocks, struct block *block, bool is_stuck);
void table_discard(struct blocks *blocks, struct block *block);
struct block *table_find(struct blocks *blocks, const char *device);
struct block *table_find_or_create(struct blocks *blocks, const struct point *point);
void table_defer_from(struct blocks *blocks, struct block *block, uint64_t position,
                      int64_t arrival_ms);
