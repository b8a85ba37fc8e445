#include "schema/pages/page_write.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/packed/packed.h"
#include "schema/pages/keys.h"
#include "schema/values/document.h"
#include "schema/values/row.h"

#include <assert.h>
#include <inttypes.h>

/* MongoDB walks the array for each item that $set names. Past this many steps, it is spliced. */
enum { ARRAY_STEPS_MAX = 250000 };

static int64_t first_seq(const struct page_write *write) {
    return write->newest_page->end - write->count;
}

static bool fills_page(const struct page_write *write) {
    return ring_index_of(write->shape, write->newest_page->end) == 0;
}

/* Appends the rows from `offset` on under the keys <prefix><index>. */
static bool append_rows(const struct buffer *rows, size_t offset, const char *prefix, int64_t index,
                        bson_t *parent) {
    for (size_t at = offset; at < rows->size; at += row_size(rows->data + at), index++) {
        char path[32];
        if (prefix)
            text_format(path, sizeof path, "%s%" PRId64, prefix, index);
        bson_t row;
        if (!bson_init_static(&row, rows->data + at, row_size(rows->data + at)) ||
            !bson_append_document(parent, prefix ? path : INDEX_KEY(index), -1, &row))
            return false;
    }
    return true;
}

static bool append_array(const struct buffer *rows, size_t offset, const char *key,
                         bson_t *parent) {
    bson_t array;
    if (!BSON_APPEND_ARRAY_UNSAFE_BEGIN(parent, key, &array))
        return false;
    bool ok = append_rows(rows, offset, NULL, 0, &array);
    return bson_append_array_end(parent, &array) && ok;
}

static bool append_progress(const struct page_write *write, bson_t *parent) {
    int64_t start = first_seq(write) - ring_index_of(write->shape, first_seq(write));
    /* Setting an indexed value, even to what it is, makes MongoDB revisit the index. */
    if (start == first_seq(write))
        BCON_APPEND(parent, KEY_FORMAT, BCON_INT32(PAGE_FORMAT), KEY_START, BCON_INT64(start));
    BCON_APPEND(parent, KEY_END, BCON_INT64(write->newest_page->end), KEY_COUNT,
                BCON_INT32((int32_t)(write->newest_page->end - start)), KEY_LATEST,
                BCON_DATE_TIME(write->newest_page->latest_ms));
    return marks_append(&write->newest_page->marks, parent, KEY_MARKS);
}

static void append_time_max(const struct page_write *write, int64_t time_max, bson_t *parent) {
    BCON_APPEND(parent, KEY_TIME_MAX, BCON_DATE_TIME(time_max));
    /* A time from a clock that was not set says nothing about the age of the points. */
    if (write->retention_ms > 0 && write->shape.n == 0 && time_max >= CLOCK_SET_MS)
        BCON_APPEND(parent, KEY_EXPIRES, BCON_DATE_TIME(time_max + write->retention_ms));
}

static bool append_packed(const struct page_write *write, bson_t *document) {
    struct buffer packed = {0};
    bool ok = packed_write(&write->newest_page->rows, (size_t)write->shape.m, &packed) &&
              BSON_APPEND_BINARY(document, KEY_PACKED, BSON_SUBTYPE_BINARY, packed.data,
                                 (uint32_t)packed.size);
    buffer_free(&packed);
    return ok;
}

/* The exact times of a page that holds nothing but its own lap. */
static void append_times(const struct page_write *write, struct summary *summary, bson_t *parent) {
    summary_add(summary, write->newest_page->rows.data, write->newest_page->rows.size);
    BCON_APPEND(parent, KEY_TIME_MIN, BCON_DATE_TIME(summary->time_min));
    append_time_max(write, summary->time_max, parent);
}

/* Every page that becomes full is sealed here, and does not change until the next lap. It gets its
 * summary and, if `packs` is true and stays so, its points in packed form. */
static bool seal(const struct page_write *write, bool *packs, bson_t *parent) {
    struct summary own = {0};
    struct summary *summary = write->earlier ? write->earlier : &own;
    bson_t *header = write->header ? write->header : parent;
    append_times(write, summary, header);
    bool ok = summary_append(header, write->newest_page->end - write->shape.m, summary) &&
              (header == parent || bson_concat(parent, header));
    summary_free(&own);
    *packs = *packs && ok && append_packed(write, parent);
    return ok;
}

static void append_address(const struct page_write *write, bson_t *parent) {
    BCON_APPEND(parent, KEY_DEVICE, BCON_UTF8(write->device), KEY_PN,
                BCON_INT64(ring_page_of(write->shape, first_seq(write))));
}

bool page_build_insert(const struct page_write *write, bson_t *document) {
    assert(ring_index_of(write->shape, first_seq(write)) == 0 && write->offset == 0);
    append_address(write, document);
    bool is_packed = write->packs && fills_page(write);
    if (!append_progress(write, document) ||
        (fills_page(write) && !seal(write, &is_packed, document)))
        return false;
    if (!fills_page(write))
        append_times(write, &(struct summary){.is_given_up = true}, document);
    return append_array(&write->newest_page->rows, is_packed ? write->newest_page->rows.size : 0,
                        KEY_DATA, document) &&
           (!write->skipped_rows || append_array(write->skipped_rows, 0, KEY_SKIPPED, document));
}

/* All that an update does beside adding the rows, by operator. */
struct changes {
    bson_t set;
    bson_t least;
    bson_t greatest;
    bson_t unset;
};

static bool gather_changes(const struct page_write *write, struct changes *changes) {
    if (!append_progress(write, &changes->set))
        return false;
    if (fills_page(write)) {
        BCON_APPEND(&changes->unset, KEY_PACKED, BCON_INT32(1));
        return seal(write, &(bool){false}, &changes->set);
    }
    /* The bounds only widen, because points of the previous lap may still be in the page. */
    const struct buffer *rows = &write->newest_page->rows;
    struct summary added = {.is_given_up = true};
    summary_add(&added, rows->data + write->offset, rows->size - write->offset);
    BCON_APPEND(&changes->least, KEY_TIME_MIN, BCON_DATE_TIME(added.time_min));
    append_time_max(write, added.time_max, &changes->greatest);
    if (ring_index_of(write->shape, first_seq(write)) == 0)
        BCON_APPEND(&changes->unset, KEY_SUMMARY, BCON_INT32(1), KEY_OTHERS, BCON_INT32(1),
                    KEY_SAMENESS, BCON_INT32(1), KEY_BOX, BCON_INT32(1));
    return true;
}

static bool append_unless_empty(bson_t *parent, const char *key, const bson_t *child) {
    return bson_empty(child) || BSON_APPEND_DOCUMENT(parent, key, child);
}

static bool append_operators(const struct page_write *write, const struct changes *changes,
                             bson_t *statement) {
    bson_t update;
    bson_t set;
    if (!BSON_APPEND_DOCUMENT_BEGIN(statement, "u", &update) ||
        !BSON_APPEND_DOCUMENT_BEGIN(&update, "$set", &set))
        return false;
    bool ok = bson_concat(&set, &changes->set) &&
              append_rows(&write->newest_page->rows, write->offset, KEY_DATA ".",
                          ring_index_of(write->shape, first_seq(write)), &set);
    ok = bson_append_document_end(&update, &set) && ok &&
         append_unless_empty(&update, "$min", &changes->least) &&
         append_unless_empty(&update, "$max", &changes->greatest) &&
         append_unless_empty(&update, "$unset", &changes->unset);
    return bson_append_document_end(statement, &update) && ok;
}

static void append_bounds(bson_t *stage, const char *how, const bson_t *bounds) {
    bson_iter_t iter;
    for (bool more = bson_iter_init(&iter, bounds); more && bson_iter_next(&iter);) {
        char path[32];
        text_format(path, sizeof path, "$%s", bson_iter_key(&iter));
        BCON_APPEND(stage, bson_iter_key(&iter), "{", how, "[", BCON_UTF8(path), BCON_ITER(&iter),
                    "]", "}");
    }
}

/* The same changes as a pipeline, which splices the rows into `data` in one pass. */
static bool append_pipeline(const struct page_write *write, const struct changes *changes,
                            bson_t *statement) {
    bson_t stage = BSON_INITIALIZER;
    bson_t literal = BSON_INITIALIZER;
    bson_iter_t iter;
    int64_t index = ring_index_of(write->shape, first_seq(write));
    bool ok = append_array(&write->newest_page->rows, write->offset, "$literal", &literal);
    BCON_APPEND(&stage, KEY_DATA, "{", "$concatArrays", "[", "{", "$slice", "[", "$" KEY_DATA,
                BCON_INT64(index), "]", "}", BCON_DOCUMENT(&literal), "{", "$slice", "[",
                "$" KEY_DATA, BCON_INT64(index + write->count), BCON_INT64(write->shape.m), "]",
                "}", "]", "}");
    bson_destroy(&literal);
    for (bool more = bson_iter_init(&iter, &changes->set); more && bson_iter_next(&iter);)
        BCON_APPEND(&stage, bson_iter_key(&iter), "{", "$literal", BCON_ITER(&iter), "}");
    for (bool more = bson_iter_init(&iter, &changes->unset); more && bson_iter_next(&iter);)
        BCON_APPEND(&stage, bson_iter_key(&iter), "$$REMOVE");
    append_bounds(&stage, "$min", &changes->least);
    append_bounds(&stage, "$max", &changes->greatest);
    BCON_APPEND(statement, "u", "[", "{", "$set", BCON_DOCUMENT(&stage), "}", "]");
    bson_destroy(&stage);
    return ok;
}

static bool append_changes(const struct page_write *write, bson_t *statement) {
    struct changes changes;
    bson_init(&changes.set);
    bson_init(&changes.least);
    bson_init(&changes.greatest);
    bson_init(&changes.unset);
    bool splices = write->count > 1 && write->count * write->shape.m > ARRAY_STEPS_MAX;
    bool ok = gather_changes(write, &changes) &&
              (splices ? append_pipeline : append_operators)(write, &changes, statement);
    bson_destroy(&changes.set);
    bson_destroy(&changes.least);
    bson_destroy(&changes.greatest);
    bson_destroy(&changes.unset);
    return ok;
}

static bool append_replacement(const struct page_write *write, bson_t *statement) {
    struct page_write whole = *write;
    whole.count = write->shape.m;
    whole.offset = 0;
    bson_t page;
    if (!BSON_APPEND_DOCUMENT_BEGIN(statement, "u", &page))
        return false;
    bool ok = page_build_insert(&whole, &page);
    return bson_append_document_end(statement, &page) && ok;
}

bool page_build_update(const struct page_write *write, bson_t *statement) {
    bson_t filter;
    if (!BSON_APPEND_DOCUMENT_BEGIN(statement, "q", &filter))
        return false;
    append_address(write, &filter);
    if (ring_index_of(write->shape, first_seq(write)) == 0)
        BCON_APPEND(&filter, KEY_END, "{", "$lte", BCON_INT64(first_seq(write) - write->skipped),
                    "}", KEY_FORMAT, "{", "$lte", BCON_INT32(PAGE_FORMAT), "}");
    else
        BCON_APPEND(&filter, KEY_END, BCON_INT64(first_seq(write)));
    bool replaces =
        write->count == write->shape.m || (write->packs && fills_page(write) && !write->earlier);
    return bson_append_document_end(statement, &filter) &&
           (replaces ? append_replacement : append_changes)(write, statement);
}

bool page_build_unpacking(const char *device, const struct page *page, bson_t *statement) {
    bson_t update;
    bson_t set;
    BCON_APPEND(statement, "q", "{", KEY_DEVICE, BCON_UTF8(device), KEY_PN, BCON_INT64(page->pn),
                KEY_END, BCON_INT64(page->end), "}");
    if (!BSON_APPEND_DOCUMENT_BEGIN(statement, "u", &update))
        return false;
    BCON_APPEND(&update, "$unset", "{", KEY_PACKED, BCON_INT32(1), "}");
    bool ok = BSON_APPEND_DOCUMENT_BEGIN(&update, "$set", &set) &&
              append_array(&page->rows, 0, KEY_DATA, &set) &&
              bson_append_document_end(&update, &set);
    return ok && bson_append_document_end(statement, &update);
}
