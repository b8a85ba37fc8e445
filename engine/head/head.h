/* What a broker knows of the database without asking it, and whether it may rely on that.
 *
 * Whoever else changes the registry, rewrites a ring or begins to write raises a counter in
 * `state`, and then waits for ANNOUNCEMENT_MS. The broker relies on its memory only while it has
 * read those counters less than that long ago. So it never answers from memory what another has
 * changed.
 *
 * Threads: safe from any. The engine owns it. */
#pragma once

#include "base/cache.h"
#include "base/thread.h"
#include "engine/head/mirror.h"
#include "engine/store/registry/lease.h"

/* Set those down to `lock`, and zero the rest. */
struct head {
    struct cache *cache;
    struct mirror mirror;
    struct event *changed; /* raised when the mirror goes out of date */
    /* Called at a new epoch, before anyone relies on the head again. */
    void (*forget_rings)(void *context);
    void *context;
    pthread_mutex_t lock;

    struct epochs seen;
    _Atomic int64_t checked_at;       /* the steady time at which that reading began */
    _Atomic uint64_t rights_revision; /* rises when users or gateways may have changed */
    _Atomic uint64_t rings_since;     /* the cache's ticket when a ring was last rewritten */
    _Atomic uint64_t alone_since;     /* and since which nobody else has written; or 0 */
};

/* For a reading of the counters that began at this steady time. */
void head_note_epochs(struct head *head, struct epochs epochs, int64_t read_at);

/* For a count of the other writers that began after `epochs` were read. */
void head_note_writers(struct head *head, struct epochs epochs, int64_t others);

/* Reads the counters, unless they were read lately enough. Call it before relying on the head. */
MUST_USE bool head_check(struct head *head, struct mongo_link *link, struct error *error);

/* For a database that was dropped or restored. */
void head_forget(struct head *head);
