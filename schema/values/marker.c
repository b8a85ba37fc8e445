#include "schema/values/marker.h"

#include "schema/values/selection.h"

static const char *const ENDED_KEY = &ENDED_ELEMENT[1];
static const char *const MERGED_KEY = &MERGED_ELEMENT[1];

bool row_is_merged(const uint8_t *row) {
    size_t size = row_size(row);
    bson_iter_t mark;
    /* The end of a text could look the same. */
    return size > ROW_FIRST_FIELD_OFFSET + sizeof MERGED_ELEMENT &&
           memcmp(row + size - 1 - sizeof MERGED_ELEMENT, MERGED_ELEMENT, sizeof MERGED_ELEMENT) ==
               0 &&
           bson_iter_init_from_data(&mark, row, size) && bson_iter_find(&mark, MERGED_KEY);
}

bool marker_open_names(const uint8_t *marker, bson_iter_t *name) {
    bson_iter_t list;
    return row_is_marker(marker) && bson_iter_init_from_data(&list, marker, row_size(marker)) &&
           bson_iter_find(&list, "fields") && BSON_ITER_HOLDS_ARRAY(&list) &&
           bson_iter_recurse(&list, name);
}

bool marker_ends(const uint8_t *row, const char *field) {
    bson_iter_t name;
    for (bool more = marker_open_names(row, &name); more && bson_iter_next(&name);)
        if (BSON_ITER_HOLDS_UTF8(&name) && name_selects(bson_iter_utf8(&name, NULL), field))
            return true;
    return row_ends_all(row);
}

struct marker marker_for_all(int64_t time) {
    struct marker marker = {0};
    store_u32(marker.row, MARKER_SIZE);
    memcpy(marker.row + sizeof(uint32_t), "\x09time", sizeof "\x09time");
    store_u64(marker.row + ROW_TIME_OFFSET, (uint64_t)time);
    memcpy(marker.row + ROW_FIRST_FIELD_OFFSET, ENDED_ELEMENT, sizeof ENDED_ELEMENT);
    return marker;
}

bool marker_write_names(bson_t *row, int64_t time, const bson_t *names) {
    return BSON_APPEND_DATE_TIME(row, "time", time) && BSON_APPEND_NULL(row, ENDED_KEY) &&
           BSON_APPEND_ARRAY(row, "fields", names);
}

bool row_copy_as_merged(bson_t *copy, const uint8_t *row) {
    bson_t original;
    return bson_init_static(&original, row, row_size(row)) && bson_concat(copy, &original) &&
           (row_is_merged(row) || BSON_APPEND_NULL(copy, MERGED_KEY));
}
