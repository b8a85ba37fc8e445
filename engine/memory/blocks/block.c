#include "engine/memory/blocks/block.h"

#include "base/clock.h"
#include "engine/store/registry/owners.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

/* What malloc, the table and the heaps take for a block, beyond its own size. */
enum { BLOCK_OVERHEAD = 160 };

/* A device whose tags change more often gets no write for that alone. */
enum { RETAG_PAUSE_MS = 10000 };

static const char *keep_text(char **at, const char *text) {
    const char *copy = *at;
    *at = stpcpy(*at, text) + 1;
    return copy;
}

static const char *source_text(const struct point *point) {
    return point->source ? point->source->text : "";
}

static size_t texts_size(const struct point *point) {
    return strlen(point->device) + strlen(point->gateway) + strlen(source_text(point)) +
           strlen(point->type->name) + 4;
}

void block_follow_type(struct block *block, const struct device_type *type) {
    block->device.interval_ms = type->interval_ms;
    block->device.retention_ms = type->retention_ms;
    block->device.encoding = type->encoding;
    block->device.rollups = type->rollups;
}

struct block *block_create(const struct point *point) {
    const struct device_type *type = point->type;
    struct block *block = calloc(1, sizeof *block + texts_size(point));
    if (!block)
        return NULL;
    if (!(block->device.tags = point->tags && *point->tags ? strdup(point->tags) : "")) {
        free(block);
        return NULL;
    }
    char *at = block->texts;
    block->device.id = keep_text(&at, point->device);
    block->device.gateway = keep_text(&at, point->gateway);
    block->device.source = keep_text(&at, source_text(point));
    block->device.type = keep_text(&at, type->name);
    block->device.source_hash = point->source ? point->source->hash : 0;
    block->device.counters = block->ring.location.counters = point->counters;
    block->device.kind = type->kind;
    block->device.is_named_by_payload = type->id_needs_payload;
    block_follow_type(block, type);
    block->ring.location.gateway = id_hash(point->gateway);
    block->device.shape = block->ring.location.shape = type->shape;
    return block;
}

static void free_tags(const char *tags) {
    if (*tags)
        free((char *)tags);
}

void block_destroy(struct block *block) {
    free_tags(block->device.tags);
    free(block->new_tags);
    queue_drop_through(&block->points, UINT64_MAX);
    newest_page_free(&block->ring.newest_page);
    free(block);
}

size_t block_memory(const struct block *block) {
    size_t texts = (size_t)(block->device.type - block->texts) + TYPE_NAME_MAX / 8;
    if (block->device.tags[0] || block->new_tags)
        texts += strlen(block->device.tags) + (block->new_tags ? strlen(block->new_tags) : 0);
    return sizeof *block + BLOCK_OVERHEAD + texts + block->points.memory +
           block->ring.newest_page.rows.capacity;
}

/* Some devices say in every message that a field has no value. */
static bool is_same_marker(const struct block *block, const struct point *point) {
    return block->last_marker == marker_hash(point->row) &&
           block->readings_since == point->follows_reading;
}

static bool follow_tags(struct block *block, const char *given) {
    const char *latest = block->new_tags ? block->new_tags : block->device.tags;
    if (!given || !*given || tags_include(latest, given))
        return true;
    char tags[TAGS_SIZE];
    stpcpy(tags, latest);
    tags_update(tags, given);
    if (strcmp(tags, latest) == 0)
        return true;
    char *copy = strdup(tags);
    if (!copy)
        return false;
    free(block->new_tags);
    block->new_tags = copy;
    return true;
}

bool block_wants_retagging(const struct block *block) {
    return block->new_tags &&
           (block->retagged_at == 0 || clock_coarse_ms() > block->retagged_at + RETAG_PAUSE_MS);
}

static void adopt_new_tags(struct block *block) {
    if (!block->new_tags)
        return;
    block->ring.overdue = block->ring.overdue || block_wants_retagging(block);
    free_tags(block->device.tags);
    block->device.tags = block->new_tags;
    block->new_tags = NULL;
    block->retagged_at = clock_coarse_ms();
    block->ring.has_new_tags = true;
}

bool block_append(struct block *block, const struct point *point, uint64_t position,
                  int64_t arrival_ms) {
    struct pending header = {.position = position,
                             .arrival_ms = (uint64_t)MAX_OF(arrival_ms, 0) & ID_HASH_MASK,
                             .gateway = id_hash(point->gateway) & ID_HASH_MASK,
                             .occurrence = point->occurrence,
                             .index = point->index & (INT32_MAX >> 1),
                             .is_of_first_source =
                                 point->source && point->source->hash == block->device.source_hash,
                             .may_repeat = point_may_repeat(point)};
    bool is_marker = row_is_marker(point->row);
    if (pending_mark(&header) <= block->known_mark)
        return true;
    if (!follow_tags(block, point->tags))
        return false;
    if (point->type && point->type->id_needs_payload)
        block->device.is_named_by_payload = true;
    if (!(is_marker && is_same_marker(block, point)) &&
        !queue_push(&block->points, &header, point->row))
        return false;
    block->known_mark = pending_mark(&header);
    block->readings_since = is_marker ? 0 : block->readings_since + 1;
    if (is_marker)
        block->last_marker = marker_hash(point->row);
    else
        block->heard_ms = MAX_OF(block->heard_ms, heard_at(row_time(point->row), arrival_ms));
    return true;
}

const struct pending *block_oldest(const struct block *block) {
    return queue_oldest(&block->points);
}

bool block_can_fill_page(const struct block *block) {
    struct ring_shape shape = block->ring.location.shape;
    return block->points.count >= shape.m - ring_index_of(shape, block->ring.newest_page.end);
}

static int64_t pages_for_run(const struct block *block, const struct blocks_config *config) {
    struct ring_shape shape = block->ring.location.shape;
    size_t page_size = (size_t)shape.m * (block->points.size / (size_t)block->points.count);
    int64_t pages = MIN_OF((int64_t)(config->run_size / page_size), block->points.count / shape.m);
    /* Of a short ring, a run writes only the last laps. */
    if (shape.n == 0 || shape.n > RUN_PAGES_MAX / 3)
        pages = MIN_OF(pages, RUN_PAGES_MAX);
    /* Each lap of its own would cost a fold. */
    bool skips_folds =
        shape.n > 0 && pages >= 2 * shape.n && ring_has_rollups(&block->ring, &block->device);
    return ring_may_run(&block->ring) && block->pool == POOL_READINGS &&
                   (pages >= config->run_pages_min || skips_folds)
               ? MAX_OF(pages, 1)
               : 1;
}

bool block_start_job(struct block *block, struct job *job, const struct blocks_config *config,
                     bool may_run) {
    int64_t pages = may_run ? pages_for_run(block, config) : 1;
    adopt_new_tags(block);
    job->block = block;
    job->device = block->device;
    job->may_run = pages > 1;
    job->ring = block->ring;
    job->ring.newest_page = (struct newest_page){0};
    if (newest_page_copy(&job->ring.newest_page, &block->ring.newest_page) &&
        queue_copy(&block->points, block->ring.location.shape.m * pages, config->page_size_max,
                   &job->points))
        return true;
    job_free(job);
    return false;
}

void block_finish_job(struct block *block, struct job *job, size_t rows_size_max) {
    struct newest_page outdated = block->ring.newest_page;
    /* A rewrite may have deleted the points that it was given. */
    if (block->ring.location.version != 0 &&
        block->ring.location.version != job->ring.location.version)
        block->heard_ms = 0;
    block->ring = job->ring;
    job->ring.newest_page = outdated;
    bool keep_rows = block->ring.newest_page.rows.size <= rows_size_max;
    /* Dropping nothing still gives back spare capacity. */
    buffer_drop_front(&block->ring.newest_page.rows,
                      keep_rows ? 0 : block->ring.newest_page.rows.size);

    block->known_mark = MAX_OF(block->known_mark, job->done_mark);
    queue_drop_through(&block->points, job->done_mark);
    job_free(job);
}

void job_free(struct job *job) {
    buffer_free(&job->points);
    newest_page_free(&job->ring.newest_page);
    *job = (struct job){0};
}
