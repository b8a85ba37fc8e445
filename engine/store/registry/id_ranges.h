/* The split points that divide new devices over several page collections. Ids compare as bytes. */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum { ID_RANGES_MAX = 64 };

struct id_ranges {
    char *storage;
    size_t count; /* of ranges: one more than the split points */
    const char *starts[ID_RANGES_MAX];
};

/* `text` may be NULL. Free the ranges even if this fails. */
MUST_USE bool id_ranges_parse(struct id_ranges *ranges, const char *text, struct error *error);
size_t id_ranges_find(const struct id_ranges *ranges, const char *device);
void id_ranges_free(struct id_ranges *ranges);
