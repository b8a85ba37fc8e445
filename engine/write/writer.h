/* The writer threads. Each claims jobs from the blocks, runs them as a batch and hands them back.
 */
#pragma once

#include "engine/write/workspace.h"

enum { WRITER_COUNT = 5 };

struct writer {
    struct thread thread;
    struct batch *batch;
    struct replay *replay; /* or NULL */
    _Atomic int *busy_count;
};

/* Set `writing`, and zero the rest. */
struct writers {
    struct writing writing;
    struct writer list[WRITER_COUNT];
    _Atomic int busy_counts[POOL_COUNT];
};

/* Starts those of the pool that are not running yet. Call writers_stop in any case. */
MUST_USE bool writers_start(struct writers *writers, enum writer_pool pool, struct error *error);
/* It waits for the batches under way, and so for MongoDB. */
void writers_stop(struct writers *writers);
