/* The rollup thread: goes through the registry again and again. It gives devices the tiers of their
 * types, folds rings that are far ahead of their rollups, and deletes folded pages that are past
 * their retention. No point depends on it, as a writer folds whatever it is about to overwrite. */
#pragma once

#include "engine/config/catalog.h"
#include "engine/config/memory_plan.h"
#include "engine/write/permit.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct roller {
    const struct log *log;
    struct counters *counters;
    const struct memory_plan *memory;
    struct catalog *catalog;
    const struct registry *registry;
    struct permit *permit;
    struct mongo_link link;

    struct thread thread;
    struct event stopping;
    struct log_limit log_limit;
    bool owes_epoch;            /* devices have got rollups, and brokers have not been told yet */
    uint64_t reported_revision; /* one past that of the blocks, when surplus tiers were reported */
};

MUST_USE bool roller_start(struct roller *roller, struct error *error);
/* It waits for MongoDB. */
void roller_stop(struct roller *roller);
