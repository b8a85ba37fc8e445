#include "schema/packed/columns.h"

#include "schema/values/row.h"

struct filling {
    struct packed_columns *columns;
    const uint8_t *rows;
    size_t row_count;
    size_t row;
};

static struct packed_column *column_for(struct filling *filling, struct packed_column **place,
                                        const char *key) {
    for (struct packed_column *column = *place; column; column = column->next)
        if (strcmp(column->key, key) == 0)
            return column;
    size_t count = ++filling->columns->count;
    if (count > PACKED_COLUMNS_MAX || count * filling->row_count > PACKED_CELLS_MAX)
        return NULL;
    struct packed_column *column =
        calloc(1, sizeof *column + filling->row_count * (sizeof(int64_t) + 1));
    if (column) {
        column->key = key;
        column->next = *place;
        column->tags = (uint8_t *)(column->values + filling->row_count);
        *place = column;
    }
    return column;
}

static enum tag read_value(const struct filling *filling, const bson_iter_t *iter, int64_t *value) {
    switch (bson_iter_type_unsafe(iter)) {
    case BSON_TYPE_DOUBLE:
        *value = bson_iter_int64_unsafe(iter);
        return TAG_BITS;
    case BSON_TYPE_INT32:
        *value = bson_iter_int32_unsafe(iter);
        return TAG_NATURAL;
    case BSON_TYPE_INT64:
        *value = bson_iter_int64_unsafe(iter);
        return TAG_INT64;
    case BSON_TYPE_DATE_TIME:
        *value = bson_iter_int64_unsafe(iter);
        return TAG_DATE;
    case BSON_TYPE_UTF8:
        *value = (const uint8_t *)bson_iter_utf8(iter, NULL) - sizeof(uint32_t) - filling->rows;
        return TAG_TEXT;
    case BSON_TYPE_BOOL:
        return bson_iter_bool(iter) ? TAG_TRUE : TAG_FALSE;
    case BSON_TYPE_NULL:
        return TAG_NULL;
    case BSON_TYPE_DOCUMENT:
        return TAG_OBJECT;
    case BSON_TYPE_ARRAY:
        return TAG_ARRAY;
    default:
        return TAG_ABSENT;
    }
}

static bool fill(struct filling *filling, bson_iter_t *iter, struct packed_column **place,
                 int depth) {
    while (bson_iter_next(iter)) {
        struct packed_column *column = column_for(filling, place, bson_iter_key_unsafe(iter));
        enum tag tag =
            column ? read_value(filling, iter, &column->values[filling->row]) : TAG_ABSENT;
        if (tag == TAG_ABSENT)
            return false;
        column->tags[filling->row] = (uint8_t)tag;
        column->tags_seen |= 1U << tag;
        bson_iter_t inner;
        if (tag >= TAG_OBJECT &&
            !(depth + 1 < PACKED_DEPTH_MAX && bson_iter_recurse(iter, &inner) &&
              fill(filling, &inner, &column->children, depth + 1)))
            return false;
        place = &column->next;
    }
    return iter->err_off == 0;
}

bool packed_columns_fill(struct packed_columns *columns, const struct buffer *rows,
                         size_t row_count) {
    struct filling filling = {columns, rows->data, row_count, 0};
    for (size_t at = 0; filling.row < row_count; at += row_size(rows->data + at), filling.row++) {
        bson_iter_t iter;
        if (!bson_iter_init_from_data(&iter, rows->data + at, row_size(rows->data + at)) ||
            !fill(&filling, &iter, &columns->first, 0))
            return false;
    }
    return true;
}

static void free_from(struct packed_column *column) {
    while (column) {
        struct packed_column *next = column->next;
        free_from(column->children);
        free(column);
        column = next;
    }
}

void packed_columns_free(struct packed_columns *columns) {
    free_from(columns->first);
    *columns = (struct packed_columns){0};
}
