/* From a file's records to staged points: which device, what time, and what is wrong with the bad
 * ones. */
#pragma once

#include "cli/common/terminal.h"
#include "cli/import/source.h"

/* Start from all zeros, and set the first group and the first groups of its members. */
struct importer {
    const char *path;
    const struct device_type *type;
    const char *device; /* these may be NULL */
    const char *device_column;
    const char *text_columns; /* with commas between them */
    bool has_given_zone;
    struct staging *staging;

    struct source source;
    struct timing timing;
    const char *device_keys[6]; /* ends with NULL */

    struct zone *named_zone;
    int64_t records;
    int64_t bad;
    int64_t empty; /* with a time and no value */
    bool presumed_utc;
    bool failed;
    struct error *error;
    struct progress progress;
    int64_t previous_ms;
};

/* Stages the points of the good records, and reports the bad ones. */
MUST_USE bool importer_run(struct importer *importer, struct error *error);
