#include "schema/decode/row_join.h"

#include <string.h>

#include "base/bytes.h"
#include "base/hash.h"
#include "schema/values/row.h"

struct element {
    size_t offset;
    size_t size; /* 0 once a later one has replaced it */
    uint64_t origin;
};

static struct element *elements_of(const struct row_join *join, size_t *count) {
    *count = join->elements.size / sizeof(struct element);
    return (struct element *)(void *)join->elements.data;
}

static size_t size_of_element(const uint8_t *element) {
    size_t size = 2 + strlen((const char *)element + 1);
    if (*element == BSON_TYPE_UTF8)
        return size + 4 + load_u32(element + size);
    return size + (*element == BSON_TYPE_BOOL ? 1 : (*element == BSON_TYPE_INT32 ? 4 : 8));
}

/* The earlier element of the same key, if there is one. False when out of memory. */
static bool find_earlier(struct row_join *join, const uint8_t *row, const char *key,
                         size_t of_earlier_lines, struct element **earlier) {
    enum { COMPARED_MAX = 16 };
    size_t count;
    struct element *elements = elements_of(join, &count);
    *earlier = NULL;
    for (size_t i = 0; i < MIN_OF(of_earlier_lines, COMPARED_MAX); i++)
        if (elements[i].size > 0 && strcmp((const char *)row + elements[i].offset + 1, key) == 0)
            *earlier = &elements[i];
    if (count < COMPARED_MAX)
        return true;
    int64_t *place = int_map_at(&join->places, XXH3_64bits(key, strlen(key)));
    if (!place)
        return false;
    if (*place > 0)
        *earlier = &elements[*place];
    *place = (int64_t)count;
    return true;
}

bool row_join_add(struct row_join *join, const struct buffer *row, size_t from, uint64_t origin) {
    size_t of_earlier_lines = join->elements.size / sizeof(struct element);
    for (size_t at = from; at < row->size;) {
        const char *key = (const char *)row->data + at + 1;
        struct element own = {
            .offset = at, .size = size_of_element(row->data + at), .origin = origin};
        struct element *earlier;
        if (!find_earlier(join, row->data, key, of_earlier_lines, &earlier))
            return false;
        if (earlier && join->note_change &&
            (earlier->size != own.size ||
             memcmp(row->data + earlier->offset, row->data + at, own.size) != 0))
            join->note_change(join->context, key, earlier->origin != origin);
        if (earlier)
            earlier->size = 0;
        if (!buffer_append(&join->elements, &own, sizeof own))
            return false;
        at += own.size;
    }
    return true;
}

size_t row_join_finish(struct row_join *join, struct buffer *row) {
    size_t count;
    const struct element *elements = elements_of(join, &count);
    size_t left = 0;
    row->size = ROW_FIRST_FIELD_OFFSET;
    for (size_t i = 0; i < count; i++) {
        if (elements[i].offset != row->size)
            memmove(row->data + row->size, row->data + elements[i].offset, elements[i].size);
        row->size += elements[i].size;
        left += elements[i].size > 0;
    }
    join->elements.size = 0;
    int_map_free(&join->places);
    return left;
}

void row_join_free(struct row_join *join) {
    buffer_free(&join->elements);
    int_map_free(&join->places);
}
