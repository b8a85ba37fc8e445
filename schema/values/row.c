#include "schema/values/row.h"

#include "schema/values/key.h"

bool row_is_valid(const uint8_t *document, size_t size) {
    return size > ROW_TIME_OFFSET + sizeof(int64_t) && row_size(document) == size &&
           memcmp(document + 4, "\x09time", 6) == 0;
}

struct walk {
    row_visitor *visit;
    void *context;
    char name[FIELD_NAME_MAX + 2];
};

static bool walk_document(struct walk *walk, bson_iter_t *iter, size_t prefix, int depth) {
    while (bson_iter_next(iter)) {
        const char *key = bson_iter_key(iter);
        if (depth == 0 && key_is_reserved(key))
            continue;
        size_t length;
        if (!key_unescape(key, walk->name + prefix, FIELD_NAME_MAX + 1 - prefix, &length))
            return false;
        length += prefix;
        if (!BSON_ITER_HOLDS_DOCUMENT(iter)) {
            if (!walk->visit(walk->context, walk->name, length, iter))
                return false;
            continue;
        }
        bson_iter_t child;
        walk->name[length] = '.';
        if (depth >= NESTING_MAX || !bson_iter_recurse(iter, &child) ||
            !walk_document(walk, &child, length + 1, depth + 1))
            return false;
    }
    return true;
}

bool row_visit(const uint8_t *row, row_visitor *visit, void *context) {
    struct walk walk;
    bson_iter_t iter;
    walk.visit = visit;
    walk.context = context;
    return bson_iter_init_from_data(&iter, row, row_size(row)) && walk_document(&walk, &iter, 0, 0);
}

static bool find_number(const uint8_t *row, const char *key, double *value) {
    bson_iter_t iter;
    if (!bson_iter_init_from_data(&iter, row, row_size(row)) || !bson_iter_find(&iter, key) ||
        !BSON_ITER_HOLDS_NUMBER(&iter))
        return false;
    *value = bson_iter_as_double(&iter);
    return true;
}

bool row_position(const uint8_t *row, double *lat, double *lon) {
    return find_number(row, "lat", lat) && find_number(row, "lon", lon);
}
