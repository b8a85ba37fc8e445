/* The metadata thread: the writing to MongoDB that is neither pages nor the lease. It stores
 * rejects, and keeps the registry and what we know of it fresh. */
#pragma once

#include "engine/alerts/alerts.h"
#include "engine/journal/journal.h"
#include "engine/memory/unmatched.h"
#include "engine/mongo/health.h"
#include "engine/mongo/quota.h"
#include "engine/sparkplug/births.h"
#include "engine/store/registry/owners.h"
#include "engine/store/registry/prototypes.h"
#include "engine/store/rejects/rejects.h"
#include "engine/write/permit.h"
#include "engine/write/review.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct metadata {
    const struct log *log;
    struct journal *journal;
    struct permit *permit;
    struct health *health;
    struct rejects *rejects;
    struct prototypes *prototypes;
    struct owners *owners;
    struct births *births;
    struct unmatched_copy unmatched;
    struct alerts *alerts; /* NULL for a command */
    struct status_sources status;
    struct catalog *catalog; /* NULL for a command, which has no devices of its own to review */
    int64_t flush_budget;
    struct mongo_link link;

    _Atomic uint64_t announced; /* the released position that MongoDB knows; any thread may read */
    struct thread thread;
    int64_t devices_at; /* before this, the work on `devices` rests */
    struct review review;
    struct quota births_quota;
    int64_t refresh_at;
    int64_t positions_at;
    bool recalled;
};

MUST_USE bool metadata_start(struct metadata *metadata, struct error *error);
/* Writes the last positions, so stop the writers first. It waits for MongoDB. */
void metadata_stop(struct metadata *metadata);
