/* The pending points that the log does not have yet.
 *
 * Points that a page is about to take are left out, unless there is a feed. A feed must get only
 * what will be stored, so a point that might be a repeat or be refused is left to a writer.
 *
 * Threads: one at a time. */
#pragma once

#include "engine/memory/blocks/blocks.h"
#include "engine/store/registry/lease.h"

/* Set those before `has_more`. */
struct log_round {
    bool has_feeds;
    bool has_peers; /* other brokers, which may have stored a point that a device re-sends */
    bool postpones; /* another round follows within half a second */
    size_t size_max;
    /* It must not call the blocks. False when out of memory. */
    bool (*take)(void *context, const struct device_identity *device, const struct buffer *points);
    void *context;

    bool has_more;
    bool has_postponed;
};

/* The points that it gives count as logged from then on. */
MUST_USE bool blocks_take_unlogged(struct blocks *blocks, struct log_round *round);

/* For a writer that logs its job's points itself. */
uint64_t blocks_logged_mark(struct blocks *blocks, const struct job *job);
void blocks_note_logged(struct blocks *blocks, const struct job *job, uint64_t mark,
                        int64_t latest_ms);

struct log_standing {
    struct lateness late;
    bool has_stuck;
    bool has_new_stuck; /* since the last call */
};

/* A point is late once it has waited for `patience_ms`. `lacks_log` lifts the thrifty budget. */
struct log_standing blocks_review_log(struct blocks *blocks, int64_t patience_ms, bool lacks_log);

/* The log is gone, so all pending points go to it again. */
void blocks_forget_log(struct blocks *blocks);
