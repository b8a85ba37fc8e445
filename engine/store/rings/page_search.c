#include "engine/store/rings/page_search.h"

#include <stdlib.h>
#include <string.h>

#include "schema/pages/keys.h"
#include "schema/values/document.h"

enum { HEADERS_A_REPLY = 20000, USUAL_SUMMARY_SIZE = 4096 };
/* Larger replies do not fit into memory that malloc has at hand, and cost page faults. */
enum { PAGES_A_REPLY = 64 };

bool pages_find_newest(const struct page_reader *reader, mongo_visitor *visit, void *context,
                       struct error *error) {
    bson_t *options = BCON_NEW("sort", "{", KEY_START, BCON_INT32(-1), "}", "limit", BCON_INT64(1),
                               "singleBatch", BCON_BOOL(true));
    return page_reader_find(reader, bson_new(), options, 1, visit, context, error);
}

bool pages_find_between(const struct page_reader *reader, int64_t first, int64_t last,
                        int64_t count, mongo_visitor *visit, void *context, struct error *error) {
    bson_t *filter = BCON_NEW(KEY_START, "{", "$gte", BCON_INT64(MIN_OF(first, last)), "$lte",
                              BCON_INT64(MAX_OF(first, last)), "}");
    bson_t *options = BCON_NEW("sort", "{", KEY_START, BCON_INT32(last < first ? -1 : 1), "}",
                               "limit", BCON_INT64(count), "hint", INDEX_NEWEST);
    return page_reader_find(reader, filter, options, PAGES_A_FETCH_MAX, visit, context, error);
}

bool pages_find_all(struct mongo_link *link, const char *collection, const char *device,
                    mongo_visitor *visit, void *context, struct error *error) {
    return mongo_find(link, collection, BCON_NEW(KEY_DEVICE, BCON_UTF8(device)),
                      BCON_NEW("sort", "{", KEY_PN, BCON_INT32(1), "}"), visit, context, error);
}

bson_t *page_header_document(int64_t start, const bson_t *header) {
    bson_t *document = bson_copy(header);
    BCON_APPEND(document, KEY_START, BCON_INT64(start));
    return document;
}

struct page_header page_header_of(const bson_t *document) {
    return (struct page_header){page_start_of(document),
                                document_integer(document, KEY_TIME_MIN, 0),
                                document_integer(document, KEY_TIME_MAX, 0), document};
}

/* Where replies must be small, an unusually large summary is left out, and its page is read. */
static bson_t *page_header_options(const struct page_reader *reader) {
    static const char *const KEYS[] = {KEY_DEVICE, KEY_START, KEY_TIME_MIN, KEY_TIME_MAX, KEY_BOX};
    static const char *const SUMMARY_KEYS[] = {"$" KEY_SUMMARY, "$" KEY_OTHERS, "$" KEY_SAMENESS};
    bson_t *projection = BCON_NEW("_id", BCON_INT32(0));
    bson_t *is_large =
        BCON_NEW("$gt", "[", "{", "$bsonSize", "{", "numbers", "$" KEY_SUMMARY, "others",
                 "$" KEY_OTHERS, "}", "}", BCON_INT32(USUAL_SUMMARY_SIZE), "]");
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        BCON_APPEND(projection, KEYS[i], BCON_INT32(1));
    for (size_t i = 0; i < COUNT_OF(SUMMARY_KEYS); i++) {
        if (reader->size_max == 0)
            BCON_APPEND(projection, SUMMARY_KEYS[i] + 1, BCON_INT32(1));
        else
            BCON_APPEND(projection, SUMMARY_KEYS[i] + 1, "{", "$cond", "[", BCON_DOCUMENT(is_large),
                        "$$REMOVE", BCON_UTF8(SUMMARY_KEYS[i]), "]", "}");
    }
    int64_t batch =
        reader->size_max > 0 ? (int64_t)reader->size_max / USUAL_SUMMARY_SIZE : HEADERS_A_REPLY;
    bson_t *options = BCON_NEW("projection", BCON_DOCUMENT(projection), "hint", INDEX_TIMES,
                               "batchSize", BCON_INT64(batch));
    bson_destroy(is_large);
    bson_destroy(projection);
    return options;
}

static void append_times(bson_t *filter, int64_t from, int64_t to) {
    BCON_APPEND(filter, KEY_SUMMARY, "{", "$exists", BCON_BOOL(true), "}", KEY_TIME_MAX, "{",
                "$gte", BCON_DATE_TIME(from), "}", KEY_TIME_MIN, "{", "$lt", BCON_DATE_TIME(to),
                "}");
}

static int by_bounds(const void *left, const void *right) {
    const struct page_span *a = left;
    const struct page_span *b = right;
    return a->low != b->low ? ORDER_OF(a->low, b->low) : ORDER_OF(a->high, b->high);
}

/* For spans with the same bounds. */
static bson_t *filter_for(enum span_kind kind, const struct page_span *spans, size_t count) {
    bson_t devices = BSON_INITIALIZER;
    for (size_t i = 0; i < count; i++)
        BCON_APPEND(&devices, INDEX_KEY(i), BCON_UTF8(spans[i].device));
    bson_t *filter = BCON_NEW(KEY_DEVICE, "{", "$in", BCON_ARRAY(&devices), "}");
    bson_destroy(&devices);
    if (kind == SPAN_OF_STARTS || kind == SPAN_OF_MARKS)
        BCON_APPEND(filter, KEY_START, "{", "$gte", BCON_INT64(spans->low), "$lte",
                    BCON_INT64(spans->high), "}");
    else if (kind == SPAN_OF_CHANGES)
        BCON_APPEND(filter, KEY_START, "{", "$gte", BCON_INT64(spans->low), "}", KEY_END, "{",
                    "$gt", BCON_INT64(spans->high), "}");
    else if (kind == SPAN_OF_NEWER)
        BCON_APPEND(filter, KEY_START, "{", "$gt", BCON_INT64(spans->low), "}");
    else
        append_times(filter, spans->low, spans->high);
    return filter;
}

bool pages_find_spans(const struct page_reader *reader, enum span_kind kind,
                      struct page_span *spans, size_t count, mongo_visitor *visit, void *context,
                      struct error *error) {
    if (count == 0)
        return true;
    bson_t branches = BSON_INITIALIZER;
    /* MongoDB plans each branch by itself, so devices with the same bounds share one. */
    qsort(spans, count, sizeof *spans, by_bounds);
    for (size_t first = 0, past, index = 0; first < count; first = past) {
        for (past = first; past < count && by_bounds(&spans[past], &spans[first]) == 0;)
            past++;
        bson_t *branch = filter_for(kind, spans + first, past - first);
        BCON_APPEND(&branches, INDEX_KEY(index++), BCON_DOCUMENT(branch));
        bson_destroy(branch);
    }
    bson_t *filter = BCON_NEW("$or", BCON_ARRAY(&branches));
    bson_destroy(&branches);
    bson_t *options =
        kind == SPAN_OF_TIMES ? page_header_options(reader) : BCON_NEW("hint", INDEX_NEWEST);
    if (kind == SPAN_OF_NEWER || kind == SPAN_OF_MARKS)
        BCON_APPEND(options, "batchSize", BCON_INT64((int64_t)count + 1), "projection", "{",
                    KEY_DEVICE, BCON_INT32(1), KEY_END, BCON_INT32(1), KEY_MARKS, BCON_INT32(1),
                    "}");
    return kind <= SPAN_OF_CHANGES
               ? page_reader_find(reader, filter, options, PAGES_A_REPLY, visit, context, error)
               : mongo_find(reader->link, reader->location->collection, filter, options, visit,
                            context, error);
}

bool page_is_of(const bson_t *page, const char *device, const struct newest_page *newest_page) {
    const char *own = page_device_of(page);
    struct marks marks = {0};
    bson_t stored;
    bool is_same = own && strcmp(own, device) == 0 && page_end_of(page) == newest_page->end &&
                   document_child(page, KEY_MARKS, &stored) &&
                   marks_read(&marks, &stored, &(struct error){0}) &&
                   marks.count == newest_page->marks.count;
    for (size_t i = 0; is_same && i < marks.count; i++)
        is_same = marks_get(&newest_page->marks, marks.list[i].journal) == marks.list[i].position;
    marks_free(&marks);
    return is_same;
}

const char *page_device_of(const bson_t *document) {
    return document_text(document, KEY_DEVICE);
}

static bool take_header(void *context, const bson_t *document, struct error *error) {
    (void)error;
    const struct page_header_search *search = context;
    struct page_header header = page_header_of(document);
    return search->visit(search->context, &header);
}

bool pages_find_headers(const struct page_reader *reader, struct page_header_search *search,
                        struct error *error) {
    bson_t *filter = BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_START, "{", "$gt",
                              BCON_INT64(search->after), "$lt", BCON_INT64(search->before), "}");
    bson_t *options = page_header_options(reader);
    append_times(filter, search->from, search->to);
    BCON_APPEND(options, "sort", "{", search->newest_first ? KEY_TIME_MAX : KEY_TIME_MIN,
                BCON_INT32(search->newest_first ? -1 : 1), "}", "allowDiskUse", BCON_BOOL(true));
    return mongo_find(reader->link, reader->location->collection, filter, options, take_header,
                      search, error);
}

static bool any_matches(const struct page_reader *reader, bson_t *filter, bool *found,
                        struct error *error) {
    BCON_APPEND(filter, KEY_DEVICE, BCON_UTF8(reader->device));
    return mongo_exists(reader->link, reader->location->collection, filter, found, error);
}

bool pages_any_after(const struct page_reader *reader, int64_t start, bool *found,
                     struct error *error) {
    return any_matches(reader, BCON_NEW(KEY_START, "{", "$gt", BCON_INT64(start), "}"), found,
                       error);
}

bool pages_oldest_ends_before(const struct page_reader *reader, int64_t time, bool *does,
                              struct error *error) {
    bson_t *page;
    bool ok = mongo_find_one(reader->link, reader->location->collection,
                             BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device)),
                             BCON_NEW("sort", "{", KEY_START, BCON_INT32(1), "}", "projection", "{",
                                      KEY_TIME_MAX, BCON_INT32(1), "}"),
                             &page, error);
    *does = page && document_integer(page, KEY_TIME_MAX, INT64_MAX) < time;
    bson_destroy(page);
    return ok;
}

bool pages_any_packed(const struct page_reader *reader, bool *found, struct error *error) {
    return any_matches(reader, BCON_NEW(KEY_PACKED, "{", "$exists", BCON_BOOL(true), "}"), found,
                       error);
}

bool pages_is_newer(const struct page_reader *reader, int64_t pn, bool *found,
                    struct error *error) {
    return any_matches(
        reader,
        BCON_NEW(KEY_PN, BCON_INT64(pn), KEY_FORMAT, "{", "$gt", BCON_INT32(PAGE_FORMAT), "}"),
        found, error);
}
