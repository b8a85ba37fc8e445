#include "schema/pages/page.h"

#include "schema/packed/format.h"
#include "schema/packed/packed.h"
#include "schema/pages/keys.h"
#include "schema/values/document.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <assert.h>
#include <inttypes.h>

bool newest_page_copy(struct newest_page *copy, const struct newest_page *newest_page) {
    copy->end = newest_page->end;
    copy->latest_ms = newest_page->latest_ms;
    copy->newest_ms = newest_page->newest_ms;
    copy->has_ended = newest_page->has_ended;
    copy->rows.size = 0;
    return marks_copy(&copy->marks, &newest_page->marks) &&
           buffer_append(&copy->rows, newest_page->rows.data, newest_page->rows.size);
}

void newest_page_free(struct newest_page *newest_page) {
    marks_free(&newest_page->marks);
    buffer_free(&newest_page->rows);
    *newest_page = (struct newest_page){0};
}

/* Without libbson's iterator, which takes longer than all that a query does with a row. */
static bool read_rows(struct page *page, const bson_t *document, struct error *error) {
    bson_t data;
    if (!document_child(document, KEY_DATA, &data))
        return FAIL(error, "it has no data");
    if (!buffer_reserve(&page->rows, data.len))
        return FAIL_MEMORY(error);
    const uint8_t *at = bson_get_data(&data) + sizeof(int32_t);
    const uint8_t *end = bson_get_data(&data) + data.len - 1;
    for (; at < end; page->row_count++) {
        bool is_document = *at == BSON_TYPE_DOCUMENT;
        while (at < end && *at++)
            continue;
        size_t left = (size_t)(end - at);
        size_t size = left >= sizeof(int32_t) ? row_size(at) : 0;
        if (!is_document || size > left || !row_is_valid(at, size))
            return FAIL(error, "data[%" PRId64 "] is not a point", page->row_count);
        memcpy(page->rows.data + page->rows.size, at, size);
        page->rows.size += size;
        at += size;
    }
    return true;
}

static bool read_packed(struct page *page, const bson_t *document, struct ring_shape shape,
                        struct error *error) {
    bson_iter_t iter;
    const uint8_t *packed = NULL;
    uint32_t size = 0;
    if (!bson_iter_init_find(&iter, document, KEY_PACKED))
        return true;
    if (BSON_ITER_HOLDS_BINARY(&iter))
        bson_iter_binary(&iter, NULL, &size, &packed);
    if (page->row_count != (page->end - page->start) % shape.m)
        return FAIL(error,
                    "it holds %" PRId64 " points beside the packed ones, but its count is %" PRId64,
                    page->row_count, page->end - page->start);
    size_t first = (size_t)page->row_count;
    page->row_count = shape.m;
    return packed_read(packed, size, (size_t)shape.m, first, &page->rows, error);
}

int64_t page_start_of(const bson_t *document) {
    return document_integer(document, KEY_START, -1);
}

int64_t page_end_of(const bson_t *document) {
    int64_t end = document_integer(document, KEY_END, 0);
    return end < 0 || end > INT64_MAX / 4 ? 0 : end;
}

bool page_is_newer(const bson_t *document) {
    size_t size;
    const uint8_t *packed = document_binary(document, KEY_PACKED, &size);
    return document_integer(document, KEY_FORMAT, 0) > PAGE_FORMAT ||
           (size > 0 && packed[0] > PACKED_VERSION);
}

static bool read_header(struct page *page, const bson_t *document, struct ring_shape shape,
                        struct error *error) {
    *page = (struct page){.pn = document_integer(document, KEY_PN, -1),
                          .start = page_start_of(document),
                          .end = document_integer(document, KEY_END, -1),
                          .expires_ms = document_integer(document, KEY_EXPIRES, INT64_MAX),
                          .rows = {page->rows.data, 0, page->rows.capacity},
                          .is_stub = bson_has_field(document, KEY_STUB)};
    int64_t format = document_integer(document, KEY_FORMAT, -1);
    if (format != PAGE_FORMAT)
        return FAIL(error, "its format is %" PRId64 ", and this version reads %d", format,
                    PAGE_FORMAT);
    if (page->start < 0 || page->end <= page->start || page->end > INT64_MAX / 2 ||
        page->end - page->start > shape.m || ring_index_of(shape, page->start) != 0 ||
        ring_page_of(shape, page->start) != page->pn ||
        document_integer(document, KEY_COUNT, -1) != page->end - page->start)
        return FAIL(error,
                    "start %" PRId64 ", end %" PRId64
                    " and count do not fit a ring with m = %" PRId64 " and n = %" PRId64,
                    page->start, page->end, shape.m, shape.n);
    return true;
}

static bool read_points(struct page *page, const bson_t *document, struct ring_shape shape,
                        struct error *error) {
    if (!read_rows(page, document, error) || !read_packed(page, document, shape, error))
        return false;
    int64_t most = ring_lap_of(shape, page->start) > 0 ? shape.m : page->end - page->start;
    if (page->row_count < page->end - page->start || page->row_count > most)
        return FAIL(error, "it holds %" PRId64 " points, but its count is %" PRId64,
                    page->row_count, page->end - page->start);
    return true;
}

bool page_read(struct page *page, const bson_t *document, struct ring_shape shape,
               struct error *error) {
    return (read_header(page, document, shape, error) &&
            (page->is_stub || read_points(page, document, shape, error))) ||
           FAIL_AT(error, "page %" PRId64, page->pn);
}

static bool read_packed_rest(struct page *slice, const bson_t *document, struct ring_shape shape,
                             struct error *error) {
    size_t size;
    const uint8_t *packed = document_binary(document, KEY_PACKED, &size);
    /* The packed points before this index have been overwritten. */
    slice->first_index = MAX_OF(slice->first_index, (slice->end - slice->start) % shape.m);
    slice->row_count = size > 0 ? shape.m - slice->first_index : 0;
    return size == 0 || packed_read(packed, size, (size_t)shape.m, (size_t)slice->first_index,
                                    &slice->rows, error);
}

bool page_read_slice(struct page *slice, const bson_t *document, struct ring_shape shape,
                     int64_t first_index, struct error *error) {
    bool ok = read_header(slice, document, shape, error);
    slice->first_index = first_index;
    return (ok && (bson_has_field(document, KEY_DATA)
                       ? read_rows(slice, document, error)
                       : read_packed_rest(slice, document, shape, error))) ||
           FAIL_AT(error, "page %" PRId64, slice->pn);
}

int64_t page_seq_at(const struct page *page, struct ring_shape shape, int64_t index) {
    int64_t seq = page->start + page->first_index + index;
    return seq < page->end ? seq : seq - shape.m * shape.n;
}

bool newest_page_from_page(struct newest_page *newest_page, const struct page *page,
                           const bson_t *document, struct ring_shape shape, struct error *error) {
    assert(page->rows.data || page->is_stub);
    newest_page->end = page->end;
    newest_page->latest_ms = document_integer(document, KEY_LATEST, 0);
    size_t size = 0;
    newest_page->newest_ms = document_integer(document, KEY_STUB, 0);
    newest_page->has_ended = false;
    for (int64_t seq = page->start; seq < page->end && !page->is_stub; seq++) {
        newest_page->newest_ms = row_time(page->rows.data + size);
        newest_page->has_ended = row_ends_all(page->rows.data + size);
        size += row_size(page->rows.data + size);
    }
    newest_page->rows.size = 0;
    if (ring_index_of(shape, newest_page->end) != 0 &&
        !buffer_append(&newest_page->rows, page->rows.data, size))
        return FAIL_MEMORY(error);
    bson_t marks;
    return (document_child(document, KEY_MARKS, &marks)
                ? marks_read(&newest_page->marks, &marks, error)
                : FAIL(error, "its marks cannot be read")) ||
           FAIL_AT(error, "page %" PRId64, page->pn);
}

bool newest_page_read(struct newest_page *newest_page, const bson_t *document,
                      struct ring_shape shape, struct error *error) {
    struct page page = {0};
    bool ok = page_read(&page, document, shape, error) &&
              newest_page_from_page(newest_page, &page, document, shape, error);
    buffer_free(&page.rows);
    return ok;
}

int64_t ring_end_after_expiry(const struct newest_page *newest_page, struct ring_shape shape,
                              int64_t reached) {
    if (shape.n > 0 || newest_page->end >= reached || reached > INT64_MAX / 4 ||
        ring_index_of(shape, newest_page->end) != 0)
        return newest_page->end;
    return (reached + shape.m - 1) / shape.m * shape.m;
}
