/* The engine thread: tails the journal, decodes each message into its device's block, and releases
 * the journal behind what MongoDB has confirmed. It never waits for the network. Recovery is the
 * same work from an older position, and when memory is full it simply stops reading. */
#pragma once

#include "engine/head/head.h"
#include "engine/ingest/compactor.h"
#include "engine/ingest/intake.h"
#include "engine/mongo/health.h"

/* Set the first four, and zero the rest. */
struct ingest {
    struct intake intake;
    const struct head *head; /* NULL for a command, which caches nothing */
    struct health *health;
    int64_t flush_interval_ms;
    struct compactor compactor;

    struct thread thread;
    struct event stopping;
    _Atomic bool is_flushing;
    struct journal_reader reader;
    struct journal_reader second_reader; /* for deferred points */
    bool withholds;                      /* pages, until the clock is confirmed */
    bool caught_up;
    bool is_refilling;
    bool is_hurried; /* someone waits for the next round */

    int64_t heard_until; /* all that arrived before this time has been looked at */
    int64_t tidy_at;
    bool has_met_large;
    uint64_t evicted; /* from the cache, when memory was last given back */
    int64_t give_back_at;
};

MUST_USE bool ingest_start(struct ingest *ingest, struct error *error);
/* From now on, unfilled pages are written without delay. Any thread may call it. */
void ingest_flush(struct ingest *ingest);
/* It does not wait for the network. */
void ingest_stop(struct ingest *ingest);
