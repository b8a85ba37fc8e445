/* What the other runs mean for this one, as the lease thread last saw them.
 *
 * Threads: safe from any. The engine owns it. */
#pragma once

#include "engine/journal/journal.h"
#include "engine/store/registry/runs.h"

/* Set those down to `has_feeds`, and zero the rest. */
struct peers {
    struct journal *journal;
    const char *broker;
    const _Atomic uint64_t *announced; /* see scheduler.h */
    const _Atomic bool *has_feeds;

    _Atomic int64_t others; /* see peers_note */
    _Atomic bool has_orphans;
    _Atomic int64_t connected_at; /* the steady time since which MongoDB has answered us */

    /* No page may be written before the log of our last run is stored: because its points come
     * first and our journal lacks them, or so that marks tell which of its backlog the feeds have
     * had. */
    _Atomic bool awaits_takeover;
    _Atomic bool has_taken_over;
};

/* Whether its log is ours to store now. */
bool peers_is_orphan(const struct peers *peers, const struct broker_run *run);

/* Takes up the active runs, and returns how many others may write or have points that we lack. */
int64_t peers_note(struct peers *peers, const struct broker_runs *active);

/* Keeps the runs of other journals whose logs are open, with all that they may have logged since
 * their reports. Returns the size of what pages may lack of those logs. */
uint64_t peers_keep_open_logs(const struct peers *peers, struct broker_runs *active);
