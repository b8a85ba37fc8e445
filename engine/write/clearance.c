#include "engine/write/clearance.h"

#include "engine/store/rollups/fold.h"

bool clearance_is_given(const struct job *job) {
    const struct ring_state *ring = &job->ring;
    struct ring_shape shape = ring->placement.shape;
    int64_t page_end = ring->head.end - ring_index_of(shape, ring->head.end) + shape.m;
    return !ring_has_rollups(ring, &job->device) || ring->folded >= ring_oldest(shape, page_end);
}

static bool may_write(void *permit, struct error *error) {
    return permit_check(permit, error);
}

bool clearance_seek(struct batch *batch, struct job *job, struct error *error) {
    const struct writing *writing = batch->writing;
    struct ring_state *ring = &job->ring;
    if (clearance_is_given(job))
        return true;
    struct fold fold = {{&batch->link, job->device.id, may_write, writing->permit},
                        &job->device.rollups,
                        writing->memory->batch,
                        writing->memory->page,
                        .head = EMPTY_ROLLUP_HEAD};
    struct written_ring written = batch_ring(batch, job);
    written.ticket = cache_ticket(written.cache);
    bool ok = fold_step(&fold, error);
    write_through_rollups(
        written, ok && fold.placement.version == ring->placement.version ? &fold.head : NULL);
    if (ok && fold.placement.version == ring->placement.version) {
        ring->placement.has_rollups = fold.placement.has_rollups;
        /* If the ring is not where we think, the write will find that out. */
        ring->folded =
            fold.is_complete ? MAX_OF(fold.head.through, ring->head.end) : fold.head.through;
    }
    rollup_head_free(&fold.head);
    if (ok && clearance_is_given(job))
        return true;
    ring->placed = ring->placed && (!ok || fold.placement.version == ring->placement.version);
    if (ok)
        job->outcome = JOB_DONE;
    else if (error->code == ERROR_BUSY)
        job->outcome = JOB_HELD;
    else if (error->code == ERROR_NEWER)
        batch_await_upgrade(batch, job);
    else if (error->code == ERROR_DAMAGED)
        batch_hold(batch, job, error->message);
    return !job_is_open(job);
}
