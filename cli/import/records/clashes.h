/* The fields that one device gets from several measurements. Each of those is named
 * `measurement.field`, so that no two measurements blend. */
#pragma once

#include "base/int_map.h"
#include "schema/values/limits.h"

/* All zeros has none. */
struct clashes {
    struct int_map measurements; /* the first, by device and field */
    struct int_map fields;
};

MUST_USE bool clashes_note(struct clashes *clashes, const char *device, const char *measurement,
                           const char *field);

/* The field's name: its own, or one that is written into `room`. */
enum { CLASH_NAME_SIZE = FIELD_NAME_MAX + 2 };
const char *clashes_name(const struct clashes *clashes, const char *measurement, const char *field,
                         char room[CLASH_NAME_SIZE]);
void clashes_free(struct clashes *clashes);
