/* What the head's cache holds of a device's ring and rollups, and under which keys.
 *
 * A full page never changes. All else was true at the time of its ticket, and head.h says for how
 * long that is enough. Every key has the ring's version, so a rewritten ring starts anew. */
#pragma once

#include "base/cache.h"
#include "engine/store/rings/page_search.h"
#include "schema/pages/column_page.h"
#include "schema/rollups/rollup_head.h"

enum cached_kind {
    CACHED_TAIL,
    CACHED_ROLLUP_HEAD,
    CACHED_HEADERS,       /* up to the newest full page; writers keep these up */
    CACHED_OLDER_HEADERS, /* of the last range that ended earlier */
    CACHED_PAGE,
    CACHED_ROLLUP_PAGES,
    CACHED_FIELD_NAMES,
};

/* `number` tells apart the items of a kind of which a ring has several. */
static inline struct cache_key cached_key(const char *device, const struct ring_location *location,
                                          enum cached_kind kind, uint64_t number) {
    return (struct cache_key){.device = device,
                              .numbers = {(uint64_t)location->version, kind, number}};
}

/* The points of one lap of a page. Where the next lap has begun on it, the first ones are gone. */
struct cached_page {
    struct cache_item item;
    int64_t first_seq;
    int64_t end;
    struct column_page points;
    struct page stub; /* if that `is_stub`, the points are too large, and must be read in slices */
};

/* Where a ring ends. */
struct cached_tail {
    struct cache_item item;
    struct newest_page newest_page; /* without rows */
    struct cached_page *newest;     /* NULL for an empty ring */
    int64_t previous_lap_max;       /* no point of the lap before, in the newest page, is later */
};

struct listed_header {
    int64_t start;
    int64_t time_min;
    int64_t time_max;
    size_t offset; /* of its document */
};

/* Of all full pages that start before `before`, and may have a point with from <= time < to. */
struct cached_page_headers {
    struct cache_item item;
    int64_t before;
    int64_t from;
    int64_t to;
    struct buffer list; /* of struct listed_header, by rising time_min once it is finished */
    uint32_t *falling;  /* indexes into that, by falling time_max */
    struct buffer documents;
};

struct cached_rollup_head {
    struct cache_item item;
    struct rollup_head head;
};

/* Rollup pages back to back, or the names of a ring's fields. */
struct cached_bytes {
    struct cache_item item;
    int64_t end; /* of the ring, for names */
    struct buffer bytes;
};

/* Lists that are larger are not kept, but go by as MongoDB sends them. */
enum { CACHED_LIST_SIZE_MAX = 1024 * 1024 };

/* These give NULL when out of memory. */

struct cached_page *cached_page_create(const struct ring_location *location, uint64_t ticket,
                                       const uint8_t *rows, int64_t first_seq, int64_t count,
                                       bool wants_columns);
/* Of the page's own lap, or of what is left of the lap before. */
struct cached_page *cached_page_from(const struct ring_location *location, uint64_t ticket,
                                     const struct page *page, bool is_previous_lap,
                                     bool wants_columns);
/* It takes a reference of its own to `newest`. */
struct cached_tail *cached_tail_create(uint64_t ticket, const struct newest_page *head,
                                       struct cached_page *newest, int64_t previous_lap_max);
struct cached_page_headers *cached_headers_create(uint64_t ticket, int64_t before, int64_t from,
                                                  int64_t to);
/* With NULL, it is the empty head. */
struct cached_rollup_head *cached_rollup_head_create(uint64_t ticket,
                                                     const struct rollup_head *head);
struct cached_bytes *cached_bytes_create(uint64_t ticket);

MUST_USE bool cached_headers_add(struct cached_page_headers *headers,
                                 const struct page_header *header);
MUST_USE bool cached_headers_finish(struct cached_page_headers *headers);
MUST_USE bool cached_bytes_add(struct cached_bytes *cached, const void *bytes, size_t size);

static inline size_t cached_headers_count(const struct cached_page_headers *headers) {
    return headers->list.size / sizeof(struct listed_header);
}

static inline struct listed_header *cached_headers_list(const struct cached_page_headers *headers) {
    return (struct listed_header *)(void *)headers->list.data;
}

/* Its document lies in `room`, and borrows from the list. */
struct page_header cached_header(const struct cached_page_headers *headers,
                                 const struct listed_header *listed, bson_t *room);

/* The time from which a page with this newest point may have been deleted for its age. */
int64_t page_expiry(const struct ring_location *location, int64_t time_max);

/* Sets `document` to the next in the buffer. Start with `at` 0. */
bool documents_next(const struct buffer *documents, size_t *at, bson_t *document);
