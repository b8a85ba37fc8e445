/* Finishes or undoes the rewrites and removals whose command has died, so that no device stays
 * frozen. It judges by how long it has seen a record unchanged, and so needs no agreement of
 * clocks. */
#pragma once

#include "engine/upkeep/job.h"
#include "engine/write/write_lease.h"

#include <jansson.h>

/* Set the first two, and zero the rest. */
struct recovery {
    const struct log *log;
    struct write_lease *write_lease;

    struct log_limit log_limit;
    json_t
        *sightings; /* by device: [its last sign of life, the steady time at which that was seen] */
};

/* A job for a struct recovery. It watches until no device is frozen or being removed. */
int64_t recovery_run(void *context, struct background_job *job);
