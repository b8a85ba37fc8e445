/* Sorts any number of entries in bounded memory, by group and then by time. Equal ones keep their
 * order. What does not fit waits in a temporary file, in sorted runs. */
#pragma once

#include "base/buffer.h"
#include "engine/admin/staging/scratch.h"

/* All zeros is empty. */
struct sorter {
    struct buffer bytes; /* these two are the run in hand */
    struct buffer index;
    bool is_unsorted;
    struct scratch spool;
    struct buffer runs;
};

struct sorted_entry {
    int64_t time;
    uint32_t group;
    uint32_t size;
    const uint8_t *bytes; /* valid during the call that receives it */
};

MUST_USE bool sorter_add(struct sorter *sorter, struct sorted_entry entry, struct error *error);

/* Only once. */
typedef bool sorted_visitor(void *context, const struct sorted_entry *entry, struct error *error);
MUST_USE bool sorter_read(struct sorter *sorter, sorted_visitor *visit, void *context,
                          struct error *error);
void sorter_free(struct sorter *sorter);
