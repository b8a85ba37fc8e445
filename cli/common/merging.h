/* Stores the staged points that belong among their device's stored ones, by rewriting its ring. */
#pragma once

#include "cli/common/store_report.h"
#include "engine/admin/rewrite/task.h"
#include "engine/admin/staging/staging.h"

/* All zeros has no devices. */
struct merging {
    struct rewrite *tasks;
    struct additions *additions;
    size_t count;
};

/* Finishes or undoes the interrupted rewrites of the staged devices, and has brokers store the
 * points that they have in memory. */
MUST_USE bool merging_prepare(const struct staging *staging, struct mongo_link *link,
                              struct error *error);

/* Afterwards each task has its counts. Points that would change nothing are only reported. */
MUST_USE bool merging_plan(struct merging *merging, const struct staging *staging,
                           struct mongo_link *link, struct store_report *report,
                           struct error *error);

MUST_USE bool merging_run(struct merging *merging, struct mongo_link *link,
                          struct store_report *report, struct error *error);
void merging_free(struct merging *merging);
