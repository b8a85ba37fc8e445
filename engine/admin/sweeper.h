/* The sweeper thread: reclaims orphaned files once the backlog of the last run is stored, and from
 * then on every minute, or so seldom that it takes a hundredth of the time. It also deletes spent
 * tombstones. */
#pragma once

#include "engine/journal/journal.h"
#include "engine/write/permit.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct sweeper {
    struct counters *counters;
    struct journal *journal;
    struct permit *permit;
    const _Atomic uint64_t *announced; /* see metadata.h */
    struct mongo_link link;

    struct thread thread;
    struct event stopping;
};

MUST_USE bool sweeper_start(struct sweeper *sweeper, struct error *error);
/* It waits for MongoDB. */
void sweeper_stop(struct sweeper *sweeper);
