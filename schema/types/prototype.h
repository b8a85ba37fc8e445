/* The `datatype` of a device: the type and range of each declared field, by dotted name.
 *
 * Threads: read-only once parsed. */
#pragma once

#include "schema/expressions/calculation.h"
#include "schema/types/counter_rules.h"
#include "schema/types/layout.h"

enum field_type {
    FIELD_NUMBER,
    FIELD_INTEGER,
    FIELD_BOOLEAN,
    FIELD_STRING,
    FIELD_OBJECT,
    FIELD_ARRAY,
    FIELD_ANY,
    FIELD_MEDIA
};

/* The items of an array "a" are declared under the name "a[]". */
#define PROTOTYPE_ITEMS "[]"

struct field {
    enum field_type type;
    double min;
    double max;
    double scale;
    double offset;
    const char *name;
    char unit[24];    /* its start */
    const char *from; /* its path in the payload, or NULL if that is its name */
    struct layout layout;
    struct counter_rule counter;
    struct calculation *calculation; /* that gives its value, or NULL */
    const struct field *next_calculated;
    json_t *map; /* of texts that stand for other values, or NULL */
};

static inline bool field_is_scaled(const struct field *field) {
    return field->scale != 1 || field->offset != 0;
}

/* NULL is the prototype that declares nothing. */
struct prototype;

MUST_USE bool prototype_parse(json_t *datatype, struct prototype **prototype, struct error *error);
const struct field *prototype_find(const struct prototype *prototype, const char *name,
                                   size_t length);

/* The fields in the order of their declaration. Start with NULL. */
const struct field *prototype_next(const struct prototype *prototype, const struct field *field);

/* Whether any field has a `from`. */
bool prototype_has_sources(const struct prototype *prototype);
/* Follow `next_calculated`: each comes after those that it uses. NULL if there is none. */
const struct field *prototype_first_calculated(const struct prototype *prototype);

const struct counter_rules *prototype_counters(const struct prototype *prototype);

/* The first field of the type media, or NULL. */
const struct field *prototype_first_media(const struct prototype *prototype);

/* The bytes that its fields cover in a binary payload; 0 if they have no layout. */
size_t prototype_binary_size(const struct prototype *prototype);
void prototype_free(struct prototype *prototype);

const char *field_type_name(enum field_type type);
