/* The fields of one reading, checked against a prototype and appended to a row. */
#pragma once

#include "base/buffer.h"
#include "schema/types/prototype.h"
#include "schema/values/problems.h"
#include "schema/values/reading.h"

#include <bson/bson.h>

struct field_writer {
    const struct prototype *prototype;
    const struct reading *reading;
    bool drop_undeclared;
    struct problems *problems;
    struct buffer *files; /* gets their bytes */
    bson_t *absent;       /* an array that gets the names of those without a value */
    size_t absent_count;
    size_t absent_size_max;
    size_t field_count;
    char name[FIELD_NAME_MAX + sizeof PROTOTYPE_ITEMS]; /* dotted name of the value in hand */
};

/* Appends one top-level field, with all that is nested in it. */
void fields_append(struct field_writer *writer, bson_t *row, const char *name, json_t *value);

/* The same, for the value that was found at a field's `from`. */
void fields_append_sourced(struct field_writer *writer, bson_t *row, const struct field *field,
                           json_t *value);
