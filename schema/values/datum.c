#include "schema/values/datum.h"
#include "schema/values/number_text.h"

#include <stdlib.h>

/* The bytes of a text, an array or a document; NULL for any other value. */
static const void *bytes_of(const bson_iter_t *value, uint32_t *size) {
    const uint8_t *bytes = NULL;
    *size = 0;
    if (BSON_ITER_HOLDS_UTF8(value))
        return bson_iter_utf8(value, size);
    if (BSON_ITER_HOLDS_ARRAY(value))
        bson_iter_array(value, size, &bytes);
    else if (BSON_ITER_HOLDS_DOCUMENT(value))
        bson_iter_document(value, size, &bytes);
    return bytes;
}

bool value_as_number(const bson_iter_t *value, double *number) {
    if (BSON_ITER_HOLDS_UTF8(value))
        return number_from_text(bson_iter_utf8(value, NULL), number);
    *number = bson_iter_as_double(value);
    return value_is_number(value);
}

bool values_are_equal(const bson_iter_t *a, const bson_iter_t *b) {
    if (value_is_number(a) && value_is_number(b))
        return BSON_ITER_HOLDS_INT(a) && BSON_ITER_HOLDS_INT(b)
                   ? bson_iter_as_int64(a) == bson_iter_as_int64(b)
                   : bson_iter_as_double(a) == bson_iter_as_double(b);
    if (bson_iter_type(a) != bson_iter_type(b))
        return false;
    if (BSON_ITER_HOLDS_BOOL(a))
        return bson_iter_bool(a) == bson_iter_bool(b);
    uint32_t a_size;
    uint32_t b_size;
    const void *a_bytes = bytes_of(a, &a_size);
    const void *b_bytes = bytes_of(b, &b_size);
    return a_size == b_size && (a_size == 0 || memcmp(a_bytes, b_bytes, a_size) == 0);
}

bool datum_set(struct datum *datum, const bson_iter_t *value) {
    struct buffer *document = &datum->document;
    bson_t holder = BSON_INITIALIZER;
    bool ok = bson_append_iter(&holder, "", 0, value);
    /* Of just its size: there are many, and most are small. */
    if (ok && (holder.len > document->capacity || holder.len < document->capacity / 4)) {
        buffer_free(document);
        ok = (document->data = malloc(holder.len)) != NULL;
        document->capacity = ok ? holder.len : 0;
    }
    document->size = 0;
    ok = ok && buffer_append(document, bson_get_data(&holder), holder.len);
    bson_destroy(&holder);
    return ok;
}

bool datum_get(const struct datum *datum, bson_iter_t *value) {
    return datum->document.size > 0 &&
           bson_iter_init_from_data(value, datum->document.data, datum->document.size) &&
           bson_iter_next(value);
}

bool datum_equals(const struct datum *datum, const bson_iter_t *value) {
    bson_iter_t own;
    return datum_get(datum, &own) && values_are_equal(&own, value);
}
