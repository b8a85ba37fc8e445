/* A running broker's alerts. The engine thread judges points and timers, and posts to MQTT. One
 * thread shares instances and history through MongoDB, and one calls the webhooks.
 *
 * Threads: safe from any. `lock` covers the state table, the notifications and the state log, and
 * is held across writes to the disk. The host's thread never takes it. */
#pragma once

#include "base/counters.h"
#include "base/thread.h"
#include "engine/alerts/state_log.h"
#include "engine/config/state_file.h"
#include "engine/journal/journal.h"
#include "engine/memory/observers.h"
#include "engine/memory/outbox.h"
#include "engine/mongo/mongo.h"

/* Set those down to `journal_max`, and zero the rest. */
struct alerts {
    const struct log *log;
    struct counters *counters;
    struct outbox *outbox;
    struct state_file *state;
    const char *broker; /* its name */
    struct journal *journal;
    int64_t journal_max;

    struct event work_to_share;
    struct event work_for_webhooks;
    _Atomic int64_t hold_ms;      /* for how long a new notification waits for MongoDB */
    _Atomic bool is_deaf;         /* a bridge has no connection */
    _Atomic uint64_t hang_ups;    /* each may have lost what was posted */
    _Atomic uint64_t rules_count; /* of changes to them */

    bool are_rules_unsaved;
    struct log_limit save_limit;
    uint64_t rules_digest; /* only for the thread that refreshes them */

    pthread_mutex_t lock;
    struct state_table table;
    struct notifications notifications;
    struct state_log state_log;
    struct judged replayed; /* the last point that an earlier run has judged */
    uint64_t posted;        /* these five are numbers of notifications */
    uint64_t published;
    uint64_t stored;
    uint64_t labelled;
    uint64_t offered; /* to the webhooks */
    int64_t looked_at;
    int64_t problems_at;
    _Atomic uint64_t moves; /* of devices that had alerts */
    uint64_t hang_ups_seen;
    int64_t started;     /* steady time */
    int64_t quiet_until; /* the same */
    bool is_replaying;
    json_t *deliveries; /* by rule: how its webhook last fared, until that is stored */
    struct log_limit overflow_limit;
};

/* Call alerts_close in any case, after the threads have stopped. */
MUST_USE bool alerts_open(struct alerts *alerts, const char *folder, size_t memory,
                          struct error *error);
void alerts_close(struct alerts *alerts);
/* Once the engine thread has stopped. */
void alerts_finish(struct alerts *alerts);

struct observer alerts_observer(struct alerts *alerts);
bool alerts_have_rules(struct alerts *alerts);
/* Whether there are rules, or anything that is left to share or to deliver. */
bool alerts_are_in_use(struct alerts *alerts);

/* A copy is kept in the state file, for a start without MongoDB. One thread calls it. */
MUST_USE bool alerts_refresh_rules(struct alerts *alerts, struct mongo_link *link,
                                   struct error *error);

/* Moves the alerts of devices that were renamed or merged. Call it after reading anything that
 * would otherwise end them. */
MUST_USE bool alerts_follow_moves(struct alerts *alerts, struct mongo_link *link,
                                  struct error *error);

/* For a bridge, on its own thread. */
void alerts_note_connection(struct alerts *alerts, bool is_connected);

/* For the parts of this folder. Unlocking writes the state log, and then passes on what is due. */
void alerts_lock(struct alerts *alerts);
void alerts_unlock(struct alerts *alerts);
/* The notification has reached these channels, or is given up for them. */
void alerts_settle(struct alerts *alerts, uint64_t number, unsigned channels);
