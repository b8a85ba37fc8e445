/* Puts together the records of one device and time, where a file gives each field its own row.
 * They wait in a temporary file, as they may lie far apart. */
#pragma once

#include "base/buffer.h"
#include "cli/import/sorter.h"
#include "engine/admin/staging/scratch.h"
#include "schema/values/reading.h"

/* All zeros is empty. */
struct gathered_rows {
    struct sorter sorter;
    json_t *devices; /* the number of each, in order of appearance */
};

/* Keeps the members that the reading has not used. `device` may be NULL. */
MUST_USE bool gathered_add(struct gathered_rows *rows, const char *device,
                           const struct reading *reading, size_t line, struct error *error);

/* Gives the records by device and time. Two are one unless they disagree on a member. */
typedef bool gathered_visitor(void *context, const char *device, struct reading *reading,
                              size_t line);
MUST_USE bool gathered_read(struct gathered_rows *rows, gathered_visitor *visit, void *context,
                            struct error *error);

void gathered_free(struct gathered_rows *rows);
