/* The recovery thread: finishes or undoes the rewrites and removals whose command has died, so that
 * no device stays frozen. It judges by how long it has seen a record unchanged, and so needs no
 * agreement of clocks. */
#pragma once

#include "base/log.h"
#include "engine/write/permit.h"

#include <jansson.h>

/* Set those down to `link.mongo`, and zero the rest. */
struct recovery {
    const struct log *log;
    struct permit *permit;
    struct mongo_link link;

    struct thread thread;
    struct event stopping;
    struct log_limit log_limit;
    json_t
        *sightings; /* by device: [its last sign of life, the steady time at which that was seen] */
};

MUST_USE bool recovery_start(struct recovery *recovery, struct error *error);
/* It waits for MongoDB. */
void recovery_stop(struct recovery *recovery);
