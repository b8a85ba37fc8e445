/* One device's turn with a writer. It is a copy, so the writer needs no lock while it works. */
#pragma once

#include "engine/journal/lineage.h"
#include "engine/memory/blocks/pending.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/last_heard.h"
#include "schema/pages/page.h"

/* What we know of a device's ring in MongoDB. */
struct ring_state {
    bool placed;           /* `location` is the registry's; until then its shape is the type's */
    bool loaded;           /* `newest_page` was true when last we looked */
    bool unconfirmed;      /* the last write may have been applied */
    bool overdue;          /* a partial write was allowed and has not succeeded yet */
    bool is_ours;          /* the write that gave `newest_page` was ours, so MongoDB must have it */
    bool has_new_tags;     /* which the registry has yet to hear of */
    uint16_t probes;       /* of this device alone, that found no shard; see reach.h */
    uint8_t misses;        /* writes in a row that left the ring where it was */
    int64_t write_limit;   /* fewer points a write, to single out a refused one; 0 for no limit */
    int64_t careful_until; /* seq; the points before it are written one at a time */
    int64_t folded;        /* seq; the rollups are known to have the points before it */
    struct last_heard heard;
    int64_t placed_at; /* steady time */
    struct ring_location location;
    struct newest_page newest_page;
};

enum { RUN_PAGES_MAX = 1000 };

/* Whether it stands at the start of a page, so that several can be written together. */
static inline bool ring_may_run(const struct ring_state *ring) {
    return ring_index_of(ring->location.shape, ring->newest_page.end) == 0 &&
           ring->write_limit == 0 && ring->misses == 0;
}

static inline bool ring_has_rollups(const struct ring_state *ring,
                                    const struct device_identity *device) {
    return ring->location.has_rollups || device->rollups.list->every_s > 0;
}

/* Devices that send files have writers of their own, so that others never wait behind them. */
enum writer_pool { POOL_READINGS, POOL_FILES, POOL_COUNT };

enum job_outcome {
    JOB_DONE,    /* or to be continued at once */
    JOB_FAILED,  /* MongoDB did not answer: try again later */
    JOB_HELD,    /* something is wrong with this device alone: try again later */
    JOB_CUT_OFF, /* MongoDB answers, but a shard that this device needs does not: try again later */
    JOB_OPEN,    /* only while its batch runs */
};

struct job {
    struct block *block;
    struct device_identity device;
    struct ring_state ring;
    struct buffer points;          /* the oldest pending ones */
    const struct lineage *lineage; /* of the journal that they are from; the writer sets it */
    enum writer_pool pool;         /* of its writer */
    bool is_retry;                 /* its last job failed. A batch has only such jobs, or none */
    bool may_write_partial;
    bool may_run; /* it has points for several pages */

    enum job_outcome outcome;
    uint64_t done_mark; /* the points up to here are stored or rejected */
};
