#include "engine/write/fold_before_overwrite.h"

#include "engine/store/rollups/fold.h"
#include "schema/values/document.h"
#include <string.h>

bool overwrite_is_folded(const struct job *job) {
    const struct ring_state *ring = &job->ring;
    struct ring_shape shape = ring->location.shape;
    int64_t page_end =
        ring->newest_page.end - ring_index_of(shape, ring->newest_page.end) + shape.m;
    return !ring_has_rollups(ring, &job->device) || ring->folded >= ring_oldest(shape, page_end);
}

static bool has_tiers(const struct rollup_head *head, const struct tiers *wanted) {
    struct tiers tiers = {0};
    for (size_t i = 0; i < head->tier_count; i++)
        tiers.list[i] = (struct tier){.every_s = (uint32_t)(head->tiers[i].every / SECOND_MS),
                                      .keep_s = (uint32_t)(head->tiers[i].keep / SECOND_MS)};
    return head->tier_count > 0 && !tiers_widen(&tiers, wanted);
}

/* What is wrong with a head is left for the fold to report. */
static bool take_progress(void *context, const bson_t *document, struct error *error) {
    (void)error;
    struct batch *batch = context;
    const char *device = rollup_device_of(document);
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    bool is_read = device && rollup_head_read(&head, document, &(struct error){0});
    for (struct job *job = batch->jobs; is_read && job < batch->jobs + batch->count; job++)
        if (strcmp(job->device.id, device) == 0 && head.ring == job->ring.location.version &&
            has_tiers(&head, &job->device.rollups))
            job->ring.folded = head.through;
    rollup_head_free(&head);
    return true;
}

bool fold_recall_progress(struct batch *batch, struct error *error) {
    bson_t ids = BSON_INITIALIZER;
    size_t count = 0;
    for (const struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (job_is_open(job) && plan_is_wanted(plan_of(batch, job), job) && job->ring.folded == 0 &&
            !overwrite_is_folded(job))
            BCON_APPEND(&ids, INDEX_KEY(count++), BCON_UTF8(job->device.id));
    bool ok = count < 2 || rollups_find_many(&batch->link, &ids, NULL, take_progress, batch, error);
    bson_destroy(&ids);
    return ok;
}

static bool may_write(void *write_lease, struct error *error) {
    return write_lease_check(write_lease, error);
}

bool fold_before_overwrite(struct batch *batch, struct job *job, struct error *error) {
    const struct writing *writing = batch->writing;
    struct ring_state *ring = &job->ring;
    if (overwrite_is_folded(job))
        return true;
    struct fold fold = {{&batch->link, job->device.id, may_write, writing->write_lease},
                        &job->device.rollups,
                        writing->memory->batch,
                        writing->memory->page,
                        .head = EMPTY_ROLLUP_HEAD};
    struct written_ring written = batch_ring(batch, job);
    written.ticket = cache_ticket(written.cache);
    bool ok = fold_step(&fold, error);
    write_through_rollups(
        written, ok && fold.location.version == ring->location.version ? &fold.head : NULL);
    if (ok && fold.location.version == ring->location.version) {
        ring->location.has_rollups = fold.location.has_rollups;
        /* If the ring is not where we think, the write will find that out. */
        ring->folded =
            fold.is_complete ? MAX_OF(fold.head.through, ring->newest_page.end) : fold.head.through;
    }
    rollup_head_free(&fold.head);
    if (ok && overwrite_is_folded(job))
        return true;
    ring->placed = ring->placed && (!ok || fold.location.version == ring->location.version);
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
