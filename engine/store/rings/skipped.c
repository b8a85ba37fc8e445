#include "engine/store/rings/skipped.h"

#include "schema/pages/keys.h"
#include "schema/values/document.h"
#include "schema/values/row.h"

struct gathering {
    int64_t from;
    struct picks *picks;
};

static bson_t *filter_for(const struct page_reader *reader, const char *relation, int64_t seq) {
    return BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_START, "{", relation,
                    BCON_INT64(seq), "}", KEY_SKIPPED, "{", "$exists", BCON_BOOL(true), "}");
}

static bool take_rows(void *context, const bson_t *page, struct error *error) {
    const struct gathering *gathering = context;
    bson_t rows;
    bson_t row;
    bson_iter_t iter;
    if (!document_child(page, KEY_SKIPPED, &rows) || !bson_iter_init(&iter, &rows))
        return true;
    for (int64_t seq = document_integer(page, KEY_START, 0) - bson_count_keys(&rows);
         bson_iter_next(&iter); seq++) {
        if (!document_at(&iter, &row) || !row_is_valid(bson_get_data(&row), row.len))
            return FAIL_AS(error, ERROR_DAMAGED, "a page's \"" KEY_SKIPPED "\" holds no point");
        if (seq >= gathering->from &&
            !picks_add(gathering->picks, (struct pick){row_time(bson_get_data(&row)), seq},
                       bson_get_data(&row)))
            return FAIL_MEMORY(error);
    }
    return true;
}

bool skipped_read(const struct page_reader *reader, int64_t from, struct picks *picks,
                  struct error *error) {
    struct ring_shape shape = reader->location->shape;
    return shape.n == 0 || shape.n > SKIPPING_PAGES_MAX ||
           mongo_find(reader->link, reader->location->collection, filter_for(reader, "$gt", from),
                      BCON_NEW("sort", "{", KEY_START, BCON_INT32(1), "}", "projection", "{",
                               KEY_START, BCON_INT32(1), KEY_SKIPPED, BCON_INT32(1), "}"),
                      take_rows, &(struct gathering){from, picks}, error);
}

bool skipped_delete(const struct page_reader *reader, int64_t before, struct error *error) {
    return mongo_update_all(reader->link, reader->location->collection,
                            filter_for(reader, "$lte", before),
                            BCON_NEW("$unset", "{", KEY_SKIPPED, BCON_INT32(1), "}"), error);
}
