/* A broker's leave to write pages, which lets a command change a ring under running brokers.
 *
 * The command freezes the device and raises the epoch in `state`. A broker reports in `journals`
 * that it is alive, and then reads the epoch; it confirms a new one once it has forgotten what it
 * knew of rings. A broker that cannot report stops writing before the command gives up on it. */
#pragma once

#include "engine/mongo/mongo.h"

enum { LEASE_MS = 15000, LEASE_GIVEN_UP_MS = 2 * LEASE_MS };

/* Within this time, a broker reads the counters in `state` or stops relying on its memory. */
enum { ANNOUNCEMENT_MS = 400 };

enum { LATE_DEVICES_MAX = 64 };

/* The devices of which a broker has points that should be in MongoDB by now, and are not. All zeros
 * is none. */
struct lateness {
    bool is_total; /* any device may be one */
    size_t count;
    uint64_t devices[LATE_DEVICES_MAX]; /* hashes */
};

static inline void lateness_add(struct lateness *late, uint64_t hash) {
    if (late->count < LATE_DEVICES_MAX)
        late->devices[late->count++] = hash;
    else
        late->is_total = true;
}

/* What a broker tells readers and other brokers with each renewal. */
struct run_report {
    bool is_open; /* it may have points that are not in pages */
    struct lateness late;
    int64_t backlog_bytes;
    uint64_t log_from; /* pages have all of its log before this offset */
    uint64_t log_end;
};

struct lease {
    uint64_t journal;
    const char *broker; /* see struct registry */
    uint64_t watcher;   /* the id under which its broker owns alerts, which outlasts a run */
    int64_t confirmed_epoch;
    int64_t renewals; /* that MongoDB has confirmed */
    struct run_report report;
};

struct epochs {
    int64_t current;
    int64_t
        flushing; /* the last before which brokers are to store all that they have acknowledged */
    int64_t registry;  /* counts the changes of users, gateways, devices and alerts */
    int64_t writers;   /* counts the times that a process has begun to write beside others */
    int64_t called_ms; /* when idle brokers were last asked to show life */
};

/* The lease runs from before this call. A database that has forgotten a renewal was dropped or
 * restored: that sets `was_lost`, and the next call begins anew. */
MUST_USE bool lease_renew(struct mongo_link *link, struct lease *lease, bool *was_lost,
                          struct epochs *epochs, struct error *error);

MUST_USE bool lease_read_epochs(struct mongo_link *link, struct epochs *epochs,
                                struct error *error);

/* Whether the database knows of that many renewals. */
MUST_USE bool lease_is_known(struct mongo_link *link, uint64_t journal, int64_t renewals,
                             bool *known, struct error *error);
/* Shows life and gives the report, without renewing the lease. If it `ends`, the run is over. */
MUST_USE bool lease_report(struct mongo_link *link, const struct lease *lease, bool ends,
                           struct error *error);

/* For an earlier run of this broker, whose journal the present one has. */
MUST_USE bool lease_end_earlier(struct mongo_link *link, uint64_t journal, const char *broker,
                                struct error *error);

/* Both return once every running broker knows, or has stopped relying on its memory. The second is
 * for a process that has just got its lease, and comes before its first write. */
MUST_USE bool lease_announce_registry(struct mongo_link *link, struct error *error);
MUST_USE bool lease_announce_writer(struct mongo_link *link, uint64_t journal, struct error *error);

/* For a change that has failed, but that MongoDB may have made all the same. It leaves the link's
 * `code` as it was. */
void lease_announce_doubtful(struct mongo_link *link);
/* Waits in the same way, for an epoch that was raised at this steady time. */
MUST_USE bool lease_await_readers(struct mongo_link *link, int64_t raised_at, struct error *error);

/* Adds the condition that a run holds a lease to the filter, and returns that. */
bson_t *lease_if_alive(bson_t *filter);

MUST_USE bool lease_is_held(struct mongo_link *link, uint64_t journal, bool *held,
                            struct error *error);

MUST_USE bool lease_raise_epoch(struct mongo_link *link, bool flushes, int64_t *epoch,
                                struct error *error);

/* How many brokers may still be writing by an earlier epoch. */
MUST_USE bool lease_count_behind(struct mongo_link *link, int64_t epoch, int64_t *count,
                                 struct error *error);
