#include "schema/pages/column_page.h"
#include "base/bytes.h"
#include "schema/values/datum.h"
#include "schema/values/key.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rows that each have fields of their own would fill their columns mostly with nothing. */
enum { COLUMNS_TO_ROWS_MAX = 3, MALLOC_OVERHEAD = 16 };

struct builder {
    struct column_page *page;
    size_t index;    /* of the row in hand */
    size_t expected; /* column; rows mostly repeat the order of their fields */
    size_t memory_max;
    size_t plain_size; /* of a row with a value in every column */
    bool lacks_memory;
};

static size_t column_memory(const struct column_page *page, size_t length) {
    return sizeof(struct column) + MALLOC_OVERHEAD + page->count * (sizeof(double) + 1) +
           2 * length;
}

static struct column *add_column(struct builder *builder, const char *name, size_t length) {
    struct column_page *page = builder->page;
    if (page->column_count == PAGE_COLUMNS_MAX ||
        page->memory + column_memory(page, length) > builder->memory_max)
        return NULL;
    struct column *columns = reallocarray(page->columns, page->column_count + 1, sizeof *columns);
    double *numbers = columns ? calloc(1, page->count * (sizeof *numbers + 1) + length + 1) : NULL;
    page->columns = columns ? columns : page->columns;
    if ((builder->lacks_memory = !numbers))
        return NULL;
    uint8_t *types = (uint8_t *)(numbers + page->count);
    char key[KEY_SIZE];
    columns[page->column_count] =
        (struct column){.numbers = numbers,
                        .types = types,
                        .name = memcpy(types + page->count, name, length),
                        .length = length,
                        .is_plain = length > 0 && key_escape(name, true, key) == length};
    page->memory += column_memory(page, length);
    builder->plain_size += 2 + length + sizeof(double);
    return &columns[page->column_count++];
}

static struct column *find_column(struct builder *builder, const char *name, size_t length) {
    const struct column_page *page = builder->page;
    for (size_t i = 0; i < page->column_count; i++) {
        struct column *column = &page->columns[(builder->expected + i) % page->column_count];
        if (column->length == length && memcmp(column->name, name, length) == 0)
            return column;
    }
    return add_column(builder, name, length);
}

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct builder *builder = context;
    struct column *column = find_column(builder, name, length);
    if (!column || column->types[builder->index] != 0)
        return false;
    builder->expected = (size_t)(column - builder->page->columns) + 1;
    column->types[builder->index] = (uint8_t)bson_iter_type(value);
    column->numbers[builder->index] = bson_iter_as_double(value);
    column->has_quoted_numbers |=
        BSON_ITER_HOLDS_UTF8(value) && value_as_number(value, &(double){0});
    return true;
}

/* Returns the size of the value, or 0 if a double and its type could not give it back. */
static size_t read_plain_value(uint8_t type, const uint8_t *at, size_t left, double *number) {
    if (type == BSON_TYPE_INT32 && left >= sizeof(int32_t)) {
        *number = (int32_t)load_u32(at);
        return sizeof(int32_t);
    }
    if (type == BSON_TYPE_BOOL && left >= 1) {
        *number = *at;
        return *at <= 1;
    }
    if ((type != BSON_TYPE_DOUBLE && type != BSON_TYPE_INT64) || left < sizeof(int64_t))
        return 0;
    uint64_t bits = load_u64(at);
    if (type == BSON_TYPE_DOUBLE)
        memcpy(number, &bits, sizeof bits);
    else
        *number = (double)(int64_t)bits;
    return type == BSON_TYPE_DOUBLE || fabs(*number) < 0x1p53 ? sizeof bits : 0;
}

/* Without libbson, which takes five times as long. True if the row has only numbers and booleans,
 * of known columns and in their order, so that column_page_row gives it back. */
static bool add_plain_row(const struct column_page *page, size_t index, const uint8_t *row) {
    const uint8_t *at = row + ROW_FIRST_FIELD_OFFSET;
    const uint8_t *end = row + row_size(row) - 1;
    for (size_t i = 0; i < page->column_count && at < end; i++) {
        const struct column *column = &page->columns[i];
        size_t same = 0;
        if (!column->is_plain || (size_t)(end - at) < column->length + 2)
            continue;
        while (same <= column->length && at[1 + same] == (uint8_t)column->name[same])
            same++;
        if (same <= column->length)
            continue;
        const uint8_t *value = at + 1 + same;
        size_t size = read_plain_value(*at, value, (size_t)(end - value), &column->numbers[index]);
        if (size == 0)
            return false;
        column->types[index] = *at;
        at = value + size;
    }
    return at == end && *end == 0;
}

static void drop_columns(struct column_page *page) {
    while (page->column_count > 0) {
        const struct column *column = &page->columns[--page->column_count];
        page->memory -= column_memory(page, column->length);
        free(column->numbers);
    }
    free(page->columns);
    page->columns = NULL;
    page->has_columns = false;
}

static void count_values(const struct column_page *page, struct column *column) {
    size_t values = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < page->count; i++) {
        values += column->types[i] != 0;
        numbers += type_is_number(column->types[i]);
    }
    column->value_count = values;
    column->number_count = numbers;
    column->has_arrays = values > numbers && memchr(column->types, BSON_TYPE_ARRAY, page->count);
}

/* A query looks at every name, but at few columns, so the names are put behind the list. */
static bool gather_names(struct column_page *page) {
    size_t list_size = page->column_count * sizeof *page->columns;
    size_t size = list_size;
    for (size_t i = 0; i < page->column_count; i++)
        size += page->columns[i].length + 1;
    struct column *columns = size > 0 ? realloc(page->columns, size) : NULL;
    if (!columns)
        return size == 0;
    char *at = (char *)columns + list_size;
    for (size_t i = 0; i < page->column_count; at += columns[i++].length + 1)
        columns[i].name = memcpy(at, columns[i].name, columns[i].length + 1);
    page->columns = columns;
    return true;
}

/* Returns whether the columns can give all rows back. */
static bool add_rows(struct builder *builder, const uint8_t *row) {
    struct column_page *page = builder->page;
    bool are_plain = true;
    for (size_t index = 0; index < page->count; index++, row += row_size(row)) {
        if (are_plain && add_plain_row(page, index, row))
            continue;
        for (size_t i = 0; i < page->column_count; i++)
            page->columns[i].types[index] = 0;
        builder->index = index;
        builder->expected = 0;
        if (!row_visit(row, add_value, builder)) {
            drop_columns(page);
            return false;
        }
        are_plain = are_plain && add_plain_row(page, index, row);
    }
    for (size_t i = 0; i < page->column_count; i++)
        count_values(page, &page->columns[i]);
    builder->lacks_memory = !gather_names(page);
    return are_plain && !builder->lacks_memory && builder->plain_size <= PLAIN_ROW_SIZE_MAX;
}

/* Returns the size of the rows. */
static size_t read_times(struct column_page *page, const uint8_t *rows) {
    size_t size = 0;
    for (size_t i = 0; i < page->count; i++, size += row_size(rows + size)) {
        int64_t time = page->times[i] = row_time(rows + size);
        page->has_markers |= row_has_mark(rows + size);
        page->is_sorted &= time >= page->time_max;
        page->has_equal_times |= time == page->time_max;
        page->time_min = MIN_OF(page->time_min, time);
        page->time_max = MAX_OF(page->time_max, time);
    }
    return size;
}

static bool keep_rows(struct column_page *page, const uint8_t *rows, size_t size) {
    if (!(page->offsets = reallocarray(NULL, page->count, sizeof *page->offsets)) ||
        !buffer_append(&page->rows, rows, size))
        return false;
    for (size_t i = 0, at = 0; i < page->count; i++, at += row_size(rows + at))
        page->offsets[i] = (uint32_t)at;
    page->memory += page->count * sizeof *page->offsets + size;
    return true;
}

bool column_page_build(struct column_page *page, const uint8_t *rows, size_t count,
                       bool wants_columns) {
    *page = (struct column_page){.count = count,
                                 .time_min = INT64_MAX,
                                 .time_max = INT64_MIN,
                                 .is_sorted = true,
                                 .has_columns = wants_columns,
                                 .memory = MALLOC_OVERHEAD + count * sizeof *page->times};
    if (count == 0)
        return true;
    if (!(page->times = reallocarray(NULL, count, sizeof *page->times)))
        return false;
    size_t size = read_times(page, rows);
    struct builder builder = {.page = page,
                              .memory_max = PLAIN_ROW_SIZE_MAX + COLUMNS_TO_ROWS_MAX * size,
                              .plain_size = ROW_FIRST_FIELD_OFFSET + 1};
    return (wants_columns && add_rows(&builder, rows)) ||
           (!builder.lacks_memory && keep_rows(page, rows, size));
}

void column_page_free(struct column_page *page) {
    drop_columns(page);
    free(page->times);
    free(page->offsets);
    buffer_free(&page->rows);
    *page = (struct column_page){0};
}

static size_t write_plain_value(uint8_t type, double number, uint8_t *at) {
    uint64_t bits;
    if (type == BSON_TYPE_BOOL) {
        *at = number != 0;
        return 1;
    }
    if (type == BSON_TYPE_DOUBLE)
        memcpy(&bits, &number, sizeof bits);
    else
        bits = (uint64_t)(int64_t)number;
    store_u64(at, bits);
    return type == BSON_TYPE_INT32 ? sizeof(int32_t) : sizeof bits;
}

const uint8_t *column_page_row(const struct column_page *page, size_t index,
                               uint8_t room[PLAIN_ROW_SIZE_MAX]) {
    if (page->offsets)
        return page->rows.data + page->offsets[index];
    uint8_t *at = room + ROW_FIRST_FIELD_OFFSET;
    memcpy(room + sizeof(int32_t), "\x09time", sizeof "\x09time");
    store_u64(room + ROW_TIME_OFFSET, (uint64_t)page->times[index]);
    for (size_t i = 0; i < page->column_count; i++) {
        const struct column *column = &page->columns[i];
        uint8_t type = column->types[index];
        if (type == 0)
            continue;
        *at++ = type;
        at = mempcpy(at, column->name, column->length + 1);
        at += write_plain_value(type, column->numbers[index], at);
    }
    *at++ = 0;
    store_u32(room, (uint32_t)(at - room));
    return room;
}

size_t column_page_seek(const struct column_page *page, size_t first, size_t past, int64_t time) {
    if (time <= page->time_min || first >= past)
        return first;
    if (time > page->time_max)
        return past;
    /* Most devices report at a steady rate, and a good guess spares the search its cache misses. */
    double share = ((double)time - (double)page->time_min) /
                   MAX_OF((double)page->time_max - (double)page->time_min, 1);
    size_t guess = (size_t)(share * (double)(page->count - 1));
    if (guess >= first && guess + 1 < past && page->times[guess] < time &&
        page->times[guess + 1] >= time)
        return guess + 1;
    while (first < past && page->times[first] < time) {
        size_t middle = first + (past - first) / 2;
        if (page->times[middle] < time)
            first = middle + 1;
        else
            past = middle;
    }
    return first;
}
