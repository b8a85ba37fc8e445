/* Brings this broker's devices in line with their types, for what no new point would: a longer
 * `retention` reaches the pages that are stored already, and without an `interval` nothing is off.
 */
#pragma once

#include "engine/config/catalog.h"
#include "engine/upkeep/job.h"
#include "engine/write/status.h"

/* Set the first three, and zero the rest. */
struct review {
    const struct status_sources *sources;
    struct catalog *catalog;
    const struct log *log;

    struct log_limit log_limit;
    bool owes_epoch; /* brokers may still be writing pages under a shorter retention */
};

/* Whether the record is to be changed. If it `reports`, it logs what only an admin may change. */
bool review_is_due(struct review *review, const struct types *types, const bson_t *record,
                   bool reports);

/* A job for a struct review, on records that were due. */
int64_t review_run(void *context, struct background_job *job);
