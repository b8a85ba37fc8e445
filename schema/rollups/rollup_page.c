#include "schema/rollups/rollup_page.h"

#include "base/clock.h"
#include "schema/rollups/keys.h"
#include "schema/time/period.h"
#include "schema/values/document.h"

#include <stdlib.h>

/* Past this, a page takes no more aggregates. */
enum { PAGE_SIZE_MAX = 4 * 1024 * 1024 };

static size_t size_of(const struct page_field *field) {
    return field->hh.keylen + field->column.bits.size + field->column.texts.size;
}

static void free_field(struct page_field *field) {
    tier_aggregate_column_free(&field->column);
    free(field);
}

/* Takes the column over. */
static bool add_field(struct rollup_page *page, const char *name,
                      struct tier_aggregate_column *column) {
    size_t length = strlen(name);
    struct page_field *field = calloc(1, sizeof *field + length + 1);
    if (!field) {
        tier_aggregate_column_free(column);
        return false;
    }
    field->column = *column;
    memcpy(field->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, page->fields, field->name, length, field);
    if (!HASH_WAS_ADDED(field)) {
        free_field(field);
        return false;
    }
    page->size += size_of(field);
    return true;
}

static bool copy_binary(const bson_t *document, const char *key, struct buffer *copy) {
    size_t size;
    const uint8_t *bytes = document_binary(document, key, &size);
    return size == 0 || buffer_append(copy, bytes, size);
}

static bool read_field(struct rollup_page *page, const bson_iter_t *item, struct error *error) {
    bson_t entry;
    const char *name = document_at(item, &entry) ? document_text(&entry, "name") : NULL;
    if (!name)
        return FAIL_AS(error, ERROR_DAMAGED, "a field has no name");
    struct tier_aggregate_column column = {0};
    if (copy_binary(&entry, "rolls", &column.bits) && copy_binary(&entry, "texts", &column.texts))
        return add_field(page, name, &column) || FAIL_MEMORY(error);
    tier_aggregate_column_free(&column);
    return FAIL_MEMORY(error);
}

bool rollup_page_read(struct rollup_page *page, const bson_t *document, struct error *error) {
    struct page_grid grid = {document_integer(document, ROLLUP_START, INT64_MAX),
                             document_integer(document, ROLLUP_EVERY, 0)};
    int64_t format = document_integer(document, "format", 0);
    bson_t fields;
    bson_iter_t item;
    *page = (struct rollup_page){grid, document_integer(document, ROLLUP_REVISION, 0),
                                 document_integer(document, ROLLUP_THROUGH, 0),
                                 bson_has_field(document, "cut")};
    if (format > ROLLUP_FORMAT)
        return FAIL_AS(error, ERROR_NEWER, "a newer ringstore has written its rollups");
    if (format < 1 || grid.every <= 0 || grid.every > DAY_MS || grid.start <= -UNBOUNDED ||
        grid.start >= UNBOUNDED || grid.start % (grid.every * PAGE_BUCKETS) != 0 ||
        page->revision <= 0 || page->revision >= UNBOUNDED ||
        !document_child(document, "fields", &fields) || !bson_iter_init(&item, &fields))
        return FAIL_AS(error, ERROR_DAMAGED, "a rollup page cannot be read");
    while (bson_iter_next(&item))
        if (!read_field(page, &item, error))
            return false;
    return true;
}

static bool append_binary(bson_t *entry, const char *key, const struct buffer *bytes) {
    return bytes->size == 0 ||
           BSON_APPEND_BINARY(entry, key, BSON_SUBTYPE_BINARY, bytes->data, (uint32_t)bytes->size);
}

bool rollup_page_append(const struct rollup_page *page, bson_t *document) {
    BCON_APPEND(document, ROLLUP_EVERY, BCON_INT64(page->grid.every), ROLLUP_START,
                BCON_DATE_TIME(page->grid.start), "format", BCON_INT32(ROLLUP_FORMAT),
                ROLLUP_REVISION, BCON_INT64(page->revision), ROLLUP_THROUGH,
                BCON_INT64(page->through));
    if (page->is_cut)
        BCON_APPEND(document, "cut", BCON_BOOL(true));
    bson_t fields;
    if (!BSON_APPEND_ARRAY_UNSAFE_BEGIN(document, "fields", &fields))
        return false;
    bool ok = true;
    size_t index = 0;
    for (const struct page_field *field = page->fields; ok && field; field = field->hh.next) {
        bson_t entry;
        if (field->column.bits.size == 0 ||
            !(ok = bson_append_document_begin(&fields, INDEX_KEY(index++), -1, &entry)))
            continue;
        ok = BSON_APPEND_UTF8(&entry, "name", field->name) &&
             append_binary(&entry, "rolls", &field->column.bits) &&
             append_binary(&entry, "texts", &field->column.texts);
        ok = bson_append_document_end(&fields, &entry) && ok;
    }
    return bson_append_array_end(document, &fields) && ok;
}

void rollup_page_free(struct rollup_page *page) {
    HASH_DESTROY(page->fields, free_field);
    page->size = 0;
}

bool rollup_page_get(const struct rollup_page *page, const char *name, bool in_full,
                     struct tier_aggregates *aggregates, struct error *error) {
    const struct page_field *field;
    HASH_FIND_STR(page->fields, name, field);
    aggregates->count = 0;
    return !field ||
           tier_aggregate_column_read(&field->column, page->grid, in_full, aggregates, error);
}

bool rollup_page_set(struct rollup_page *page, const char *name,
                     const struct tier_aggregates *aggregates, struct error *error) {
    struct page_field *field;
    struct tier_aggregate_column column = {0};
    HASH_FIND_STR(page->fields, name, field);
    if (aggregates->count > 0 && !tier_aggregate_column_write(&column, page->grid, aggregates)) {
        tier_aggregate_column_free(&column);
        return FAIL_MEMORY(error);
    }
    size_t size = strlen(name) + column.bits.size + column.texts.size;
    size_t before = field ? size_of(field) : 0;
    if ((size > before && page->size + size - before > PAGE_SIZE_MAX) ||
        (!field && HASH_COUNT(page->fields) >= ROLLUP_FIELDS_MAX)) {
        tier_aggregate_column_free(&column);
        page->is_cut = true;
        return true;
    }
    if (!field)
        return add_field(page, name, &column) || FAIL_MEMORY(error);
    tier_aggregate_column_free(&field->column);
    field->column = column;
    page->size = page->size + size - before;
    return true;
}
