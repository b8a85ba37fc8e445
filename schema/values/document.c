#include "schema/values/document.h"

static bool find(const bson_t *document, const char *path, bson_iter_t *found) {
    bson_iter_t iter;
    return bson_iter_init(&iter, document) && bson_iter_find_descendant(&iter, path, found);
}

const char *document_text(const bson_t *document, const char *path) {
    bson_iter_t iter;
    return find(document, path, &iter) && BSON_ITER_HOLDS_UTF8(&iter) ? bson_iter_utf8(&iter, NULL)
                                                                      : NULL;
}

int64_t document_integer(const bson_t *document, const char *path, int64_t absent) {
    bson_iter_t iter;
    if (!find(document, path, &iter))
        return absent;
    if (BSON_ITER_HOLDS_DATE_TIME(&iter))
        return bson_iter_date_time(&iter);
    if (BSON_ITER_HOLDS_DOUBLE(&iter) &&
        !(bson_iter_double(&iter) > -0x1p63 && bson_iter_double(&iter) < 0x1p63))
        return absent;
    return BSON_ITER_HOLDS_NUMBER(&iter) ? bson_iter_as_int64(&iter) : absent;
}

bool document_at(const bson_iter_t *iter, bson_t *child) {
    uint32_t size = 0;
    const uint8_t *data = NULL;
    if (BSON_ITER_HOLDS_DOCUMENT(iter))
        bson_iter_document(iter, &size, &data);
    else if (BSON_ITER_HOLDS_ARRAY(iter))
        bson_iter_array(iter, &size, &data);
    return data && bson_init_static(child, data, size);
}

bool document_child(const bson_t *document, const char *path, bson_t *child) {
    bson_iter_t iter;
    return find(document, path, &iter) && document_at(&iter, child);
}

const char *document_index_key(size_t index, char digits[16]) {
    const char *key;
    bson_uint32_to_string((uint32_t)index, &key, digits, 16);
    return key;
}

const uint8_t *document_binary(const bson_t *document, const char *path, size_t *size) {
    bson_iter_t iter;
    bson_iter_t found;
    const uint8_t *bytes = (const uint8_t *)"";
    uint32_t length = 0;
    if (bson_iter_init(&iter, document) && bson_iter_find_descendant(&iter, path, &found) &&
        BSON_ITER_HOLDS_BINARY(&found))
        bson_iter_binary(&found, NULL, &length, &bytes);
    *size = length;
    return bytes;
}
