/* Where a field lies in a binary payload, and how its bytes are read. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdint.h>

struct layout {
    uint8_t width; /* bytes; 0 for a field that has no layout */
    char kind;     /* 'u', 'i' or 'f' */
    bool big_endian;
    int64_t at;  /* -1 follows the field before */
    int64_t bit; /* -1 takes the whole value */
};

/* Reads "binary", "at" and "bit" from a field's declaration. */
MUST_USE bool layout_parse(json_t *declaration, struct layout *layout, struct error *error);

/* Moves `*end` behind the field, and returns where it starts. */
size_t layout_place(const struct layout *layout, size_t *end);

/* A new reference to the value in `width` bytes; NULL when out of memory. */
json_t *layout_read(const struct layout *layout, const uint8_t *bytes);

/* New references. An integer beyond int64 is text, and a real that is not finite is null. */
json_t *json_from_unsigned(uint64_t value);
json_t *json_from_real(double value);
json_t *json_from_float(float value);
