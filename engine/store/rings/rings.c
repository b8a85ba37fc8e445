#include "engine/store/rings/rings.h"

#include "engine/store/rings/page_search.h"
#include "schema/pages/keys.h"
#include "schema/values/row.h"

struct head_search {
    struct ring_shape shape;
    struct newest_page *newest_page;
    enum ring_reading reading;
};

static bool take_head(void *context, const bson_t *document, struct error *error) {
    struct head_search *search = context;
    if (newest_page_read(search->newest_page, document, search->shape, error))
        return true;
    if (error->code != ERROR_MEMORY)
        search->reading = page_is_newer(document) ? RING_NEWER : RING_DAMAGED;
    return false;
}

enum ring_reading ring_load_newest(const struct page_reader *reader,
                                   struct newest_page *newest_page, struct error *error) {
    struct newest_page found = {0};
    struct head_search search = {reader->location->shape, &found, RING_UNREACHABLE};
    if (!pages_find_newest(reader, take_head, &search, error)) {
        newest_page_free(&found);
        return search.reading;
    }
    newest_page_free(newest_page);
    *newest_page = found;
    return RING_READ;
}

/* A new primary's majority view can lag. Such pages are not gone, and a write will meet them. */
bool ring_has_reached(const struct page_reader *reader, int64_t end, bool *has,
                      struct error *error) {
    int64_t start = end - 1 - ring_index_of(reader->location->shape, end - 1);
    bson_t *found;
    bool ok =
        mongo_find_one(reader->link, reader->location->collection,
                       BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_START, "{", "$gte",
                                BCON_INT64(start), "}", KEY_END, "{", "$gte", BCON_INT64(end), "}"),
                       BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "readConcern", "{",
                                "level", "local", "}"),
                       &found, error);
    *has = found != NULL;
    bson_destroy(found);
    return ok;
}

bool ring_pass_expired(const struct page_reader *reader, int64_t reached,
                       struct newest_page *newest_page, struct error *error) {
    const struct ring_location *location = reader->location;
    int64_t end =
        ring_end_after_expiry(newest_page, location->shape, MAX_OF(reached, location->end_seen));
    bool found = false;
    if (end != newest_page->end && !ring_has_reached(reader, newest_page->end + 1, &found, error))
        return false;
    if (!found)
        newest_page->end = end;
    return true;
}

struct recent_search {
    const struct page_reader *reader;
    int64_t end;
    const struct suspects *suspects;
    struct repeats *seen;
    struct page page;
};

static bool take_recent_rows(void *context, const struct page *slice, struct error *error) {
    struct recent_search *search = context;
    const uint8_t *row = slice->rows.data;
    for (int64_t index = 0; index < slice->row_count; index++, row += row_size(row)) {
        /* What was written after `end` may be the very points that are being checked. */
        int64_t seq = page_seq_at(slice, search->reader->location->shape, index);
        if (seq < search->end && row_time(row) >= search->suspects->time_min &&
            row_time(row) <= search->suspects->time_max && !repeats_add(search->seen, seq, row))
            return FAIL_MEMORY(error);
    }
    return true;
}

static bool take_recent(void *context, const bson_t *document, struct error *error) {
    struct recent_search *search = context;
    struct ring_shape shape = search->reader->location->shape;
    /* A damaged older page may let a repeat through, but must not stop the device. */
    if (!page_read(&search->page, document, shape, error))
        return error->code != ERROR_MEMORY;
    return page_reader_visit(search->reader, &search->page, 0, shape.m, take_recent_rows, search,
                             error) != SLICES_STOPPED;
}

bool ring_load_recent(const struct page_reader *reader, int64_t end,
                      const struct suspects *suspects, struct repeats *seen, struct error *error) {
    struct recent_search search = {reader, end, suspects, seen, {0}};
    int64_t window = reader->location->source == source_hash_of_text(SERIES_SOURCE)
                         ? SERIES_REPEAT_WINDOW
                         : REPEAT_WINDOW;
    bson_t *filter =
        BCON_NEW(KEY_START, "{", "$gt", BCON_INT64(end - window - reader->location->shape.m), "}",
                 KEY_TIME_MAX, "{", "$gte", BCON_DATE_TIME(suspects->time_min), "}", KEY_TIME_MIN,
                 "{", "$lte", BCON_DATE_TIME(suspects->time_max), "}");
    bool ok = page_reader_find(reader, filter, BCON_NEW("hint", INDEX_NEWEST), REPEAT_WINDOW,
                               take_recent, &search, error);
    buffer_free(&search.page.rows);
    return ok;
}

static bool add_to_summary(void *summary, const struct page *slice, struct error *error) {
    (void)error;
    summary_add(summary, slice->rows.data, slice->rows.size);
    return true;
}

enum ring_reading ring_summarise_newest(const struct page_reader *reader, int64_t end,
                                        struct summary *summary, struct error *error) {
    struct ring_shape shape = reader->location->shape;
    struct page stub = {.pn = ring_page_of(shape, end), .is_stub = true};
    int64_t count = ring_index_of(shape, end);
    enum slices_outcome outcome =
        page_reader_visit(reader, &stub, 0, count, add_to_summary, summary, error);
    if (outcome != SLICES_VISITED)
        return outcome == SLICES_DAMAGED ? RING_DAMAGED : RING_UNREACHABLE;
    if (summary->count >= count)
        return RING_READ;
    error_set(error, "its newest page has fewer points than it says");
    return RING_DAMAGED;
}

struct unpacking {
    struct ring_shape shape;
    struct page page;
    bool is_read;
};

static bool take_packed(void *context, const bson_t *document, struct error *error) {
    struct unpacking *unpacking = context;
    unpacking->is_read = page_read(&unpacking->page, document, unpacking->shape, error);
    return unpacking->is_read || error->code != ERROR_MEMORY;
}

bool ring_unpack_page(const struct page_reader *reader, int64_t pn, bool *was_packed,
                      struct error *error) {
    const char *collection = reader->location->collection;
    struct unpacking unpacking = {reader->location->shape};
    bson_t *statement = bson_new();
    bool ok = mongo_find(reader->link, collection,
                         BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_PN, BCON_INT64(pn),
                                  KEY_PACKED, "{", "$exists", BCON_BOOL(true), "}"),
                         NULL, take_packed, &unpacking, error);
    bool is_built =
        ok && unpacking.is_read && page_build_unpacking(reader->device, &unpacking.page, statement);
    buffer_free(&unpacking.page.rows);
    struct mongo_statement write = {statement, .outcome = MONGO_REFUSED};
    ok = ok && (!is_built || mongo_write(reader->link, MONGO_UPDATE, collection, &write, 1, error));
    bson_destroy(statement);
    *was_packed = write.outcome != MONGO_REFUSED;
    return ok;
}
