#include "engine/head/cached.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "engine/store/rings/picks.h"
#include "schema/values/period.h"
#include "schema/values/row.h"

#include <stdlib.h>

/* Nobody tells us of pages that were changed or deleted by hand. */
#define TRUSTED_MS HOUR_MS

/* What malloc and the cache's table take for an item, and uthash for a field. */
enum { ITEM_OVERHEAD = 64, FIELD_MEMORY = 160, TABLE_MEMORY = 600 };

static void *create(size_t size, uint64_t ticket, void (*clear)(struct cache_item *item)) {
    struct cache_item *item = calloc(1, size);
    if (item)
        *item = (struct cache_item){.size = size + ITEM_OVERHEAD,
                                    .expires_ms = clock_wall_ms() + TRUSTED_MS,
                                    .ticket = ticket,
                                    .clear = clear};
    return item;
}

static void *unless_failed(void *item, bool ok) {
    if (!ok)
        cache_release(item);
    return ok ? item : NULL;
}

int64_t page_expiry(const struct placement *placement, int64_t time_max) {
    return placement->retention_ms > 0 && time_max >= CLOCK_SET_MS
               ? MIN_OF(time_max, UNBOUNDED) + placement->retention_ms
               : INT64_MAX;
}

bool documents_next(const struct buffer *documents, size_t *at, bson_t *document) {
    if (*at >= documents->size ||
        !bson_init_static(document, documents->data + *at, load_u32(documents->data + *at)))
        return false;
    *at += document->len;
    return true;
}

static void clear_page(struct cache_item *item) {
    column_page_free(&((struct cached_page *)item)->points);
}

struct cached_page *cached_page_create(const struct placement *placement, uint64_t ticket,
                                       const uint8_t *rows, int64_t first_seq, int64_t count,
                                       bool wants_columns) {
    struct cached_page *page = create(sizeof *page, ticket, clear_page);
    if (!page || !column_page_build(&page->points, rows, (size_t)count, wants_columns))
        return unless_failed(page, false);
    page->first_seq = first_seq;
    page->end = first_seq + count;
    page->item.size += page->points.memory;
    page->item.expires_ms = page_expiry(placement, page->points.time_max);
    return page;
}

static struct cached_page *create_stub(const struct placement *placement, uint64_t ticket,
                                       const struct page *stub, int64_t first_seq, int64_t end) {
    struct cached_page *page = cached_page_create(placement, ticket, NULL, first_seq, 0, false);
    if (page) {
        page->end = end;
        page->stub = *stub;
        page->stub.rows = (struct buffer){0};
        page->points.time_min = -UNBOUNDED;
        page->points.time_max = UNBOUNDED;
        page->item.expires_ms = placement->retention_ms > 0 ? 0 : INT64_MAX;
    }
    return page;
}

struct cached_page *cached_page_from(const struct placement *placement, uint64_t ticket,
                                     const struct page *page, bool is_previous_lap,
                                     bool wants_columns) {
    struct ring_shape shape = placement->shape;
    int64_t own = page->end - page->start;
    int64_t first_seq = is_previous_lap ? page->end - shape.m * shape.n : page->start;
    const uint8_t *rows = page->rows.data;
    if (page->is_stub)
        return create_stub(placement, ticket, page, first_seq,
                           first_seq + (is_previous_lap ? shape.m - own : own));
    for (int64_t i = 0; is_previous_lap && i < own; i++)
        rows += row_size(rows);
    return cached_page_create(placement, ticket, rows, first_seq,
                              is_previous_lap ? page->row_count - own : own, wants_columns);
}

static void clear_tail(struct cache_item *item) {
    struct cached_tail *tail = (struct cached_tail *)item;
    ring_head_free(&tail->head);
    cache_release(tail->newest);
}

struct cached_tail *cached_tail_create(uint64_t ticket, const struct ring_head *head,
                                       struct cached_page *newest, int64_t previous_lap_max) {
    struct cached_tail *tail = create(sizeof *tail, ticket, clear_tail);
    struct ring_head bare = *head;
    if (!tail)
        return NULL;
    bare.rows = (struct buffer){0};
    tail->newest = cache_retain(newest);
    tail->previous_lap_max = previous_lap_max;
    tail->item.size +=
        head->marks.count * sizeof *head->marks.list + (newest ? newest->item.size : 0);
    tail->item.expires_ms =
        MIN_OF(tail->item.expires_ms, newest ? newest->item.expires_ms : INT64_MAX);
    return unless_failed(tail, ring_head_copy(&tail->head, &bare));
}

static void clear_outlines(struct cache_item *item) {
    struct cached_outlines *outlines = (struct cached_outlines *)item;
    buffer_free(&outlines->list);
    buffer_free(&outlines->documents);
    free(outlines->falling);
}

struct cached_outlines *cached_outlines_create(uint64_t ticket, int64_t before, int64_t from,
                                               int64_t to) {
    struct cached_outlines *outlines = create(sizeof *outlines, ticket, clear_outlines);
    if (outlines) {
        outlines->before = before;
        outlines->from = from;
        outlines->to = to;
    }
    return outlines;
}

bool cached_outlines_add(struct cached_outlines *outlines, const struct page_outline *outline) {
    struct listed_outline listed = {.start = outline->start,
                                    .time_min = outline->time_min,
                                    .time_max = outline->time_max,
                                    .offset = outlines->documents.size};
    outlines->item.size += sizeof listed + sizeof *outlines->falling + outline->document->len;
    return buffer_append(&outlines->documents, bson_get_data(outline->document),
                         outline->document->len) &&
           buffer_append(&outlines->list, &listed, sizeof listed);
}

static int by_time_min(const void *left, const void *right) {
    const struct listed_outline *a = left;
    const struct listed_outline *b = right;
    return a->time_min != b->time_min ? ORDER_OF(a->time_min, b->time_min)
                                      : ORDER_OF(a->start, b->start);
}

bool cached_outlines_finish(struct cached_outlines *outlines) {
    size_t count = cached_outlines_count(outlines);
    size_t in_order = 1;
    if (count == 0)
        return true;
    buffer_shrink(&outlines->list);
    buffer_shrink(&outlines->documents);
    struct listed_outline *list = cached_outlines_list(outlines);
    while (in_order < count && by_time_min(&list[in_order - 1], &list[in_order]) < 0)
        in_order++;
    if (in_order < count)
        qsort(list, count, sizeof *list, by_time_min);
    struct pick *picks = reallocarray(NULL, count, sizeof *picks);
    bool ok = picks && (outlines->falling = reallocarray(NULL, count, sizeof *outlines->falling));
    for (size_t i = 0; ok && i < count; i++)
        picks[i] = (struct pick){.order = list[i].time_max, .tie = list[i].start, .offset = i};
    picks_sort(picks, ok ? count : 0);
    for (size_t i = 0; ok && i < count; i++)
        outlines->falling[count - 1 - i] = (uint32_t)picks[i].offset;
    free(picks);
    return ok;
}

struct page_outline cached_outline(const struct cached_outlines *outlines,
                                   const struct listed_outline *listed, bson_t *room) {
    if (!documents_next(&outlines->documents, &(size_t){listed->offset}, room))
        bson_init(room);
    return (struct page_outline){.start = listed->start,
                                 .time_min = listed->time_min,
                                 .time_max = listed->time_max,
                                 .document = room};
}

static void clear_rollup_head(struct cache_item *item) {
    rollup_head_free(&((struct cached_rollup_head *)item)->head);
}

struct cached_rollup_head *cached_rollup_head_create(uint64_t ticket,
                                                     const struct rollup_head *head) {
    struct cached_rollup_head *cached = create(sizeof *cached, ticket, clear_rollup_head);
    if (!cached)
        return NULL;
    cached->head = EMPTY_ROLLUP_HEAD;
    if (head && head->fields)
        cached->item.size += TABLE_MEMORY + HASH_COUNT(head->fields) * (size_t)FIELD_MEMORY;
    return unless_failed(cached, !head || rollup_head_copy(&cached->head, head));
}

static void clear_bytes(struct cache_item *item) {
    buffer_free(&((struct cached_bytes *)item)->bytes);
}

struct cached_bytes *cached_bytes_create(uint64_t ticket) {
    return create(sizeof(struct cached_bytes), ticket, clear_bytes);
}

bool cached_bytes_add(struct cached_bytes *cached, const void *bytes, size_t size) {
    cached->item.size -= cached->bytes.capacity;
    bool ok = buffer_append(&cached->bytes, bytes, size);
    cached->item.size += cached->bytes.capacity;
    return ok;
}
