#include "engine/memory/blocks/unlogged.h"

#include "engine/memory/blocks/table.h"
#include "engine/store/registry/owners.h"
#include "schema/values/marker.h"

#include <utlist.h>

/* With the next round and its write, that is still within 2 s. */
enum { POSTPONED_MS_MAX = 1300 };

/* A block that waits for a writer with a full page gains nothing from a second queue. */
static bool gets_page_soon(const struct blocks *blocks, const struct block *block, int64_t age_ms) {
    if (block->failures > 0)
        return false;
    if (block_can_fill_page(block))
        return true;
    struct ring_shape shape = block->ring.location.shape;
    int64_t lacking =
        shape.m - ring_index_of(shape, block->ring.newest_page.end) - block->points.count;
    bool fills_soon = block->unlogged_count > 1 &&
                      lacking * age_ms < block->unlogged_count * (POSTPONED_MS_MAX - age_ms);
    return age_ms < POSTPONED_MS_MAX &&
           (fills_soon || pacing_keeps_up(&blocks->pacing, &blocks->config,
                                          blocks->waiting[POOL_READINGS].count +
                                              blocks->ready[POOL_READINGS].count));
}

/* Whether a writer would surely store them all. */
static bool are_certain(const struct blocks *blocks, const struct block *block,
                        const struct buffer *points) {
    const struct ring_state *ring = &block->ring;
    int64_t latest_ms = MAX_OF(ring->newest_page.latest_ms, block->logged_latest_ms);
    if (!ring->placed || !ring->loaded || block->generation != blocks->generation ||
        sources_conflict(ring->location.source, block->device.source_hash) ||
        pending_find_suspects(points, 0, latest_ms).any)
        return false;
    for (size_t at = 0; at < points->size; at += pending_size(pending_at(points, at))) {
        const struct pending *point = pending_at(points, at);
        if ((point->gateway != 0 && point->gateway != ring->location.gateway) ||
            row_size(point->row) > ring_point_size_max(ring->location.shape))
            return false;
    }
    return true;
}

static void hand_to_writer(struct blocks *blocks, struct block *block) {
    block->points.recent = NULL;
    block->ring.overdue = true;
    if (block->state == BLOCK_WAITING)
        table_move(blocks, block, BLOCK_READY);
}

static void note_logged(struct blocks *blocks, struct block *block, const struct buffer *points,
                        bool has_more) {
    for (size_t at = 0; at < points->size; at += pending_size(pending_at(points, at))) {
        const struct pending *point = pending_at(points, at);
        block->logged_mark = pending_mark(point);
        if (point->may_repeat && !row_is_marker(point->row))
            block->logged_latest_ms = MAX_OF(block->logged_latest_ms, row_time(point->row));
    }
    table_set_unlogged(blocks, block, has_more);
}

bool blocks_take_unlogged(struct blocks *blocks, struct log_round *round) {
    struct buffer points = {0};
    struct block *block;
    struct block *next;
    int64_t now = clock_coarse_ms();
    size_t size = 0;
    bool ok = true;

    mutex_lock(&blocks->lock);
    DL_FOREACH_SAFE2 (blocks->unlogged, block, next, unlogged_next) {
        if (blocks->withholds || size >= round->size_max)
            break;
        if (block->pool == POOL_FILES || block->is_stuck)
            continue;
        if (!round->has_feeds && round->postpones &&
            gets_page_soon(blocks, block, now - block->unlogged_since)) {
            round->has_postponed = true;
            continue;
        }
        points.size = 0;
        if (!(ok = queue_copy_after(&block->points, block->logged_mark, round->size_max, &points)))
            break;
        if (round->has_feeds && (!are_certain(blocks, block, &points) ||
                                 (round->has_peers && pending_has_delayed(&points)))) {
            hand_to_writer(blocks, block);
            continue;
        }
        /* Tags are logged only for whoever may have to register the device. */
        struct device_identity device = block->device;
        device.tags = block->ring.placed ? "" : device.tags;
        if (!(ok = points.size == 0 || round->take(round->context, &device, &points)))
            break;
        size += points.size;
        note_logged(blocks, block, &points, points.size >= round->size_max);
    }
    if (!ok)
        block->points.recent = NULL;
    round->has_more = size >= round->size_max;
    mutex_unlock(&blocks->lock);
    buffer_free(&points);
    return ok;
}

uint64_t blocks_logged_mark(struct blocks *blocks, const struct job *job) {
    mutex_lock(&blocks->lock);
    uint64_t mark = job->block->logged_mark;
    mutex_unlock(&blocks->lock);
    return mark;
}

void blocks_note_logged(struct blocks *blocks, const struct job *job, uint64_t mark,
                        int64_t latest_ms) {
    struct block *block = job->block;
    mutex_lock(&blocks->lock);
    block->logged_mark = MAX_OF(block->logged_mark, mark);
    block->logged_latest_ms = MAX_OF(block->logged_latest_ms, latest_ms);
    mutex_unlock(&blocks->lock);
}

/* Lists of devices lack those that are not registered yet. */
static bool is_slow_to_register(const struct blocks *blocks, int64_t patience_ms) {
    const struct block *block = blocks->unplaced;
    while (block && (block->held || block->points.count == 0 || block->ring.newest_page.end > 0))
        block = block->unplaced_next;
    return block && clock_wall_ms() - (int64_t)block_oldest(block)->arrival_ms > patience_ms;
}

struct log_standing blocks_review_log(struct blocks *blocks, int64_t patience_ms, bool lacks_log) {
    struct log_standing standing = {0};
    struct lateness *late = &standing.late;
    int64_t late_before_ms = clock_wall_ms() - patience_ms;
    int64_t now = clock_coarse_ms();
    mutex_lock(&blocks->lock);
    blocks->pacing.lacks_log = lacks_log;
    late->is_total = is_slow_to_register(blocks, patience_ms);
    for (const struct block *block = blocks->unlogged; block && !late->is_total;
         block = block->unlogged_next)
        if (now - block->unlogged_since > patience_ms ||
            block->unlogged_arrival_ms < late_before_ms)
            lateness_add(late, id_hash(block->device.id));
    for (const struct block *block = blocks->deferred; block && !late->is_total;
         block = block->deferred_next)
        lateness_add(late, id_hash(block->device.id));
    standing.has_stuck = blocks->stuck_count > 0;
    standing.has_new_stuck = blocks->has_new_stuck;
    blocks->has_new_stuck = false;
    mutex_unlock(&blocks->lock);
    return standing;
}

void blocks_forget_log(struct blocks *blocks) {
    mutex_lock(&blocks->lock);
    for (struct block *block = blocks->by_id; block; block = block->hh.next) {
        block->logged_mark = 0;
        block->logged_latest_ms = 0;
        block->points.recent = NULL;
        table_set_unlogged(blocks, block, block->points.count > 0);
    }
    mutex_unlock(&blocks->lock);
}
