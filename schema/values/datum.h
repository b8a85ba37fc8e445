/* A copy of one stored value, of any kind. All zeros holds none. */
#pragma once

#include "base/buffer.h"

#include <bson/bson.h>

/* As BSON, because a tree of it can take many times the memory. */
struct datum {
    struct buffer document;
};

static inline bool value_is_number(const bson_iter_t *value) {
    bson_type_t type = bson_iter_type(value);
    return type == BSON_TYPE_DOUBLE || type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64;
}

/* A number, or text that is plainly one, as a firmware sends that quotes its numbers. */
MUST_USE bool value_as_number(const bson_iter_t *value, double *number);

/* 1 and 1.0 are equal. */
bool values_are_equal(const bson_iter_t *a, const bson_iter_t *b);

MUST_USE bool datum_set(struct datum *datum, const bson_iter_t *value);
/* False if it holds none. `value` borrows from it. */
MUST_USE bool datum_get(const struct datum *datum, bson_iter_t *value);
bool datum_equals(const struct datum *datum, const bson_iter_t *value);

static inline size_t datum_memory(const struct datum *datum) {
    return datum->document.capacity;
}

static inline void datum_free(struct datum *datum) {
    buffer_free(&datum->document);
}
