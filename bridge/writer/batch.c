#include "bridge/writer/batch.h"

#include "base/clock.h"
#include "bridge/media/reclaim.h"
#include "bridge/registry/journals.h"
#include "bridge/writer/rings.h"
#include "bridge/writer/run.h"

/* Another broker cannot win this often without moving the ring on. */
enum { MISSES_BEFORE_HOLDING = 8 };

static size_t index_of(const struct batch *batch, const struct job *job) {
    return (size_t)(job - batch->jobs);
}

static void count(struct batch *batch, enum counter counter, int64_t amount) {
    counter_add(&batch->services->counters, counter, amount);
}

/* A job that is still open is one that has FAILED unless a later step says otherwise. */
static bool is_open(const struct job *job) {
    return job->outcome == JOB_FAILED;
}

/* Sends the messages of up to `most` points, from offset `first` on, to `rejects`. */
static void reject_points(struct batch *batch, struct job *job, size_t first, size_t most,
                          const char *cause, bool partial) {
    uint64_t previous = 0;
    job->outcome = JOB_DONE;
    for (size_t at = first; at < job->points.size && most > 0;
         at += pending_size(pending_at(&job->points, at)), most--) {
        const struct pending *point = pending_at(&job->points, at);
        struct message message;
        struct reject reject = {.message = &message,
                                .device = job->device->id,
                                .cause = cause,
                                .partial = partial,
                                .shared = job->device->is_named_by_payload};
        journal_reader_seek(&batch->reader, point->position);
        if (point->position != previous &&
            journal_reader_next(&batch->reader, &message, &reject.position) &&
            reject.position == point->position &&
            !rejects_record(&batch->services->rejects, &reject, &batch->rejects)) {
            job->outcome = JOB_HELD;
            break;
        }
        previous = point->position;
        batch->rejected_marks[index_of(batch, job)] = pending_mark(point);
    }
    journal_reader_close(&batch->reader);
}

/* The points wait for an admin to mend the ring, but not at the cost of every other device. */
static void hold(struct batch *batch, struct job *job, const char *cause) {
    job->outcome = JOB_HELD;
    log_limited(&batch->services->log, &batch->held_limit, LOG_LEVEL_ERROR,
                "device %s cannot be stored, so its points %s: %s; run `ringstore verify`",
                job->device->id, job->urgent ? "go to rejects" : "wait in the journal", cause);
    if (job->urgent && !atomic_load(&batch->services->draining))
        reject_points(batch, job, 0, SIZE_MAX, cause, false);
}

static bool place_devices(struct batch *batch, struct error *error) {
    size_t wanted = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (!job->ring.placed)
            batch->enrolments[wanted++] = (struct enrolment){.device = job->device, .owner = job};
    if (!registry_enrol(&batch->services->registry, &batch->link, batch->enrolments, wanted, error))
        return false;
    for (const struct enrolment *enrolment = batch->enrolments;
         enrolment < batch->enrolments + wanted; enrolment++) {
        struct job *job = enrolment->owner;
        if (enrolment->outcome == ENROLMENT_REFUSED) {
            reject_points(batch, job, 0, SIZE_MAX, enrolment->cause, false);
        } else if (enrolment->outcome == ENROLMENT_KNOWN || enrolment->outcome == ENROLMENT_NEW) {
            job->ring.placement = enrolment->placement;
            job->ring.placed = true;
            /* Should a new device have pages after all, its first insert will find that out. */
            job->ring.loaded = enrolment->outcome == ENROLMENT_NEW;
            job->ring.has_position = job->ring.has_position && !job->ring.loaded;
            ring_head_free(&job->ring.head);
        } else if (enrolment->outcome == ENROLMENT_FROZEN) {
            job->outcome = JOB_HELD;
        } else if (enrolment->outcome == ENROLMENT_ABANDONED) {
            hold(batch, job, "its resize was interrupted, and must be run again");
        } else {
            hold(batch, job, "its record in devices has no valid collection, m and n");
        }
    }
    return true;
}

static bool load_head(struct batch *batch, struct job *job, struct error *error) {
    struct ring_state *ring = &job->ring;
    int64_t end_before = ring->head.end;
    enum ring_reading reading =
        ring_load_head(&batch->link, job->device->id, &ring->placement, &ring->head, error);
    if (reading == RING_READ && !ring_pass_expired(&batch->link, job->device->id, &ring->placement,
                                                   end_before, &ring->head, error)) {
        ring->placement.end_seen = MAX_OF(ring->placement.end_seen, end_before);
        reading = RING_UNREACHABLE;
    }
    ring->loaded = reading == RING_READ;
    if (reading == RING_DAMAGED)
        hold(batch, job, error->message);
    if (ring->head.end != end_before)
        ring->misses = 0;
    return reading != RING_UNREACHABLE;
}

static bool load_heads(struct batch *batch, struct error *error) {
    uint64_t journal = batch->services->journal_id;
    size_t loaded = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        struct plan *plan = &batch->plans[index_of(batch, job)];
        plan_skip_covered(plan, job, journal);
        if (is_open(job) && (!job->ring.loaded || plan_lacks_rows(plan, job))) {
            /* The size of a stored page was not known when the batch was put together. */
            if (loaded > batch->services->memory.batch) {
                job->outcome = JOB_DONE;
                continue;
            }
            if (!load_head(batch, job, error))
                return false;
            loaded += job->ring.head.rows.size;
            plan_skip_covered(plan, job, journal);
        }
        if (job->ring.loaded && job->ring.unconfirmed) {
            count(batch, COUNTER_STORED, plan->covered);
            count(batch, COUNTER_PAGE_WRITES, plan->covered > 0);
            job->ring.unconfirmed = false;
            job->ring.overdue = job->may_write_partial = plan->covered == 0;
        }
    }
    return true;
}

static bool drop_settled_marks(struct batch *batch, struct error *error) {
    struct marks others = {0};
    bool ok = true;
    for (const struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        for (size_t i = 0; ok && i < job->ring.head.marks.count; i++)
            ok = marks_set(&others, job->ring.head.marks.list[i].journal, 0) || FAIL_MEMORY(error);
    marks_remove(&others, batch->services->journal_id);
    ok = ok && journals_look_up(&batch->link, &others, error);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct marks *marks = &job->ring.head.marks;
        for (size_t i = marks->count; i-- > 0;)
            if (marks->list[i].position <= marks_get(&others, marks->list[i].journal))
                marks_remove(marks, marks->list[i].journal);
    }
    marks_free(&others);
    return ok;
}

static void succeed(struct batch *batch, struct job *job) {
    struct plan *plan = &batch->plans[index_of(batch, job)];
    count(batch, COUNTER_STORED, plan->write.count);
    count(batch, COUNTER_REPEATS, plan->repeats);
    count(batch, COUNTER_PAGE_WRITES, plan->write.count > 0);
    count(batch, COUNTER_FILES_STORED, plan->files);
    /* What cannot be noted or reclaimed now, a sweep finds later. */
    bool noted = buffer_append(&batch->files.dead, plan->dead.data, plan->dead.size);
    (void)noted;
    plan_succeeded(plan, job);
    job->outcome = JOB_DONE;
}

static bool plan_job(struct batch *batch, struct job *job, struct error *error) {
    struct plan *plan = &batch->plans[index_of(batch, job)];
    struct ring_state *ring = &job->ring;
    if (!plan_is_wanted(plan, job)) {
        ring->overdue = false;
        job->outcome = JOB_DONE;
        return true;
    }
    if (ring->misses >= MISSES_BEFORE_HOLDING) {
        ring->misses = 0;
        hold(batch, job, "its next page is not as its newest page says");
        return true;
    }
    struct suspects suspects =
        repeats_find_suspects(&job->points, plan->first, ring->head.latest_ms);
    if (suspects.any_stored && !ring_load_recent(&batch->link, job->device->id, &ring->placement,
                                                 ring->head.end, &suspects, &plan->seen, error))
        return false;
    if (!plan_build(plan, job, batch->services->journal_id, suspects.any))
        return FAIL_MEMORY(error);
    if (plan->last_mark == 0)
        reject_points(batch, job, plan->first, 1,
                      "a point is too large for the page size that its device is registered with",
                      true);
    else if (plan->write.count == 0)
        succeed(batch, job);
    else if (batch->services->takes_points && run_is_possible(plan, job))
        return run_write(batch->services, &batch->link, plan, job, suspects.any, error);
    return true;
}

/* Halves the write until the point at fault stands alone, and rejects that one. */
static void narrow_down(struct batch *batch, struct job *job, const char *cause) {
    struct plan *plan = &batch->plans[index_of(batch, job)];
    job->outcome = JOB_DONE;
    job->ring.overdue = true;
    job->ring.write_limit = MAX_OF(1, plan->write.count / 2);
    if (plan->write.count > 1)
        return;
    size_t at = plan->first;
    while (pending_mark(pending_at(&job->points, at)) != plan->last_mark)
        at += pending_size(pending_at(&job->points, at));
    reject_points(batch, job, at, 1, cause, true);
}

static bool write_files(struct batch *batch, struct error *error) {
    enum lookup outcome = LOOKUP_FOUND;
    for (struct job *job = batch->jobs;
         outcome != LOOKUP_TRY_LATER && job < batch->jobs + batch->count; job++) {
        if (is_open(job) &&
            (outcome = files_prepare(&batch->files, job, &batch->plans[index_of(batch, job)],
                                     error)) == LOOKUP_GONE)
            narrow_down(batch, job, error->message);
    }
    /* It keeps the decoded message, whose further points may fill many pages. */
    journal_reader_close(&batch->files.retrieval.reader);
    bool ok = outcome != LOOKUP_TRY_LATER && depot_flush(&batch->files.depot, error);
    depot_clear(&batch->files.depot);
    return ok;
}

static void reclaim_files(struct batch *batch) {
    struct buffer *dead = &batch->files.dead;
    if (media_reclaim(&batch->link, batch->services->file_cache, dead, &(struct error){""}))
        count(batch, COUNTER_FILES_RECLAIMED, dead_files_count(dead));
    buffer_free(dead);
}

static void settle(struct batch *batch, const struct mongo_statement *statement) {
    struct job *job = statement->owner;
    if (statement->outcome == MONGO_APPLIED) {
        succeed(batch, job);
    } else if (statement->outcome == MONGO_REFUSED) {
        struct error error;
        error_set(&error, "MongoDB refuses the point: %s", statement->cause);
        narrow_down(batch, job, error.message);
    } else {
        job->ring.loaded = false;
        job->ring.unconfirmed = true;
        if (statement->outcome != MONGO_UNKNOWN)
            job->ring.misses++;
        job->outcome = statement->outcome == MONGO_UNKNOWN ? JOB_FAILED : JOB_DONE;
        count(batch, COUNTER_CONFLICTS, 1);
    }
}

/* Writes, in one command, the open jobs that are in the same collection as `leader` and use the
 * same verb. */
static bool write_group(struct batch *batch, const struct job *leader, struct error *error) {
    bool inserts = plan_inserts(&batch->plans[index_of(batch, leader)], leader);
    size_t size = 0;
    bool ok = true;
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        const struct plan *plan = &batch->plans[index_of(batch, job)];
        if (!is_open(job) || plan_inserts(plan, job) != inserts ||
            strcmp(job->ring.placement.collection, leader->ring.placement.collection) != 0)
            continue;
        struct mongo_statement *statement = &batch->statements[size++];
        statement->owner = job;
        statement->document = bson_new();
        ok = (inserts ? page_build_insert : page_build_update)(&plan->write, statement->document) ||
             FAIL(error, "cannot build a page");
    }
    if (ok && clock_steady_ms() >= atomic_load(&batch->services->may_write_until))
        ok = FAIL(error, LEASE_LAPSED);
    bool built = ok;
    ok = ok && mongo_write(&batch->link, inserts ? MONGO_INSERT : MONGO_UPDATE,
                           leader->ring.placement.collection, batch->statements, size, error);
    for (size_t i = 0; i < size; i++) {
        if (built)
            settle(batch, &batch->statements[i]);
        bson_destroy(batch->statements[i].document);
    }
    return ok;
}

/* Before the next write moves the mark past them, or a crash would lose them without a trace. */
static bool store_rejects(struct batch *batch, struct error *error) {
    bool ok = rejects_store(&batch->services->rejects, &batch->link, &batch->rejects, error);
    buffer_free(&batch->rejects);
    for (size_t i = 0; i < batch->count; i++) {
        if (ok)
            batch->jobs[i].done_mark = MAX_OF(batch->jobs[i].done_mark, batch->rejected_marks[i]);
        else if (batch->rejected_marks[i] > 0)
            batch->jobs[i].outcome = JOB_FAILED;
    }
    return ok;
}

bool batch_run(struct batch *batch, struct error *error) {
    for (size_t i = 0; i < batch->count; i++) {
        batch->jobs[i].outcome = JOB_FAILED;
        batch->jobs[i].ring.overdue = batch->jobs[i].may_write_partial;
        batch->rejected_marks[i] = 0;
    }
    bool ok =
        place_devices(batch, error) && load_heads(batch, error) && drop_settled_marks(batch, error);
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !is_open(&batch->jobs[i]) || plan_job(batch, &batch->jobs[i], error);
    ok = ok && (batch->lane != LANE_FILES || write_files(batch, error));
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !is_open(&batch->jobs[i]) || write_group(batch, &batch->jobs[i], error);
    reclaim_files(batch);
    ok = store_rejects(batch, error) && ok;
    for (size_t i = 0; i < batch->count; i++)
        plan_free(&batch->plans[i]);
    return ok;
}
