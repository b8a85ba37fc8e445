#include "engine/head/write_through.h"
#include "schema/time/period.h"

/* Building the columns again at each write would cost more than the write. */
enum { UNFILLED_ROWS_SIZE_MAX = 512 * 1024 };

static struct cache_key key_of(struct written_ring ring, enum cached_kind kind) {
    return cached_key(ring.device, ring.location, kind, 0);
}

/* Takes the item over. */
static void replace(struct written_ring ring, enum cached_kind kind, void *item) {
    cache_replace(ring.cache, key_of(ring, kind), item);
    cache_release(item);
}

void write_through_new_ring(struct written_ring ring) {
    replace(ring, CACHED_TAIL,
            cached_tail_create(ring.ticket, &(struct newest_page){0}, NULL, -UNBOUNDED));
    replace(ring, CACHED_HEADERS, cached_headers_create(ring.ticket, 0, -UNBOUNDED, UNBOUNDED));
    write_through_rollups(ring, &EMPTY_ROLLUP_HEAD);
}

/* Of the points that the page at `start` is overwriting. */
static int64_t find_previous_lap_max(struct written_ring ring, int64_t start) {
    struct ring_shape shape = ring.location->shape;
    if (ring_lap_of(shape, start) == 0)
        return -UNBOUNDED;
    struct cached_tail *tail = cache_get(ring.cache, key_of(ring, CACHED_TAIL));
    bool is_same_page = tail && tail->newest && tail->newest->first_seq == start;
    int64_t time_max = is_same_page ? tail->previous_lap_max : UNBOUNDED;
    struct cached_page_headers *headers =
        is_same_page ? NULL : cache_get(ring.cache, key_of(ring, CACHED_HEADERS));
    /* A page that is not in the list ends before the list's `from`. */
    if (headers && headers->before == start && tail && tail->newest_page.end == start) {
        const struct listed_header *list = cached_headers_list(headers);
        time_max = headers->from > -UNBOUNDED ? headers->from - 1 : UNBOUNDED;
        for (size_t i = 0; i < cached_headers_count(headers); i++)
            time_max = list[i].start == start - shape.m * shape.n ? list[i].time_max : time_max;
    }
    cache_release(headers);
    cache_release(tail);
    return time_max;
}

/* A list that grows too large gives up its older half. */
static struct cached_page_headers *extend(struct written_ring ring,
                                          const struct cached_page_headers *old,
                                          const struct page_header *added) {
    struct ring_shape shape = ring.location->shape;
    size_t count = cached_headers_count(old);
    const struct listed_header *list = cached_headers_list(old);
    int64_t from = old->item.size > CACHED_LIST_SIZE_MAX && count > 0
                       ? list[old->falling[count / 2]].time_max + 1
                       : old->from;
    int64_t oldest = ring_oldest(shape, added->start + shape.m);
    struct cached_page_headers *headers =
        cached_headers_create(old->item.ticket, added->start + shape.m, from, UNBOUNDED);
    bool ok = headers && buffer_reserve(&headers->list, old->list.size + sizeof *list) &&
              buffer_reserve(&headers->documents, old->documents.size + added->document->len);
    for (size_t i = 0; ok && i < count; i++) {
        bson_t room;
        struct page_header kept = cached_header(old, &list[i], &room);
        ok = kept.start < oldest || kept.time_max < from || cached_headers_add(headers, &kept);
    }
    if (ok && (added->time_max < from || cached_headers_add(headers, added)) &&
        cached_headers_finish(headers)) {
        headers->item.expires_ms = old->item.expires_ms;
        return headers;
    }
    cache_release(headers);
    return NULL;
}

static void add_header(struct written_ring ring, int64_t start, const bson_t *sealed) {
    struct cached_page_headers *old = cache_get(ring.cache, key_of(ring, CACHED_HEADERS));
    if (old && old->before == start) {
        bson_t *document = page_header_document(start, sealed);
        struct page_header header = page_header_of(document);
        replace(ring, CACHED_HEADERS, extend(ring, old, &header));
        bson_destroy(document);
    }
    cache_release(old);
}

void write_through_tail(struct written_ring ring, const struct newest_page *head,
                        const bson_t *sealed) {
    int64_t last = MAX_OF(head->end, 1) - 1;
    int64_t start = last - ring_index_of(ring.location->shape, last);
    struct cached_page *newest = NULL;
    if (!ring.cache)
        return;
    if (head->rows.size > 0 && (sealed || head->rows.size <= UNFILLED_ROWS_SIZE_MAX))
        newest = cached_page_create(ring.location, ring.ticket, head->rows.data, start,
                                    head->end - start, true);
    int64_t previous_lap_max = sealed || !newest ? -UNBOUNDED : find_previous_lap_max(ring, start);
    if (newest && sealed)
        cache_replace(ring.cache,
                      cached_key(ring.device, ring.location, CACHED_PAGE, (uint64_t)start),
                      &newest->item);
    if (sealed)
        add_header(ring, start, sealed);
    replace(ring, CACHED_TAIL,
            newest ? cached_tail_create(ring.ticket, head, newest, previous_lap_max) : NULL);
    cache_release(newest);
}

void write_through_end(struct written_ring ring, int64_t end) {
    struct cached_tail *tail = cache_get(ring.cache, key_of(ring, CACHED_TAIL));
    if (!tail || tail->newest_page.end != end)
        replace(ring, CACHED_TAIL, NULL);
    cache_release(tail);
}

void write_through_rollups(struct written_ring ring, const struct rollup_head *head) {
    struct cached_rollup_head *cached =
        head && ring.cache ? cached_rollup_head_create(ring.ticket, head) : NULL;
    cache_replace_unless_raced(ring.cache, key_of(ring, CACHED_ROLLUP_HEAD),
                               cached ? &cached->item : NULL);
    cache_release(cached);
}
