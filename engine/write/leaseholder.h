/* The lease thread: sees that the database is set up, is of our schema and is still the same, and
 * renews the leave to write. It does nothing that can take long, as all writing stops without it.
 */
#pragma once

#include "engine/ingest/arrival.h"
#include "engine/journal/journal.h"
#include "engine/mongo/health.h"
#include "engine/store/log/peers.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rejects/rejects.h"
#include "engine/write/log_writer.h"
#include "engine/write/write_lease.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct leaseholder {
    const struct log *log;
    struct journal *journal;
    struct write_lease *write_lease;
    struct health *health;
    struct arrival_clock *clock;
    struct rejects *rejects;
    const _Atomic uint64_t *announced; /* see scheduler.h */
    const struct registry *registry;
    struct log_writer *log_writer;
    struct peers *peers;
    bool is_command;
    struct mongo_link link;

    struct thread thread;
    struct lease lease;
    _Atomic uint64_t renewed_at; /* the journal's tail before the last renewal that succeeded */
    int64_t epoch;
    int64_t registry_seen; /* the counter, when the feeds were last looked for */
    int64_t called_ms;     /* the last call that it has answered */
    int64_t writers_seen;  /* the counter, when they were last counted */
    uint64_t flush_before; /* a journal position */
    uint64_t flushed;      /* and how far that has come */
    int64_t flush_until;   /* steady time */
    bool has_recalled;
    bool has_ended_earlier_runs;
    bool has_lapsed; /* while it rested */
};

MUST_USE bool leaseholder_start(struct leaseholder *holder, struct error *error);
/* Gives the lease up, so stop all that writes first. It waits for MongoDB. */
void leaseholder_stop(struct leaseholder *holder);
