/* Choosing the blocks that writers get next, and taking them back. */
#include "engine/memory/blocks/blocks.h"

#include "base/thread.h"
#include "engine/memory/blocks/pacing.h"
#include "engine/memory/blocks/table.h"

#include <utlist.h>

enum { REST_FIRST_MS = 50, REST_DOUBLINGS = 5 };

static bool is_urgent(const struct blocks *blocks, const struct block *block) {
    return block_oldest(block)->position < blocks->hurry_before ||
           table_is_above(blocks, URGENT_ABOVE);
}

static void wake_rested(struct blocks *blocks, int64_t now) {
    struct block *block;
    struct block *next;
    DL_FOREACH_SAFE (blocks->resting, block, next)
        if (block->since <= now)
            table_move(blocks, block, block->failed ? BLOCK_RETRYING : BLOCK_READY);
}

/* The older of the next full block and the next partial one that may be written. `is_paced` tells
 * whether it counts against the budget. */
static struct block *choose(struct blocks *blocks, enum writer_pool pool, bool *is_paced) {
    struct block *ready = (struct block *)heap_top(&blocks->ready[pool]);
    struct block *waiting = (struct block *)heap_top(&blocks->waiting[pool]);
    *is_paced = false;
    if (blocks->withholds)
        return NULL;
    if (!waiting || (ready && ready->node.key < waiting->node.key))
        return ready;
    /* When memory is short, full pages free it more cheaply than partial ones. */
    if (waiting->node.key < blocks->hurry_before || (!ready && is_urgent(blocks, waiting)))
        return waiting;
    *is_paced = pacing_allows(&blocks->pacing, &blocks->config, pool,
                              (int64_t)block_oldest(waiting)->arrival_ms);
    return *is_paced ? waiting : ready;
}

static bool may_retry(const struct blocks *blocks, enum writer_pool pool) {
    return blocks->retrying[pool] && !blocks->is_retrying[pool] && !blocks->withholds;
}

static void pass_time(struct blocks *blocks, int64_t now) {
    pacing_pass_time(&blocks->pacing, &blocks->config, now);
    wake_rested(blocks, now);
}

void blocks_wake_writers(struct blocks *blocks, int64_t now) {
    mutex_lock(&blocks->lock);
    pass_time(blocks, now);
    for (enum writer_pool pool = 0; pool < POOL_COUNT; pool++)
        if (may_retry(blocks, pool) || choose(blocks, pool, &(bool){false}))
            event_raise(&blocks->work[pool]);
    mutex_unlock(&blocks->lock);
}

struct event *blocks_work(struct blocks *blocks, enum writer_pool pool) {
    return &blocks->work[pool];
}

static bool start_job(struct blocks *blocks, struct block *block, struct job *job) {
    blocks->memory -= block_memory(block);
    bool ok = block_start_job(block, job, &blocks->config, blocks->allows_runs);
    blocks->memory += block_memory(block);
    return ok;
}

size_t blocks_claim(struct blocks *blocks, enum writer_pool pool, struct job *jobs,
                    size_t count_max, size_t size_max, int64_t now) {
    size_t count = 0;
    mutex_lock(&blocks->lock);
    pass_time(blocks, now);
    struct block *block;
    bool is_paced = false;
    bool is_beat = false;
    bool retries = may_retry(blocks, pool);
    for (size_t size = 0;
         count < count_max && size < size_max &&
         (block = retries ? blocks->retrying[pool] : choose(blocks, pool, &is_paced)) &&
         start_job(blocks, block, &jobs[count]);
         count++) {
        struct job *job = &jobs[count];
        if (block->generation != blocks->generation) {
            table_set_unplaced(blocks, block, true);
            job->ring.placed = job->ring.loaded = block->ring.placed = false;
        }
        block->generation = blocks->generation;
        job->is_retry = retries;
        job->pool = pool;
        job->may_write_partial =
            block->state == BLOCK_WAITING || block->ring.overdue || block->deferred_from ||
            job->points.size >= blocks->config.page_size_max || is_urgent(blocks, block);
        size += job->points.size + job->ring.newest_page.rows.size;
        table_move(blocks, block, BLOCK_CLAIMED);
        block->since = now;
        if (is_paced)
            pacing_spend(&blocks->pacing);
        is_beat = is_beat || is_paced;
    }
    blocks->is_retrying[pool] |= retries && count > 0;
    if (count > 0 && choose(blocks, pool, &is_paced))
        event_raise(&blocks->work[pool]);
    if (is_beat && !is_paced)
        pacing_end_beat(&blocks->pacing, &blocks->config, pool);
    mutex_unlock(&blocks->lock);
    return count;
}

/* Points that cannot be stored for now can wait in the journal just as well. */
static void give_back(struct blocks *blocks, struct block *block) {
    const struct pending *oldest = block_oldest(block);
    table_defer_from(blocks, block, oldest->position, (int64_t)oldest->arrival_ms);
    block->known_mark = pending_mark(oldest) - 1;
    queue_drop_through(&block->points, UINT64_MAX);
    table_set_unlogged(blocks, block, false);
}

/* The log must have all of a device's points from its ring on, or none. So a block that it has
 * gone on without comes back only once pages have all that was logged before. */
static void follow_log(struct blocks *blocks, struct block *block, bool has_written) {
    const struct pending *oldest = block->points.count > 0 ? block_oldest(block) : NULL;
    if (block->held && oldest && clock_wall_ms() - (int64_t)oldest->arrival_ms > FLUSH_AGE_MAX_MS)
        table_set_stuck(blocks, block, true);
    else if (!block->held && !block->deferred_from &&
             (!oldest || pending_mark(oldest) > block->logged_mark))
        table_set_stuck(blocks, block, false);
    block->ring.overdue = block->ring.overdue || block->is_stuck;
    if (!oldest || block->known_mark <= block->logged_mark) {
        table_set_unlogged(blocks, block, false);
    } else if (has_written && block->points.count < block->unlogged_count) {
        block->unlogged_count = (uint32_t)block->points.count;
        block->unlogged_arrival_ms = (int64_t)oldest->arrival_ms;
        block->unlogged_since = MAX_OF(block->unlogged_since, block->since);
    }
}

static void finish(struct blocks *blocks, struct job *job, int64_t now) {
    struct block *block = job->block;
    enum job_outcome outcome = job->outcome;
    bool has_written = job->ring.newest_page.end != block->ring.newest_page.end;
    if (has_written)
        table_set_unannounced(blocks, block, now);
    size_t rows_size_max =
        table_is_above(blocks, KEEP_ROWS_BELOW) ? 0 : blocks->config.page_size_max;
    bool is_short = table_is_above(blocks, RECLAIM_ABOVE);
    blocks->memory -= block_memory(block);
    table_set_unplaced(blocks, block, !job->ring.placed);
    block_finish_job(block, job, rows_size_max);
    bool rests = outcome != JOB_DONE && block->points.count > 0;
    block->held = rests && (outcome == JOB_HELD || outcome == JOB_CUT_OFF);
    follow_log(blocks, block, has_written);
    if (block->held && is_short && blocks->config.defers)
        give_back(blocks, block);
    blocks->memory += block_memory(block);

    blocks->failed_count -= block->failed;
    block->failed = rests && (outcome == JOB_FAILED || outcome == JOB_CUT_OFF);
    blocks->failed_count += block->failed;
    block->since = now + (rests ? REST_FIRST_MS << block->failures : 0);
    block->failures = rests ? (uint8_t)MIN_OF(block->failures + 1, REST_DOUBLINGS) : 0;
    table_move(blocks, block,
               rests && block->points.count > 0 ? BLOCK_RESTING : block_due_state(block));
}

bool blocks_are_thrifty(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    bool are_thrifty = pacing_is_thrifty(&blocks->pacing, &blocks->config);
    mutex_unlock(&blocks->lock);
    return are_thrifty;
}

bool blocks_have_failed(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    bool any_failed = blocks->failed_count > 0;
    mutex_unlock(&blocks->lock);
    return any_failed;
}

bool blocks_finish(struct blocks *blocks, struct job *jobs, size_t count, int64_t now) {
    mutex_lock(&blocks->lock);
    if (count > 0 && jobs->is_retry)
        blocks->is_retrying[jobs->pool] = false;
    for (size_t i = 0; i < count; i++)
        finish(blocks, &jobs[i], now);
    bool any_failed = blocks->failed_count > 0;
    mutex_unlock(&blocks->lock);
    return any_failed;
}

void blocks_hurry(struct blocks *blocks, uint64_t before_position) {
    mutex_lock(&blocks->lock);
    blocks->hurry_before = MAX_OF(before_position, blocks->flush_before);
    mutex_unlock(&blocks->lock);
}

void blocks_flush(struct blocks *blocks, uint64_t before_position) {
    mutex_lock(&blocks->lock);
    blocks->flush_before = before_position;
    mutex_unlock(&blocks->lock);
}

void blocks_withhold(struct blocks *blocks, bool withholds) {
    mutex_lock(&blocks->lock);
    blocks->withholds = withholds && blocks->config.defers;
    mutex_unlock(&blocks->lock);
}

void blocks_redo(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    for (struct block *block = blocks->by_id; blocks->config.defers && block;
         block = block->hh.next) {
        if (!state_has_heap(block->state) && block->state != BLOCK_RETRYING)
            continue;
        blocks->memory -= block_memory(block);
        give_back(blocks, block);
        blocks->memory += block_memory(block);
        table_move(blocks, block, BLOCK_IDLE);
    }

    mutex_unlock(&blocks->lock);
}

void blocks_allow_runs(struct blocks *blocks, bool allowed) {
    mutex_lock(&blocks->lock);
    blocks->allows_runs = allowed;
    mutex_unlock(&blocks->lock);
}
