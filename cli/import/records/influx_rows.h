/* Line protocol as records, in which tags are fields of text. That is how it is read when a flag
 * names the device. */
#pragma once

#include <stdio.h>

#include "cli/import/records/clashes.h"
#include "cli/import/records/record.h"

/* Set the first two, and zero the rest. Free the clashes afterwards. */
struct influx_rows {
    FILE *file;
    const char *const *device_keys; /* the measurement is left out unless it is among them */
    struct clashes clashes;
    bool has_clashes_found;
};

MUST_USE bool influx_rows_read(struct influx_rows *rows, struct record_sink sink,
                               struct error *error);
