#include "engine/write/admission.h"

#include "base/clock.h"
#include "engine/store/registry/tombstones.h"
#include "schema/values/document.h"
#include "schema/values/marker.h"

/* Where gateways have different owners, a device that an admin moves is noticed within this. */
enum { GATEWAY_TRUSTED_MS = 2000 };

typedef bool point_test(struct batch *batch, struct job *job, const struct pending *point);

/* Those behind a point that stays are done once that is, or else lead the next job. */
static void take_out(struct batch *batch, struct job *job, point_test *goes) {
    struct buffer *points = &job->points;
    size_t kept = 0;
    for (size_t at = 0, size; at < points->size; at += size) {
        const struct pending *point = pending_at(points, at);
        size = pending_size(point);
        if (!goes(batch, job, point)) {
            memmove(points->data + kept, point, size);
            kept += size;
        } else if (kept == 0) {
            job->done_mark = MAX_OF(job->done_mark, pending_mark(point));
        }
    }
    if (kept < points->size)
        job->may_write_partial = job->ring.overdue = true;
    points->size = kept;
    if (kept == 0) {
        job->outcome = JOB_DONE;
        job->ring.overdue = false;
    }
}

static bool is_of_earlier_run(const struct batch *batch, const struct job *job) {
    return !batch->is_replay &&
           pending_at(&job->points, 0)->position < journal_first_of_run(batch->writing->journal);
}

static void note_tombstone(void *context, const char *device, const struct marks *marks) {
    struct batch *batch = context;

    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (strcmp(job->device.id, device) == 0)
            job->done_mark = MAX_OF(job->done_mark, lineage_covered(job->lineage, marks));
}

static bool was_stored(struct batch *batch, struct job *job, const struct pending *point) {
    return pending_mark(point) <= job->done_mark ||
           (!batch->is_replay && rejects_was_replayed(batch->writing->rejects, point->position));
}

/* Also the points of this run may have been stored by another, by way of the log. */
static bool take_out_stored(struct batch *batch, struct error *error) {
    bson_t ids = BSON_INITIALIZER;
    size_t count = 0;
    for (const struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (!job->ring.placed || batch->is_replay)
            BCON_APPEND(&ids, INDEX_KEY(count++), BCON_UTF8(job->device.id));
    bool ok = tombstones_find(&batch->link, &ids, note_tombstone, batch, error);
    bson_destroy(&ids);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++)
        if (job_is_open(job) && (job->done_mark > 0 || is_of_earlier_run(batch, job)))
            take_out(batch, job, was_stored);
    return ok;
}

/* Whether a point came through a gateway, other than `except`. */
static bool has_gateway(const struct job *job, uint64_t except) {
    for (size_t at = 0; at < job->points.size; at += pending_size(pending_at(&job->points, at))) {
        uint64_t gateway = pending_at(&job->points, at)->gateway;
        if (gateway != 0 && gateway != except)
            return true;
    }
    return false;
}

static bool has_detour(const struct job *job) {
    return job->ring.location.gateway != 0 && has_gateway(job, job->ring.location.gateway);
}

bool admission_needs_record(const struct batch *batch, const struct job *job) {
    return !job->ring.placed || job->ring.has_new_tags || has_detour(job) ||
           (batch->writing->owners->has_several &&
            clock_steady_ms() - job->ring.placed_at > GATEWAY_TRUSTED_MS && has_gateway(job, 0));
}

static void place(struct ring_state *ring, const struct enrolment *enrolment, int64_t now) {
    bool is_same_ring = ring->location.version == enrolment->location.version;
    ring->location = enrolment->location;
    ring->placed_at = now;
    ring->has_new_tags = false;
    if (ring->placed && is_same_ring)
        return;
    /* Should a new device have pages after all, its first insert will find that out, unless they
     * are later ones that we wrote as the database was being dropped. */
    ring->loaded = enrolment->outcome == ENROLMENT_NEW && ring->newest_page.end == 0;
    ring->placed = true;
    ring->is_ours = false;
    ring->folded = 0;
    int64_t heard_ms = ring->location.heard_ms;
    if (!is_same_ring || heard_ms > ring->heard.time_ms)
        ring->heard = (struct last_heard){.time_ms = heard_ms, .position_ms = heard_ms};
    newest_page_free(&ring->newest_page);
}

struct mirroring {
    struct mirror *mirror;
    uint64_t generation;
};

static void mirror_record(void *context, const bson_t *record) {
    const struct mirroring *mirroring = context;
    mirror_add_written(mirroring->mirror, mirroring->generation, record);
}

static bool has_only_markers(const struct job *job) {
    for (size_t at = 0; at < job->points.size; at += pending_size(pending_at(&job->points, at)))
        if (!row_is_marker(pending_at(&job->points, at)->row))
            return false;
    return true;
}

static bool always(struct batch *batch, struct job *job, const struct pending *point) {
    (void)batch, (void)job, (void)point;
    return true;
}

static bool place_devices(struct batch *batch, struct error *error) {
    int64_t now = clock_steady_ms();
    struct mirror *mirror = &batch->writing->head->mirror;
    struct mirroring mirroring = {.mirror = mirror, .generation = mirror->generation};
    size_t wanted = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (job_is_open(job) && admission_needs_record(batch, job))
            batch->enrolments[wanted++] = (struct enrolment){.device = &job->device,
                                                             .owner = job,
                                                             .only_if_known = has_only_markers(job),
                                                             .is_live = !batch->is_replay};
    if (wanted > 0 &&
        !(write_lease_confirm_database(batch->writing->write_lease, &batch->link, error) &&
          registry_enrol(batch->writing->registry, &batch->link, batch->enrolments, wanted,
                         (struct record_listener){.visit = mirror_record, .context = &mirroring},
                         error)))
        return false;
    for (const struct enrolment *enrolment = batch->enrolments;
         enrolment < batch->enrolments + wanted; enrolment++) {
        struct job *job = enrolment->owner;
        if (enrolment->outcome == ENROLMENT_KNOWN || enrolment->outcome == ENROLMENT_NEW) {
            place(&job->ring, enrolment, now);
            if (enrolment->outcome == ENROLMENT_NEW && job->ring.loaded)
                write_through_new_ring(batch_ring(batch, job));
            continue;
        }
        job->ring.placed = false;
        if (enrolment->outcome == ENROLMENT_UNKNOWN)
            take_out(batch, job, always);
        else if (enrolment->outcome == ENROLMENT_REFUSED)
            batch_reject(batch, job, 0, SIZE_MAX, enrolment->cause, false);
        else if (enrolment->outcome == ENROLMENT_FROZEN)
            job->outcome = JOB_HELD;

        else
            batch_hold(batch, job, "its record in devices has no valid collection, m and n");
    }
    return true;
}

/* The registry was out of reach when its block was made. */
static bool has_other_source(const struct job *job) {
    return sources_conflict(job->ring.location.source, job->device.source_hash);
}

static bool refuse_if_foreign(struct batch *batch, struct job *job, const struct pending *point) {
    bool is_foreign =
        owners_differ(batch->writing->owners, point->gateway, job->ring.location.gateway);
    if (!job_is_open(job) || !(is_foreign || (point->is_of_first_source && has_other_source(job))))
        return false;
    if (!row_is_marker(point->row) &&
        !refusals_add(&batch->refusals, job, point, is_foreign ? FOREIGN_GATEWAY : OTHER_SOURCE,
                      false))
        job->outcome = JOB_HELD;
    return job_is_open(job);
}

static bool take_out_foreign(struct batch *batch, struct error *error) {
    bool is_fresh = false;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        if (!job_is_open(job) || !(has_detour(job) || has_other_source(job)))
            continue;
        if (!is_fresh &&
            !(is_fresh = owners_refresh(batch->writing->owners, &batch->link, false, error)))
            return false;
        uint64_t done_before = job->done_mark;
        take_out(batch, job, refuse_if_foreign);
        /* Before a write moves the mark past them. */
        if (!refusals_flush(&batch->refusals, error)) {
            job->done_mark = done_before;
            job->outcome = JOB_FAILED;
            return false;
        }
    }
    return true;
}

bool admission_run(struct batch *batch, struct error *error) {
    return take_out_stored(batch, error) && place_devices(batch, error) &&
           take_out_foreign(batch, error);
}
