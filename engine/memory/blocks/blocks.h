/* The memory block of each active device, and the choice of which to write next.
 *
 * A block with a full page is written at once. Other blocks are written oldest first, once they
 * are due, as pacing.h allows; short memory or a crowded journal lifts both conditions.
 *
 * No block may take the memory of the others. Past its share, its further points are deferred: they
 * stay in the journal, and the engine reads that a second time for them when there is room.
 *
 * Blocks that MongoDB has failed are tried again in batches of their own, by one writer of a pool
 * at a time. So a shard that is down holds up neither the other writers nor the other devices.
 *
 * Threads: safe from any. A block is with one writer at a time, so a device's pages are written
 * strictly one after another. `now` is steady time. */
#pragma once

#include "base/thread.h"
#include "engine/memory/blocks/blocks_config.h"
#include "engine/memory/blocks/job.h"
#include "schema/decode/decode.h"

struct blocks;

MUST_USE struct blocks *blocks_create(const struct blocks_config *config);
void blocks_destroy(struct blocks *blocks);

/* False when out of memory. Adding a point again does nothing. */
MUST_USE bool blocks_add(struct blocks *blocks, const struct point *point, uint64_t position,
                         int64_t arrival_ms);

/* The second reading: where it should go on, or UINT64_MAX if no block wants it to. */
uint64_t blocks_plan_refill(struct blocks *blocks, int64_t now);

/* It has offered all from there up to `read_before`. If it `has_caught_up` with the first reading,
 * that takes over again. */
void blocks_note_refill(struct blocks *blocks, uint64_t read_before, bool has_caught_up);
bool blocks_is_refilling(struct blocks *blocks, const char *device);
MUST_USE bool blocks_refill(struct blocks *blocks, const struct point *point, uint64_t position,
                            int64_t arrival_ms);

/* The id hash of the gateway that a device belongs to, as far as is known; or 0. */
uint64_t blocks_find_gateway(struct blocks *blocks, const char *device);

/* Who holds the id. False for a device without a block. */
bool blocks_find_source(struct blocks *blocks, const char *device, source_hash *source);

/* All zeros for a device without a block, or whose ring may have been rewritten. */
struct block_news {
    int64_t latest_ms; /* the greatest time of the points that it has been given */
    int64_t interval_ms;
};

struct block_news blocks_find_news(struct blocks *blocks, const char *device);

/* Takes up what may change in a type. */
void blocks_follow_types(struct blocks *blocks, const struct types *types);

/* Gives the files in `row`, a copy of the point's, their ids. False when out of memory. */
MUST_USE bool blocks_name_files(struct blocks *blocks, const struct point *point, uint8_t *row);

/* Whether that has ever been called. */
bool blocks_have_files(struct blocks *blocks);

/* Raised when a writer of this pool has work: by the call below, and by a claim that leaves some.
 */
struct event *blocks_work(struct blocks *blocks, enum writer_pool pool);
void blocks_wake_writers(struct blocks *blocks, int64_t now);
/* Fills zeroed jobs with up to `size_max` bytes of work, and returns how many. */
size_t blocks_claim(struct blocks *blocks, enum writer_pool pool, struct job *jobs,
                    size_t count_max, size_t size_max, int64_t now);

bool blocks_have_failed(struct blocks *blocks);

/* See pacing.h. */
bool blocks_are_thrifty(struct blocks *blocks);
/* Takes the jobs back and zeroes them. Returns whether any block's last job failed. */
bool blocks_finish(struct blocks *blocks, struct job *jobs, size_t count, int64_t now);

/* Makes the points before this journal position urgent; UINT64_MAX flushes everything. */
void blocks_hurry(struct blocks *blocks, uint64_t before_position);
/* The same, but later calls of that one do not undo it. */
void blocks_flush(struct blocks *blocks, uint64_t before_position);

/* While this is on, writers get no work. */
void blocks_withhold(struct blocks *blocks, bool withholds);

/* Defers the points that wait for a writer, so they are decoded once more. */
void blocks_redo(struct blocks *blocks);

/* Until this is called, a job is at most one page. */
void blocks_allow_runs(struct blocks *blocks, bool allowed);

/* The database or its rings have changed: every device must register and look at its ring again. */
void blocks_forget_rings(struct blocks *blocks);

/* The registry must not hear of positions in a database that has been replaced. */
void blocks_forget_positions(struct blocks *blocks);

/* Changes whenever rings are forgotten or types are followed. */
uint64_t blocks_revision(struct blocks *blocks);
/* Whether the writes that were under way when rings were forgotten have ended. */
bool blocks_have_forgotten(struct blocks *blocks);

/* Frees the blocks that have long been idle, and more of them if memory is short. */
void blocks_reclaim(struct blocks *blocks, int64_t now);

/* Visits, once each, up to `most` blocks that were written before `written_before`. */
typedef void position_visitor(void *context, const struct device_identity *device,
                              const struct ring_state *ring);
size_t blocks_take_positions(struct blocks *blocks, size_t most, int64_t written_before,
                             position_visitor *visit, void *context);

/* For a position that could not be written. */
void blocks_put_back_position(struct blocks *blocks, const char *device, int64_t now);

/* Whether a point of this device from the message at `position` may still be unstored. */
bool blocks_need(struct blocks *blocks, const char *device, uint64_t position);
/* The oldest position among the blocks that will soon be written: those that have not failed, and
 * have no more than a few pages. UINT64_MAX if there is none. It looks at every block. */
uint64_t blocks_oldest_prompt(struct blocks *blocks);

/* All messages before this position have been offered to the blocks. */
void blocks_note_offered(struct blocks *blocks, uint64_t before_position);
uint64_t blocks_offered_before(struct blocks *blocks);
/* Returns whether they have been by the end of the wait. */
bool blocks_await_offered(struct blocks *blocks, uint64_t before_position, int64_t timeout_ms);

/* A copy of a block, for a query. */
struct block_snapshot {
    bool found;
    struct ring_state ring; /* without rows */
    struct buffer points;   /* the newest pending ones */
    int64_t count;
    int64_t left_out; /* older pending points that did not fit */
    bool has_deferred;
};

/* Fills a zeroed snapshot. False when out of memory; it is then empty. */
MUST_USE bool blocks_snapshot(struct blocks *blocks, const char *device, size_t size_max,
                              struct block_snapshot *snapshot);
void block_snapshot_free(struct block_snapshot *snapshot);

/* Visits the devices that are not known to be registered, or all. `visit` must not call the blocks.
 */
typedef void identity_visitor(void *context, const struct device_identity *device);
void blocks_visit_devices(struct blocks *blocks, bool all, identity_visitor *visit, void *context);

struct blocks_status {
    size_t memory;
    size_t devices;
    bool has_deferred;
    uint64_t oldest_position; /* UINT64_MAX when nothing is pending */
    int64_t oldest_arrival_ms;
    uint64_t
        oldest_unstuck_position; /* the same, without the blocks that the log goes on without */
};

struct blocks_status blocks_measure(struct blocks *blocks);
/* So much of their limit is now used by another part. */
void blocks_lend(struct blocks *blocks, size_t size);
bool blocks_have_room(struct blocks *blocks);
