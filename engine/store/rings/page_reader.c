#include "engine/store/rings/page_reader.h"

#include "schema/pages/keys.h"

enum { USUAL_PAGE_SIZE_MIN = 4096, PAGES_A_REPLY_MIN = 8 };

static void append_stubbing(bson_t *options, size_t page_size_max) {
    bson_t *is_large = BCON_NEW("$gt", "[", "{", "$bsonSize", "$$ROOT", "}",
                                BCON_INT64((int64_t)page_size_max), "]");
    bson_t *newest =
        BCON_NEW("$ifNull", "[", "{", "$arrayElemAt", "[", "$" KEY_DATA ".time", "{", "$subtract",
                 "[", "$" KEY_COUNT, BCON_INT32(1), "]", "}", "]", "}", "$" KEY_TIME_MAX, "]");
    bson_t *projection =
        BCON_NEW(KEY_DATA, "{", "$cond", "[", BCON_DOCUMENT(is_large), "$$REMOVE", "$" KEY_DATA,
                 "]", "}", KEY_PACKED, "{", "$cond", "[", BCON_DOCUMENT(is_large), "$$REMOVE",
                 "$" KEY_PACKED, "]", "}", KEY_STUB, "{", "$cond", "[", BCON_DOCUMENT(is_large),
                 BCON_DOCUMENT(newest), "$$REMOVE", "]", "}");
    static const char *const KEPT[] = {KEY_DEVICE,  KEY_FORMAT,  KEY_PN,     KEY_START,
                                       KEY_END,     KEY_COUNT,   KEY_LATEST, KEY_MARKS,
                                       KEY_EXPIRES, KEY_TIME_MAX};
    for (size_t i = 0; i < COUNT_OF(KEPT); i++)
        BCON_APPEND(projection, KEPT[i], BCON_INT32(1));
    BCON_APPEND(options, "projection", BCON_DOCUMENT(projection));
    bson_destroy(projection);
    bson_destroy(newest);
    bson_destroy(is_large);
}

bool page_reader_find(const struct page_reader *reader, bson_t *filter, bson_t *options,
                      int64_t most, mongo_visitor *visit, void *context, struct error *error) {
    if (reader->size_max > 0) {
        size_t usual =
            MAX_OF((size_t)reader->location->shape.m * USUAL_POINT_SIZE, USUAL_PAGE_SIZE_MIN);
        most = MIN_OF(most, (int64_t)MAX_OF(reader->size_max / usual, PAGES_A_REPLY_MIN));
        append_stubbing(options, reader->size_max / (size_t)most);
    }
    if (reader->device)
        BCON_APPEND(filter, KEY_DEVICE, BCON_UTF8(reader->device));
    BCON_APPEND(options, "batchSize", BCON_INT64(most));
    return mongo_find(reader->link, reader->location->collection, filter, options, visit, context,
                      error);
}

struct slicing {
    const struct page_reader *reader;
    int64_t pn;
    int64_t next; /* index */
    struct page slice;
    bool is_damaged;
};

static bool take_slice(void *context, const bson_t *document, struct error *error) {
    struct slicing *slicing = context;
    bool ok = page_read_slice(&slicing->slice, document, slicing->reader->location->shape,
                              slicing->next, error);
    slicing->is_damaged = !ok && error->code != ERROR_MEMORY;
    return ok;
}

/* Takes `projection` over. */
static bool read_slice(struct slicing *slicing, bson_t *projection, struct error *error) {
    const struct page_reader *reader = slicing->reader;
    BCON_APPEND(projection, KEY_SUMMARY, BCON_INT32(0), KEY_OTHERS, BCON_INT32(0));
    bson_t *options = BCON_NEW("projection", BCON_DOCUMENT(projection), "limit", BCON_INT64(1),
                               "singleBatch", BCON_BOOL(true));
    bson_destroy(projection);
    slicing->slice.row_count = 0;
    return mongo_find(
        reader->link, reader->location->collection,
        BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_PN, BCON_INT64(slicing->pn)), options,
        take_slice, slicing, error);
}

enum slices_outcome page_reader_visit(const struct page_reader *reader, const struct page *page,
                                      int64_t first, int64_t past, slice_visitor *visit,
                                      void *context, struct error *error) {
    if (!page->is_stub)
        return visit(context, page, error) ? SLICES_VISITED : SLICES_STOPPED;
    int64_t step =
        (int64_t)MAX_OF(1, reader->size_max / ring_point_size_max(reader->location->shape));
    struct slicing slicing = {reader, page->pn, first};
    bool ok = true;
    for (bool has_data = true; ok && has_data && slicing.next < past;
         slicing.next += slicing.slice.row_count) {
        ok = read_slice(&slicing,
                        BCON_NEW(KEY_PACKED, BCON_INT32(0), KEY_DATA, "{", "$slice", "[",
                                 BCON_INT32((int32_t)slicing.next),
                                 BCON_INT32((int32_t)MIN_OF(step, past - slicing.next)), "]", "}"),
                        error);
        has_data = slicing.slice.row_count > 0;
        ok = ok && (has_data || read_slice(&slicing, BCON_NEW(KEY_DATA, BCON_INT32(0)), error)) &&
             visit(context, &slicing.slice, error);
    }
    buffer_free(&slicing.slice.rows);
    if (slicing.is_damaged)
        return SLICES_DAMAGED;
    return ok ? SLICES_VISITED : SLICES_STOPPED;
}
