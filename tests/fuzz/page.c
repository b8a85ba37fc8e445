/* A page document, as MongoDB could return it. */
#include "schema/pages/audit.h"
#include "schema/pages/column_page.h"
#include "schema/values/row.h"
#include "tests/fuzz/fuzz.h"

static void try_columns(const struct page *page) {
    struct column_page columns;
    uint8_t room[PLAIN_ROW_SIZE_MAX];
    const uint8_t *row = page->rows.data;
    INVARIANT(column_page_build(&columns, row, (size_t)page->row_count, true));
    for (size_t i = 0; i < columns.count; i++, row += row_size(row))
        INVARIANT(memcmp(column_page_row(&columns, i, room), row, row_size(row)) == 0);
    column_page_free(&columns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const struct ring_shape SHAPES[] = {{3, 3}, {200, 0}};
    bson_t document;
    if (!bson_init_static(&document, data, size))
        return 0;
    for (size_t i = 0; i < COUNT_OF(SHAPES); i++) {
        struct page page = {0};
        struct newest_page newest_page = {0};
        struct error error;
        bool sound = page_audit(&page, &document, SHAPES[i], &error);
        bool has_newest = newest_page_read(&newest_page, &document, SHAPES[i], &error);
        INVARIANT(!sound || (has_newest && newest_page.end == page.end &&
                             page_seq_at(&page, SHAPES[i], page.row_count - 1) >= 0));
        if (has_newest && page_read(&page, &document, SHAPES[i], &error) && !page.is_stub)
            try_columns(&page);
        buffer_free(&page.rows);
        newest_page_free(&newest_page);
    }
    return 0;
}
