/* The log thread: once a second, puts the pending points into the log that it does not have yet,
 * and works out what the broker reports of its log.
 *
 * Threads: the calls are safe from any. */
#pragma once

#include "engine/journal/journal.h"
#include "engine/memory/log_draft.h"
#include "engine/mongo/health.h"
#include "engine/store/log/peers.h"
#include "engine/write/plan.h"
#include "engine/write/write_lease.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct log_writer {
    struct counters *counters;
    struct journal *journal;
    struct write_lease *write_lease;
    struct health *health;
    const struct peers *peers;
    int64_t interval_ms;
    uint64_t backlog_max;
    size_t round_size;
    struct log_draft draft;
    struct event stopping;
    pthread_mutex_t writing; /* over the draft and the next group; held across calls to MongoDB */
    pthread_mutex_t report_lock;
    struct mongo_link link;

    struct buffer
        steps; /* where the log ended after each write that pages may lack, with its mark */
    uint64_t from;
    uint64_t stuck_end;    /* the log has nothing of stuck blocks from this offset on */
    uint64_t replacements; /* of the database, that it has dealt with */
    bool has_failed;

    struct run_report report; /* under its lock */
    int64_t reported_at;

    struct thread thread;
    _Atomic uint64_t end;           /* that of the draft */
    _Atomic bool has_feeds;         /* the lease thread sets these two */
    _Atomic int64_t feedless_until; /* steady time; whoever creates a feed waits that long */
    _Atomic int64_t slow_until;     /* steady time */
    uint64_t awaited;      /* a journal position that the engine thread has yet to reach, */
    int64_t awaited_since; /* and since when */
};

MUST_USE bool log_writer_start(struct log_writer *writer, struct error *error);

/* Logs what is left. It waits for MongoDB. */
void log_writer_stop(struct log_writer *writer);

/* All but `is_open`. */
struct run_report log_writer_report(struct log_writer *writer);

/* Whether MongoDB has lately taken so long over the log that points are safe too late. */
bool log_writer_is_slow(const struct log_writer *writer);

/* In doubt, there is one. */
bool log_writer_may_have_feeds(const struct log_writer *writer);

/* For feeds, before pages are written: logs the points that the plans of the open jobs have taken.
 */
MUST_USE bool log_writer_log_plans(struct log_writer *writer, struct mongo_link *link,
                                   const struct job *jobs, const struct plan *plans, size_t count,
                                   struct error *error);
