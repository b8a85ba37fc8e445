#include "engine/head/cached.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "engine/store/rings/picks.h"
#include "schema/time/period.h"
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

int64_t page_expiry(const struct ring_location *location, int64_t time_max) {
    return location->retention_ms > 0 && time_max >= CLOCK_SET_MS
               ? MIN_OF(time_max, UNBOUNDED) + location->retention_ms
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

struct cached_page *cached_page_create(const struct ring_location *location, uint64_t ticket,
                                       const uint8_t *rows, int64_t first_seq, int64_t count,
                                       bool wants_columns) {
    struct cached_page *page = create(sizeof *page, ticket, clear_page);
    if (!page || !column_page_build(&page->points, rows, (size_t)count, wants_columns))
        return unless_failed(page, false);
    page->first_seq = first_seq;
    page->end = first_seq + count;
    page->item.size += page->points.memory;
    page->item.expires_ms = page_expiry(location, page->points.time_max);
    return page;
}

static struct cached_page *create_stub(const struct ring_location *location, uint64_t ticket,
                                       const struct page *stub, int64_t first_seq, int64_t end) {
    struct cached_page *page = cached_page_create(location, ticket, NULL, first_seq, 0, false);
    if (page) {
        page->end = end;
        page->stub = *stub;
        page->stub.rows = (struct buffer){0};
        page->points.time_min = -UNBOUNDED;
        page->points.time_max = UNBOUNDED;
        page->item.expires_ms = location->retention_ms > 0 ? 0 : INT64_MAX;
    }
    return page;
}

struct cached_page *cached_page_from(const struct ring_location *location, uint64_t ticket,
                                     const struct page *page, bool is_previous_lap,
                                     bool wants_columns) {
    struct ring_shape shape = location->shape;
    int64_t own = page->end - page->start;
    int64_t first_seq = is_previous_lap ? page->end - shape.m * shape.n : page->start;
    const uint8_t *rows = page->rows.data;
    if (page->is_stub)
        return create_stub(location, ticket, page, first_seq,
                           first_seq + (is_previous_lap ? shape.m - own : own));
    for (int64_t i = 0; is_previous_lap && i < own; i++)
        rows += row_size(rows);
    return cached_page_create(location, ticket, rows, first_seq,
                              is_previous_lap ? page->row_count - own : own, wants_columns);
}

static void clear_tail(struct cache_item *item) {
    struct cached_tail *tail = (struct cached_tail *)item;
    newest_page_free(&tail->newest_page);
    cache_release(tail->newest);
}

struct cached_tail *cached_tail_create(uint64_t ticket, const struct newest_page *head,
                                       struct cached_page *newest, int64_t previous_lap_max) {
    struct cached_tail *tail = create(sizeof *tail, ticket, clear_tail);
    struct newest_page bare = *head;
    if (!tail)
        return NULL;
    bare.rows = (struct buffer){0};
    tail->newest = cache_retain(newest);
    tail->previous_lap_max = previous_lap_max;
    tail->item.size +=
        head->marks.count * sizeof *head->marks.list + (newest ? newest->item.size : 0);
    tail->item.expires_ms =
        MIN_OF(tail->item.expires_ms, newest ? newest->item.expires_ms : INT64_MAX);
    return unless_failed(tail, newest_page_copy(&tail->newest_page, &bare));
}

static void clear_headers(struct cache_item *item) {
    struct cached_page_headers *headers = (struct cached_page_headers *)item;
    buffer_free(&headers->list);
    buffer_free(&headers->documents);
    free(headers->falling);
}

struct cached_page_headers *cached_headers_create(uint64_t ticket, int64_t before, int64_t from,
                                                  int64_t to) {
    struct cached_page_headers *headers = create(sizeof *headers, ticket, clear_headers);
    if (headers) {
        headers->before = before;
        headers->from = from;
        headers->to = to;
    }
    return headers;
}

bool cached_headers_add(struct cached_page_headers *headers, const struct page_header *header) {
    struct listed_header listed = {.start = header->start,
                                   .time_min = header->time_min,
                                   .time_max = header->time_max,
                                   .offset = headers->documents.size};
    headers->item.size += sizeof listed + sizeof *headers->falling + header->document->len;
    return buffer_append(&headers->documents, bson_get_data(header->document),
                         header->document->len) &&
           buffer_append(&headers->list, &listed, sizeof listed);
}

static int by_time_min(const void *left, const void *right) {
    const struct listed_header *a = left;
    const struct listed_header *b = right;
    return a->time_min != b->time_min ? ORDER_OF(a->time_min, b->time_min)
                                      : ORDER_OF(a->start, b->start);
}

bool cached_headers_finish(struct cached_page_headers *headers) {
    size_t count = cached_headers_count(headers);
    size_t in_order = 1;
    if (count == 0)
        return true;
    buffer_shrink(&headers->list);
    buffer_shrink(&headers->documents);
    struct listed_header *list = cached_headers_list(headers);
    while (in_order < count && by_time_min(&list[in_order - 1], &list[in_order]) < 0)
        in_order++;
    if (in_order < count)
        qsort(list, count, sizeof *list, by_time_min);
    struct pick *picks = reallocarray(NULL, count, sizeof *picks);
    bool ok = picks && (headers->falling = reallocarray(NULL, count, sizeof *headers->falling));
    for (size_t i = 0; ok && i < count; i++)
        picks[i] = (struct pick){.order = list[i].time_max, .tie = list[i].start, .offset = i};
    picks_sort(picks, ok ? count : 0);
    for (size_t i = 0; ok && i < count; i++)
        headers->falling[count - 1 - i] = (uint32_t)picks[i].offset;
    free(picks);
    return ok;
}

struct page_header cached_header(const struct cached_page_headers *headers,
                                 const struct listed_header *listed, bson_t *room) {
    if (!documents_next(&headers->documents, &(size_t){listed->offset}, room))
        bson_init(room);
    return (struct page_header){.start = listed->start,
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
        cached->item.size += TABLE_MEMORY + HASH_COUNT(head->fields) * (size_t)FIELD_MEMORY +
                             head->last_fixes.capacity;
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
