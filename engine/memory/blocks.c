#include "engine/memory/blocks.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/memory/block.h"
#include "engine/memory/pacing.h"
#include "schema/media/file_row.h"

#include <utlist.h>

#define IDLE_LIFE_MS (10 * MINUTE_MS)

/* Shares of the memory limit, in per cent. */
enum { KEEP_ROWS_BELOW = 25, SQUEEZE_ABOVE = 60, RECLAIM_ABOVE = 75, URGENT_ABOVE = 85 };
/* A block's part of that limit: while there is plenty, and above SHARE_LESS_ABOVE. */
enum { SHARE_DIVISOR = 4, SMALL_SHARE_DIVISOR = 64, SHARE_LESS_ABOVE = 50 };
enum { REST_FIRST_MS = 50, REST_DOUBLINGS = 5 };

struct blocks {
    struct blocks_config config;
    struct event work[LANE_COUNT];
    _Atomic uint64_t offered_before;
    _Atomic uint64_t revision;
    pthread_mutex_t lock; /* over all below */
    struct block *by_id;
    size_t memory;
    size_t failed_count;

    /* Each block is in the one that its state names. Heaps are keyed by oldest position. */
    struct block *idle; /* longest idle first */
    struct heap waiting[LANE_COUNT];
    struct heap ready[LANE_COUNT];
    struct block *claimed;
    struct block *resting;
    struct block
        *retrying[LANE_COUNT];    /* in turn, but those that are not known to be cut off first */
    bool is_retrying[LANE_COUNT]; /* a writer has a batch of them */

    struct block *unannounced; /* oldest first */
    uint32_t generation;
    struct block *deferred;
    uint64_t refilled_before;
    uint64_t hurry_before;
    uint64_t flush_before;
    bool allows_runs;
    bool withholds;
    struct pacing pacing;
};

struct blocks *blocks_create(const struct blocks_config *config) {
    struct blocks *blocks = calloc(1, sizeof *blocks);
    if (blocks) {
        blocks->config = *config;
        blocks->lock = MUTEX_INIT;
        blocks->work[LANE_READINGS] = blocks->work[LANE_FILES] = EVENT_INIT;
    }
    return blocks;
}

void blocks_destroy(struct blocks *blocks) {
    if (!blocks)
        return;
    HASH_DESTROY(blocks->by_id, block_destroy);
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        heap_free(&blocks->waiting[lane]);
        heap_free(&blocks->ready[lane]);
    }
    free(blocks);
}

static bool memory_above(const struct blocks *blocks, size_t per_cent) {
    return blocks->memory > blocks->config.memory_limit / 100 * per_cent;
}

static bool is_in_heap(enum block_state state) {
    return state == BLOCK_WAITING || state == BLOCK_READY;
}

static struct heap *heap_for(struct blocks *blocks, enum lane lane, enum block_state state) {
    return state == BLOCK_WAITING ? &blocks->waiting[lane] : &blocks->ready[lane];
}

static struct block **list_for(struct blocks *blocks, enum lane lane, enum block_state state) {
    if (state == BLOCK_RETRYING)
        return &blocks->retrying[lane];
    if (state == BLOCK_IDLE)
        return &blocks->idle;
    return state == BLOCK_CLAIMED ? &blocks->claimed : &blocks->resting;
}

static void leave(struct blocks *blocks, struct block *block) {
    struct heap *heap = heap_for(blocks, block->lane, block->state);
    struct block **list = list_for(blocks, block->lane, block->state);
    if (is_in_heap(block->state))
        heap_remove(heap, &block->node);
    else
        DL_DELETE(*list, block);
}

static void enter(struct blocks *blocks, struct block *block, enum block_state state) {
    struct heap *heap = heap_for(blocks, block->lane, state);
    struct block **list = list_for(blocks, block->lane, state);
    block->state = state;
    if (is_in_heap(state)) {
        block->node.key = block_oldest(block)->position;
        heap_push(heap, &block->node);
    } else if (state == BLOCK_RETRYING && !block->held) {
        DL_PREPEND(*list, block);
    } else {
        DL_APPEND(*list, block);
    }
}

static void move(struct blocks *blocks, struct block *block, enum block_state state) {
    if (block->state != state) {
        leave(blocks, block);
        enter(blocks, block, state);
    }
}

static enum block_state natural_state(const struct block *block) {
    if (block->points.count == 0)
        return BLOCK_IDLE;
    if (block->failed)
        return BLOCK_RETRYING;
    /* A new block goes to a writer at once, to register the device and learn its ring. */
    bool ready = !block->ring.loaded || block->ring.overdue || block->deferred_from ||
                 block_can_fill_page(block);
    return ready ? BLOCK_READY : BLOCK_WAITING;
}

static void set_unannounced(struct blocks *blocks, struct block *block, int64_t since) {
    if (since && !block->unannounced_since) {
        DL_APPEND2(blocks->unannounced, block, unannounced_prev, unannounced_next);
        block->unannounced_since = since;
    } else if (!since && block->unannounced_since) {
        DL_DELETE2(blocks->unannounced, block, unannounced_prev, unannounced_next);
        block->unannounced_since = 0;
    }
}

static void discard(struct blocks *blocks, struct block *block) {
    leave(blocks, block);
    set_unannounced(blocks, block, 0);
    HASH_DELETE(hh, blocks->by_id, block);
    blocks->memory -= block_memory(block);
    block_destroy(block);
}

static struct block *find(struct blocks *blocks, const char *device) {
    struct block *block;
    HASH_FIND_STR(blocks->by_id, device, block);
    return block;
}

static struct block *find_or_create(struct blocks *blocks, const struct point *point) {
    struct block *block = find(blocks, point->device);
    /* The device may have been removed, and a new one must inherit nothing from it. */
    if (block && block->state == BLOCK_IDLE && !block->deferred_from &&
        block->generation != blocks->generation)
        discard(blocks, block);
    else if (block)
        return block;
    size_t length = strlen(point->device);
    size_t count = HASH_COUNT(blocks->by_id) + 1;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        if (!heap_reserve(&blocks->waiting[lane], count) ||
            !heap_reserve(&blocks->ready[lane], count))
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
    enter(blocks, block, BLOCK_IDLE);
    return block;
}

bool blocks_name_files(struct blocks *blocks, const struct point *point, uint8_t *row) {
    mutex_lock(&blocks->lock);
    struct block *block = find_or_create(blocks, point);
    if (block && block->lane != LANE_FILES) {
        leave(blocks, block);
        block->lane = LANE_FILES;
        enter(blocks, block, block->state);
    }
    /* Adding to a stored bundle would make MongoDB write all of it again. */
    if (block && block->points.count == 0)
        block->next_file = (struct file_id){0};
    if (block)
        row_name_files(row, &block->next_file, blocks->config.bundle_size);
    mutex_unlock(&blocks->lock);
    return block != NULL;
}

static size_t share_of(const struct blocks *blocks, const struct block *block) {
    if (block->held && memory_above(blocks, SHARE_LESS_ABOVE))
        return 0;
    return blocks->config.memory_limit /
           (memory_above(blocks, SHARE_LESS_ABOVE) ? SMALL_SHARE_DIVISOR : SHARE_DIVISOR);
}

static void defer_from(struct blocks *blocks, struct block *block, uint64_t position,
                       int64_t arrival_ms) {
    if (!block->deferred_from)
        DL_APPEND2(blocks->deferred, block, deferred_prev, deferred_next);
    block->deferred_from = position;
    block->deferred_arrival_ms = arrival_ms;
    block->is_refilling = false;
}

static bool offer(struct blocks *blocks, struct block *block, const struct point *point,
                  uint64_t position, int64_t arrival_ms) {
    bool ok = true;
    /* Several types may feed one device. */
    block_follow_type(block, point->type);
    blocks->memory -= block_memory(block);
    if (blocks->config.defers && block->points.size > share_of(blocks, block))
        defer_from(blocks, block, position, arrival_ms);
    else
        ok = block_append(block, point, position, arrival_ms);
    /* The more points a large fleet's blocks can hold, the fewer writes it costs. */
    if (block->state == BLOCK_WAITING && memory_above(blocks, SQUEEZE_ABOVE))
        queue_squeeze(&block->points);
    blocks->memory += block_memory(block);
    if (block->state == BLOCK_IDLE || block->state == BLOCK_WAITING)
        move(blocks, block, natural_state(block));
    return ok;
}

bool blocks_add(struct blocks *blocks, const struct point *point, uint64_t position,
                int64_t arrival_ms) {
    mutex_lock(&blocks->lock);
    struct block *block = find_or_create(blocks, point);
    bool ok = block && (block->deferred_from || offer(blocks, block, point, position, arrival_ms));
    mutex_unlock(&blocks->lock);
    return ok;
}

static bool is_hungry(const struct blocks *blocks, const struct block *block, int64_t now) {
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
        if (is_hungry(blocks, block, now) &&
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
    const struct block *block = find(blocks, device);
    bool is_refilling = block && block->is_refilling;
    mutex_unlock(&blocks->lock);
    return is_refilling;
}

bool blocks_refill(struct blocks *blocks, const struct point *point, uint64_t position,
                   int64_t arrival_ms) {
    mutex_lock(&blocks->lock);
    struct block *block = find(blocks, point->device);
    bool ok = !block || !block->is_refilling ||
              mark_of(position, point->index) <= block->known_mark ||
              offer(blocks, block, point, position, arrival_ms);
    mutex_unlock(&blocks->lock);
    return ok;
}

uint64_t blocks_find_gateway(struct blocks *blocks, const char *device) {
    mutex_lock(&blocks->lock);
    const struct block *block = find(blocks, device);
    uint64_t gateway = block ? block->ring.placement.gateway : 0;
    mutex_unlock(&blocks->lock);
    return gateway;
}

struct block_news blocks_find_news(struct blocks *blocks, const char *device) {
    mutex_lock(&blocks->lock);
    const struct block *block = find(blocks, device);
    struct block_news news = block
                                 ? (struct block_news){block->latest_ms, block->device.interval_ms}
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

static bool is_urgent(const struct blocks *blocks, const struct block *block) {
    return block_oldest(block)->position < blocks->hurry_before ||
           memory_above(blocks, URGENT_ABOVE);
}

static void wake_rested(struct blocks *blocks, int64_t now) {
    struct block *block;
    struct block *next;
    DL_FOREACH_SAFE (blocks->resting, block, next)
        if (block->since <= now)
            move(blocks, block, block->failed ? BLOCK_RETRYING : BLOCK_READY);
}

/* The older of the next full block and the next partial one that may be written. `is_paced` tells
 * whether it counts against the budget. */
static struct block *choose(struct blocks *blocks, enum lane lane, bool *is_paced) {
    struct block *ready = (struct block *)heap_top(&blocks->ready[lane]);
    struct block *waiting = (struct block *)heap_top(&blocks->waiting[lane]);
    *is_paced = false;
    if (blocks->withholds)
        return NULL;
    if (!waiting || (ready && ready->node.key < waiting->node.key))
        return ready;
    /* When memory is short, full pages free it more cheaply than partial ones. */
    if (waiting->node.key < blocks->hurry_before || (!ready && is_urgent(blocks, waiting)))
        return waiting;
    *is_paced = pacing_allows(&blocks->pacing, &blocks->config, lane,
                              (int64_t)block_oldest(waiting)->arrival_ms);
    return *is_paced ? waiting : ready;
}

static bool may_retry(const struct blocks *blocks, enum lane lane) {
    return blocks->retrying[lane] && !blocks->is_retrying[lane] && !blocks->withholds;
}

static void pass_time(struct blocks *blocks, int64_t now) {
    pacing_pass_time(&blocks->pacing, &blocks->config, now);
    wake_rested(blocks, now);
}

void blocks_wake_writers(struct blocks *blocks, int64_t now) {
    mutex_lock(&blocks->lock);
    pass_time(blocks, now);
    for (enum lane lane = 0; lane < LANE_COUNT; lane++)
        if (may_retry(blocks, lane) || choose(blocks, lane, &(bool){false}))
            event_raise(&blocks->work[lane]);
    mutex_unlock(&blocks->lock);
}

struct event *blocks_work(struct blocks *blocks, enum lane lane) {
    return &blocks->work[lane];
}

size_t blocks_claim(struct blocks *blocks, enum lane lane, struct job *jobs, size_t count_max,
                    size_t size_max, int64_t now) {
    size_t count = 0;
    mutex_lock(&blocks->lock);
    pass_time(blocks, now);
    struct block *block;
    bool is_paced = false;
    bool is_beat = false;
    bool retries = may_retry(blocks, lane);
    for (size_t size = 0;
         count < count_max && size < size_max &&
         (block = retries ? blocks->retrying[lane] : choose(blocks, lane, &is_paced)) &&
         block_start_job(block, &jobs[count], &blocks->config, blocks->allows_runs);
         count++) {
        struct job *job = &jobs[count];
        if (block->generation != blocks->generation)
            job->ring.placed = job->ring.loaded = block->ring.placed = false;
        block->generation = blocks->generation;
        job->is_retry = retries;
        job->lane = lane;
        job->may_write_partial =
            block->state == BLOCK_WAITING || block->ring.overdue || block->deferred_from ||
            job->points.size >= blocks->config.page_size_max || is_urgent(blocks, block);
        size += job->points.size + job->ring.head.rows.size;
        move(blocks, block, BLOCK_CLAIMED);
        if (is_paced)
            pacing_spend(&blocks->pacing);
        is_beat = is_beat || is_paced;
    }
    blocks->is_retrying[lane] |= retries && count > 0;
    if (count > 0 && choose(blocks, lane, &is_paced))
        event_raise(&blocks->work[lane]);
    if (is_beat && !is_paced)
        pacing_end_beat(&blocks->pacing, &blocks->config, lane);
    mutex_unlock(&blocks->lock);
    return count;
}

/* Points that cannot be stored for now can wait in the journal just as well. */
static void give_back(struct blocks *blocks, struct block *block) {
    const struct pending *oldest = block_oldest(block);
    defer_from(blocks, block, oldest->position, (int64_t)oldest->arrival_ms);
    block->known_mark = pending_mark(oldest) - 1;
    queue_drop_through(&block->points, UINT64_MAX);
}

static void finish(struct blocks *blocks, struct job *job, int64_t now) {
    struct block *block = job->block;
    enum job_outcome outcome = job->outcome;
    if (job->ring.head.end != block->ring.head.end)
        set_unannounced(blocks, block, now);
    size_t rows_size_max = memory_above(blocks, KEEP_ROWS_BELOW) ? 0 : blocks->config.page_size_max;
    bool is_short = memory_above(blocks, RECLAIM_ABOVE);
    blocks->memory -= block_memory(block);
    block_finish_job(block, job, rows_size_max);
    bool rests = outcome != JOB_DONE && block->points.count > 0;
    block->held = rests && (outcome == JOB_HELD || outcome == JOB_CUT_OFF);
    if (block->held && is_short && blocks->config.defers)
        give_back(blocks, block);
    blocks->memory += block_memory(block);

    blocks->failed_count -= block->failed;
    block->failed = rests && (outcome == JOB_FAILED || outcome == JOB_CUT_OFF);
    blocks->failed_count += block->failed;
    block->since = now + (rests ? REST_FIRST_MS << block->failures : 0);
    block->failures = rests ? (uint8_t)MIN_OF(block->failures + 1, REST_DOUBLINGS) : 0;
    move(blocks, block, rests && block->points.count > 0 ? BLOCK_RESTING : natural_state(block));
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
        blocks->is_retrying[jobs->lane] = false;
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

void blocks_withhold(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    blocks->withholds = blocks->config.defers;
    mutex_unlock(&blocks->lock);
}

void blocks_redo_withheld(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    for (struct block *block = blocks->by_id; blocks->withholds && block; block = block->hh.next) {
        if (!is_in_heap(block->state) && block->state != BLOCK_RETRYING)
            continue;
        blocks->memory -= block_memory(block);
        give_back(blocks, block);
        blocks->memory += block_memory(block);
        move(blocks, block, BLOCK_IDLE);
    }
    blocks->withholds = false;
    mutex_unlock(&blocks->lock);
}

void blocks_allow_runs(struct blocks *blocks, bool allowed) {
    mutex_lock(&blocks->lock);
    blocks->allows_runs = allowed;
    mutex_unlock(&blocks->lock);
}

void blocks_forget_positions(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    while (blocks->unannounced)
        set_unannounced(blocks, blocks->unannounced, 0);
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
        bool is_short = memory_above(blocks, RECLAIM_ABOVE);
        /* Positions are announced in about the same order, so the later ones wait too. */
        if (!is_short && (now - block->since < IDLE_LIFE_MS || block->unannounced_since))
            break;
        if (!block->deferred_from)
            discard(blocks, block);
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
        if (block->ring.head.end > 0)
            visit(context, &block->device, &block->ring);
        set_unannounced(blocks, block, 0);
    }
    mutex_unlock(&blocks->lock);
    return count;
}

void blocks_put_back_position(struct blocks *blocks, const char *device, int64_t now) {
    mutex_lock(&blocks->lock);
    struct block *block = find(blocks, device);
    if (block)
        set_unannounced(blocks, block, now);
    mutex_unlock(&blocks->lock);
}

bool blocks_need(struct blocks *blocks, const char *device, uint64_t position) {
    mutex_lock(&blocks->lock);
    const struct block *block = find(blocks, device);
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
            block->points.count <= PROMPT_PAGES * block->ring.placement.shape.m)
            oldest = MIN_OF(oldest, block_oldest(block)->position);
    mutex_unlock(&blocks->lock);
    return oldest;
}

void blocks_note_offered(struct blocks *blocks, uint64_t before_position) {
    blocks->offered_before = before_position;
}

uint64_t blocks_offered_before(struct blocks *blocks) {
    return blocks->offered_before;
}

void blocks_visit_devices(struct blocks *blocks, bool all, identity_visitor *visit, void *context) {
    mutex_lock(&blocks->lock);
    for (const struct block *block = blocks->by_id; block; block = block->hh.next)
        if (all || (!block->ring.placed && block->points.count > 0))
            visit(context, &block->device);
    mutex_unlock(&blocks->lock);
}

bool blocks_snapshot(struct blocks *blocks, const char *device, size_t size_max,
                     struct block_snapshot *snapshot) {
    bool ok = true;
    mutex_lock(&blocks->lock);
    const struct block *block = find(blocks, device);
    if (block) {
        *snapshot = (struct block_snapshot){
            .found = true, .ring = block->ring, .has_deferred = block->deferred_from != 0};
        snapshot->ring.placed = block->ring.placed && block->generation == blocks->generation;
        snapshot->ring.placement.has_rollups = ring_has_rollups(&block->ring, &block->device);
        snapshot->ring.head = (struct ring_head){0};
        ok = ring_head_copy(&snapshot->ring.head, &block->ring.head) &&
             queue_copy_newest(&block->points, size_max, &snapshot->points, &snapshot->count);
        snapshot->left_out = block->points.count - snapshot->count;
    }
    mutex_unlock(&blocks->lock);
    if (!ok)
        block_snapshot_free(snapshot);
    return ok;
}

void block_snapshot_free(struct block_snapshot *snapshot) {
    ring_head_free(&snapshot->ring.head);
    buffer_free(&snapshot->points);
    *snapshot = (struct block_snapshot){0};
}

static void note_oldest(struct blocks_status *status, const struct block *block) {
    if (block && block_oldest(block)->position < status->oldest_position) {
        status->oldest_position = block_oldest(block)->position;
        status->oldest_arrival_ms = (int64_t)block_oldest(block)->arrival_ms;
    }
}

struct blocks_status blocks_measure(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    struct blocks_status status = {blocks->memory, HASH_COUNT(blocks->by_id),
                                   blocks->deferred != NULL, .oldest_position = UINT64_MAX};
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        note_oldest(&status, (struct block *)heap_top(&blocks->ready[lane]));
        note_oldest(&status, (struct block *)heap_top(&blocks->waiting[lane]));
    }
    const struct block *block;
    DL_FOREACH (blocks->claimed, block)
        note_oldest(&status, block);
    DL_FOREACH (blocks->resting, block)
        note_oldest(&status, block);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        DL_FOREACH (blocks->retrying[lane], block)
            note_oldest(&status, block);
    DL_FOREACH2 (blocks->deferred, block, deferred_next) {
        if (block->deferred_from < status.oldest_position) {
            status.oldest_position = block->deferred_from;
            status.oldest_arrival_ms = block->deferred_arrival_ms;
        }
    }
    mutex_unlock(&blocks->lock);
    return status;
}
