/* The writes that grow a ring. */
#pragma once

#include "schema/pages/page.h"
#include "schema/pages/summary.h"

/* Points that go into one page. `newest_page` is the ring as it will be afterwards, but with the
 * page's rows still in it even when they fill it. They must then be complete, or else `earlier` be
 * set. */
struct page_write {
    const char *device;
    struct ring_shape shape;
    const struct newest_page *newest_page;
    int64_t count;           /* of new points, */
    size_t offset;           /* which start here in newest page->rows */
    int64_t retention_ms;    /* 0 keeps the page */
    bool packs;              /* if it fills the page */
    struct summary *earlier; /* of the rows that `newest_page` lacks; the write adds its own */
    int64_t skipped;         /* points before these that were overwritten without being written */
    const struct buffer *skipped_rows; /* those points, if rollups have yet to fold them; or NULL */
    bson_t *header; /* gets the times and the summary, if the write fills the page; or NULL */
};

/* The document to insert, for a write that starts a page. */
MUST_USE bool page_build_insert(const struct page_write *write, bson_t *document);

/* The statement that puts a packed page back into rows, unless it has changed meanwhile. */
MUST_USE bool page_build_unpacking(const char *device, const struct page *page, bson_t *statement);

/* The update statement {q, u}. It matches only if nobody has written since `newest_page` was read.
 */
MUST_USE bool page_build_update(const struct page_write *write, bson_t *statement);
