/* One import: what was asked for, and what is known of the file so far. */
#pragma once

#include "cli/import/gathering.h"
#include "cli/import/markers.h"
#include "cli/import/naming.h"
#include "cli/import/reports.h"
#include "cli/import/source.h"
#include "cli/import/time/timing.h"

#include "base/interrupt.h"
#include "cli/import/renames.h"
#include "schema/decode/local_time.h"

#include <inttypes.h>

/* Start from all zeros, and set the first group and the first groups of its members. */
struct import_job {
    const char *path;
    const struct types *types;
    const char *type_name;    /* these two may be NULL */
    const char *text_columns; /* with commas between them */
    size_t first_type;        /* those before it are not what was asked for */
    bool gives_account;
    struct staging *staging;
    struct source source;
    struct timing timing;
    struct naming naming;
    struct local_clocks clocks;
    struct markers markers;
    struct renames renames;
    bool names_devices; /* a flag does, so line protocol is not read as series */

    const struct device_type *type; /* NULL for a log of messages, which have their own */
    struct reports reports;
    struct gathered_rows gathered;
    struct warnings warnings;
    int64_t records;
    int64_t good;
    int64_t empty;     /* with a time and no value */
    int64_t unmet;     /* of those, rows that fail their type's condition */
    int64_t unmatched; /* messages that no type takes */
    bool has_had_time;
    bool is_export; /* our own, in JSON */
    bool presumed_utc;
    bool failed;
    struct error *error;
};

/* Counts a record, and shows the progress. False once the job has failed. */
static inline bool job_goes_on(struct import_job *job, const char *activity) {
    enum { RECORDS_BETWEEN_LOOKS = 1000 };
    if (++job->records % RECORDS_BETWEEN_LOOKS != 0)
        return !job->failed;
    progress_show(&job->reports.progress, "%s %" PRId64 " rows, %d%%", activity, job->records,
                  source_per_cent_read(&job->source));
    if (interrupt_came())
        job->failed = !FAIL(job->error, "interrupted");
    return !job->failed;
}
