/* The one thread for all that is done from time to time. It stores rejects and write positions, and
 * keeps what we know of the registry fresh. What can take long it starts as a job, and it starts
 * the threads of files and alerts when those are first used. */
#pragma once

#include "engine/admin/alerts/sharing.h"
#include "engine/alerts/delivery/webhooks.h"
#include "engine/memory/unmatched_copy.h"
#include "engine/query/reading/sources.h"
#include "engine/sparkplug/births.h"
#include "engine/store/registry/prototypes.h"
#include "engine/upkeep/registry_scan.h"
#include "engine/write/writer.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct scheduler {
    struct writers *writers; /* and all that they use */
    struct prototypes *prototypes;
    struct births *births;
    struct unmatched_copy unmatched;
    struct status_sources status;
    struct catalog *catalog;
    struct live_sources *sources; /* NULL for a command, which only stores */
    int64_t flush_budget;
    int64_t log_max;
    struct mongo_link link;

    _Atomic uint64_t announced; /* the released position that MongoDB knows; any thread may read */
    struct thread thread;
    struct event stopping; /* of its jobs */
    struct sharing sharing;
    struct webhooks webhooks;
    struct registry_scan scan;
    struct background_job sweeping;
    struct background_job preloading;
    struct background_job taking_over;
    struct quota births_quota;
    struct log_limit log_limit;
    uint64_t settings_generation; /* the mirror's, when the settings were last read */
    uint64_t rights_hash;
    int64_t started_at; /* these are steady times */
    int64_t devices_at; /* before this, the work on `devices` rests */
    int64_t settings_at;
    int64_t checkpoint_at;
    int64_t positions_at;
    int64_t trim_at;
};

MUST_USE bool scheduler_start(struct scheduler *scheduler, struct error *error);

/* Stops the writers too, and then writes their last positions. It waits for MongoDB. */
void scheduler_stop(struct scheduler *scheduler);
