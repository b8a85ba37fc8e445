/* One device's block. Private to this folder, and guarded by the lock of its `struct blocks`. */
#pragma once

#include "base/hash.h"
#include "base/heap.h"
#include "engine/memory/blocks/blocks_config.h"
#include "engine/memory/blocks/job.h"
#include "engine/memory/blocks/queue.h"
#include "schema/decode/decode.h"
#include "schema/media/file_id.h"

enum block_state {
    BLOCK_IDLE,    /* nothing pending */
    BLOCK_WAITING, /* for its partial page to become due */
    BLOCK_READY,
    BLOCK_CLAIMED,
    BLOCK_RESTING,  /* after a failure */
    BLOCK_RETRYING, /* ready, but MongoDB failed its last job */
};

struct block {
    struct heap_node node; /* first, so that a node is its block */
    enum block_state state;
    enum writer_pool pool;
    struct file_id next_file;
    uint8_t failures;
    bool failed;               /* its last job did */
    bool held;                 /* its last job was */
    int64_t since;             /* idle since, or resting until */
    struct block *prev, *next; /* in the list of its state */

    struct point_queue points;
    uint64_t known_mark; /* every point up to here is pending or stored */
    int64_t heard_ms;
    uint64_t last_marker;    /* its hash, or 0 */
    uint64_t readings_since; /* that one */
    struct ring_state ring;
    uint32_t generation; /* of the database that `ring` describes */

    uint64_t deferred_from; /* its points from this position on are only in the journal, or 0 */
    int64_t deferred_arrival_ms;
    bool is_refilling; /* the second reading of the journal has missed none of them */
    struct block *deferred_prev, *deferred_next;

    int64_t unannounced_since; /* 0 while the registry has its position */
    struct block *unannounced_prev, *unannounced_next;
    struct block *unplaced_prev, *unplaced_next; /* NULL once `ring` is placed */

    uint64_t logged_mark;        /* the log has its pending points up to here */
    int64_t logged_latest_ms;    /* the greatest time among those */
    int64_t unlogged_since;      /* coarse steady time */
    int64_t unlogged_arrival_ms; /* of the oldest unlogged point; a backlog's is long before that */
    uint32_t unlogged_count;
    bool is_stuck; /* held for so long that the log goes on without it */
    struct block *unlogged_prev, *unlogged_next; /* NULL while the log has all */

    struct device_identity device;
    char *new_tags;      /* they replace the device's when no job borrows those; or NULL */
    int64_t retagged_at; /* coarse steady time */
    UT_hash_handle hh;
    char texts[];
};

MUST_USE struct block *block_create(const struct point *point);
void block_destroy(struct block *block);
void block_follow_type(struct block *block, const struct device_type *type);
size_t block_memory(const struct block *block);

MUST_USE bool block_append(struct block *block, const struct point *point, uint64_t position,
                           int64_t arrival_ms);

/* The block must have a pending point. */
const struct pending *block_oldest(const struct block *block);
bool block_can_fill_page(const struct block *block);
bool block_wants_retagging(const struct block *block);

MUST_USE bool block_start_job(struct block *block, struct job *job,
                              const struct blocks_config *config, bool may_run);

/* Takes over what the job learned, and drops the points that it has dealt with. */
void block_finish_job(struct block *block, struct job *job, size_t rows_size_max);
void job_free(struct job *job);
