/* Keeps the rollups up. It gives devices the tiers of their types, folds rings that are far ahead
 * of their rollups, and deletes folded pages that are past their retention. No point depends on it,
 * as a writer folds whatever it is about to overwrite. */
#pragma once

#include "base/counters.h"
#include "engine/config/catalog.h"
#include "engine/config/memory_plan.h"
#include "engine/upkeep/job.h"
#include "engine/write/write_lease.h"

/* Set those before `log_limit`, and zero the rest. */
struct roller {
    const struct log *log;
    struct counters *counters;
    const struct memory_plan *memory;
    struct catalog *catalog;
    const struct registry *registry;
    struct write_lease *write_lease;

    struct log_limit log_limit;
    int64_t with_surplus; /* devices that have tiers which their type has not */
    char surplus[DEVICE_ID_MAX + 2 * TIERS_TEXT_SIZE + 64]; /* an example */
};

/* Whether the device may need any of that. If it `reports`, it notes a surplus. */
bool roller_is_due(struct roller *roller, const struct types *types, const bson_t *record,
                   bool reports);
void roller_report_surplus(struct roller *roller);

/* A job for a struct roller, on records that were due. */
int64_t roller_run(void *context, struct background_job *job);
