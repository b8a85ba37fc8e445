#include "engine/write/batch.h"

#include "engine/store/files/reclaim.h"
#include "engine/store/registry/journals.h"
#include "engine/store/rings/page_commit.h"
#include "engine/store/rings/page_search.h"
#include "engine/store/rings/rings.h"
#include "engine/write/admission.h"
#include "engine/write/run.h"

/* Another broker cannot win this often without moving the ring on. */
enum { MISSES_BEFORE_HOLDING = 8 };

static size_t index_of(const struct batch *batch, const struct job *job) {
    return (size_t)(job - batch->jobs);
}

static void count(struct batch *batch, enum counter counter, int64_t amount) {
    counter_add(&batch->services->counters, counter, amount);
}

static struct page_reader reader_for(struct batch *batch, const struct job *job) {
    return (struct page_reader){&batch->link, job->device.id, &job->ring.placement,
                                batch->services->memory.page};
}

void batch_reject(struct batch *batch, struct job *job, size_t first, size_t most,
                  const char *cause, bool partial) {
    job->outcome = JOB_DONE;
    for (size_t at = first; at < job->points.size && most > 0;
         at += pending_size(pending_at(&job->points, at)), most--) {
        const struct pending *point = pending_at(&job->points, at);
        if (!refusals_add(&batch->refusals, job, point, cause, partial)) {
            job->outcome = JOB_HELD;
            break;
        }
        batch->rejected_marks[index_of(batch, job)] = pending_mark(point);
    }
}

void batch_hold(struct batch *batch, struct job *job, const char *cause) {
    job->outcome = JOB_HELD;
    log_limited(
        &batch->services->log, &batch->held_limit, LOG_LEVEL_ERROR,
        "device %s cannot be stored, so its points %s: %s; run `ringstore verify`", job->device.id,
        job->fills_journal ? "go to rejects, as the journal is nearly full" : "wait in the journal",
        cause);
    if (job->fills_journal && !atomic_load(&batch->services->draining))
        batch_reject(batch, job, 0, SIZE_MAX, cause, false);
}

/* Nothing is wrong with such a ring, so its points never go to `rejects`. */
static void await_upgrade(struct batch *batch, struct job *job) {
    job->outcome = JOB_HELD;
    log_limited(&batch->services->log, &batch->held_limit, LOG_LEVEL_ERROR,
                "device %s cannot be stored, so its points wait in the journal: a newer ringstore "
                "has written its pages; upgrade this one",
                job->device.id);
}

/* Only under a retention can pages that MongoDB has confirmed vanish by themselves. */
static bool must_have_head(const struct job *job) {
    return job->ring.is_ours && job->device.retention_ms == 0;
}

static bool confirm_ring(struct batch *batch, const struct job *job, struct error *error) {
    struct page_reader reader = reader_for(batch, job);
    bool has_head;
    if (!ring_has_reached(&reader, job->ring.head.end, &has_head, error))
        return false;
    if (!has_head)
        services_forget_database(batch->services);
    return has_head || FAIL(error, DATABASE_REPLACED);
}

static bool load_head(struct batch *batch, struct job *job, struct error *error) {
    struct ring_state *ring = &job->ring;
    struct page_reader reader = reader_for(batch, job);
    int64_t end_before = ring->head.end;
    if (ring->misses > 0 && must_have_head(job) && !confirm_ring(batch, job, error))
        return false;
    enum ring_reading reading = ring_load_head(&reader, &ring->head, error);
    if (reading == RING_READ && !ring_pass_expired(&reader, end_before, &ring->head, error)) {
        ring->placement.end_seen = MAX_OF(ring->placement.end_seen, end_before);
        reading = RING_UNREACHABLE;
    }
    batch->has_loaded_head = true;
    ring->loaded = reading == RING_READ;
    if (reading == RING_DAMAGED)
        batch_hold(batch, job, error->message);
    if (reading == RING_NEWER)
        await_upgrade(batch, job);
    if (ring->head.end != end_before) {
        ring->misses = 0;
        ring->is_ours = false;
    }
    return reading != RING_UNREACHABLE;
}

static bool load_heads(struct batch *batch, struct error *error) {
    const struct lineage *journal = journal_lineage(batch->services->journal);
    size_t loaded = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        struct plan *plan = &batch->plans[index_of(batch, job)];
        plan_skip_covered(plan, job, journal);
        if (job_is_open(job) && (!job->ring.loaded || plan_lacks_rows(plan, job))) {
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

/* A copy of this journal may have stored its backlog, and dropped the marks since. So what is
 * released counts as covered, and must be read after the heads. */
static bool apply_released(struct batch *batch, struct error *error) {
    const struct lineage *lineage = journal_lineage(batch->services->journal);
    struct marks others = {0};
    bool ok = true;
    for (const struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        for (size_t i = 0; ok && i < job->ring.head.marks.count; i++)
            ok = marks_set(&others, job->ring.head.marks.list[i].journal, 0);
        for (size_t i = 0; ok && job_is_open(job) && i < lineage->count; i++)
            ok = lineage->starts[i].end <= pending_at(&job->points, 0)->position ||
                 marks_set(&others, lineage->starts[i].id, 0);
    }
    ok = ok || FAIL_MEMORY(error);
    if (!batch->has_loaded_head)
        marks_remove(&others, batch->services->journal_id);
    ok = ok && journals_look_up(&batch->link, &others, error);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct marks *marks = &job->ring.head.marks;
        uint64_t released = lineage_covered(lineage, &others);
        if (released > job->done_mark) {
            job->done_mark = released;
            plan_skip_covered(&batch->plans[index_of(batch, job)], job, lineage);
        }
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

static bool hold_at_next_page(struct batch *batch, struct job *job, struct error *error) {
    struct page_reader reader = reader_for(batch, job);
    bool is_newer;
    if (!pages_is_newer(&reader, ring_page_of(job->ring.placement.shape, job->ring.head.end),
                        &is_newer, error))
        return false;
    job->ring.misses = 0;
    if (is_newer)
        await_upgrade(batch, job);
    else
        batch_hold(batch, job, "its next page is not as its newest page says");
    return true;
}

static uint64_t first_position(const struct plan *plan, const struct job *job) {
    return pending_at(&job->points, plan->first)->position;
}

/* Starting a page is the one write that does not depend on the page before. In a database that was
 * dropped or restored it would leave a hole, and one ring is enough to show that. */
static bool confirm_before_new_page(struct batch *batch, const struct job *job,
                                    struct error *error) {
    if (batch->is_confirmed || ring_index_of(job->ring.placement.shape, job->ring.head.end) != 0)
        return true;
    if (must_have_head(job))
        return batch->is_confirmed = confirm_ring(batch, job, error);
    return batch->has_database ||
           (batch->has_database = services_confirm_database(batch->services, &batch->link, error));
}

static bool summarise_earlier_rows(struct batch *batch, struct job *job, struct summary *summary,
                                   struct error *error) {
    struct page_reader reader = reader_for(batch, job);
    enum ring_reading reading = ring_summarise_newest(&reader, job->ring.head.end, summary, error);
    if (reading == RING_DAMAGED) {
        job->ring.loaded = false;
        batch_hold(batch, job, error->message);
    }
    return reading != RING_UNREACHABLE;
}

/* A death is noted against the first point of a write, so a page's worth then goes one by one. */
static void single_out_killer(struct batch *batch, struct job *job, uint64_t position) {
    struct ring_state *ring = &job->ring;
    if (deaths_count(&batch->services->deaths, position) > 0)
        ring->careful_until = ring->head.end + ring->placement.shape.m;
    if (ring->head.end < ring->careful_until)
        ring->write_limit = 1;
}

static bool plan_job(struct batch *batch, struct job *job, struct error *error) {
    struct plan *plan = &batch->plans[index_of(batch, job)];
    struct ring_state *ring = &job->ring;
    struct page_reader reader = reader_for(batch, job);
    if (!plan_is_wanted(plan, job)) {
        ring->overdue = false;
        job->outcome = JOB_DONE;
        return true;
    }
    if (ring->misses >= MISSES_BEFORE_HOLDING)
        return hold_at_next_page(batch, job, error);
    struct suspects suspects =
        pending_find_suspects(&job->points, plan->first, ring->head.latest_ms);
    if (!confirm_before_new_page(batch, job, error) ||
        (suspects.any_stored &&
         !ring_load_recent(&reader, ring->head.end, &suspects, &plan->seen, error)))
        return false;
    single_out_killer(batch, job, first_position(plan, job));
    death_watch_begin(&batch->watch, first_position(plan, job));
    bool is_built = plan_build(plan, job, journal_lineage(batch->services->journal), suspects.any);
    death_watch_end(&batch->watch);
    if (!is_built)
        return FAIL_MEMORY(error);
    if (plan->last_mark == 0)
        batch_reject(batch, job, plan->first, 1,
                     "a point is too large for the page size that its device is registered with",
                     true);
    else if (plan->write.count == 0)
        succeed(batch, job);
    else if (plan->write.earlier)
        return summarise_earlier_rows(batch, job, plan->write.earlier, error);
    else if (run_is_possible(plan, job))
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
    batch_reject(batch, job, at, 1, cause, true);
}

static bool write_files(struct batch *batch, struct error *error) {
    enum lookup outcome = LOOKUP_FOUND;
    for (struct job *job = batch->jobs;
         outcome != LOOKUP_TRY_LATER && job < batch->jobs + batch->count; job++) {
        if (job_is_open(job) &&
            (outcome = files_prepare(&batch->files, job, &batch->plans[index_of(batch, job)],
                                     error)) == LOOKUP_GONE)
            narrow_down(batch, job, error->message);
    }
    /* It keeps the decoded message, whose further points may fill many pages. */
    journal_reader_close(&batch->files.retrieval.reader);
    bool ok = outcome != LOOKUP_TRY_LATER && bundler_flush(&batch->files.bundler, error);
    bundler_clear(&batch->files.bundler);
    return ok;
}

static void reclaim_files(struct batch *batch) {
    struct buffer *dead = &batch->files.dead;
    if (media_reclaim(&batch->link, batch->services->file_cache, dead, &(struct error){""}))
        count(batch, COUNTER_FILES_RECLAIMED, dead_files_count(dead));
    buffer_free(dead);
}

static void handle_refusal(struct batch *batch, struct job *job, const char *cause) {
    struct page_reader reader = reader_for(batch, job);
    struct ring_shape shape = job->ring.placement.shape;
    struct error error;
    bool was_packed = false;
    if (ring_lap_of(shape, job->ring.head.end) > 0 &&
        !ring_unpack_page(&reader, ring_page_of(shape, job->ring.head.end), &was_packed, &error)) {
        job->outcome = JOB_HELD;
    } else if (was_packed) {
        job->outcome = JOB_DONE;
        job->ring.overdue = true;
    } else {
        error_set(&error, "MongoDB refuses the point: %s", cause);
        narrow_down(batch, job, error.message);
    }
}

static void settle(struct batch *batch, const struct mongo_statement *statement) {
    struct job *job = statement->owner;
    if (statement->outcome == MONGO_APPLIED) {
        succeed(batch, job);
    } else if (statement->outcome == MONGO_REFUSED) {
        handle_refusal(batch, job, statement->cause);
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
    struct page_commit commit = {&batch->link, leader->ring.placement.collection,
                                 plan_inserts(&batch->plans[index_of(batch, leader)], leader)};
    bool ok = true;
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        const struct plan *plan = &batch->plans[index_of(batch, job)];
        if (!job_is_open(job) || plan_inserts(plan, job) != commit.inserts ||
            strcmp(job->ring.placement.collection, commit.collection) != 0)
            continue;
        death_watch_begin(&batch->watch, first_position(plan, job));
        ok = page_commit_add(&commit, &plan->write, job, error);
        death_watch_end(&batch->watch);
    }
    if (ok && (ok = services_may_write(batch->services) || FAIL(error, LEASE_LAPSED))) {
        ok = page_commit_send(&commit, error);
        for (size_t i = 0; i < commit.count; i++)
            settle(batch, page_commit_at(&commit, i));
    }
    page_commit_clear(&commit);
    return ok;
}

/* Before the next write moves the mark past them, or a crash would lose them without a trace. */
static bool store_rejects(struct batch *batch, struct error *error) {
    bool ok = refusals_store(&batch->refusals, error);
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
    batch->is_confirmed = batch->has_database = batch->has_loaded_head = false;
    bool ok =
        admission_run(batch, error) && load_heads(batch, error) && apply_released(batch, error);
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !job_is_open(&batch->jobs[i]) || plan_job(batch, &batch->jobs[i], error);
    ok = ok && (batch->lane != LANE_FILES || write_files(batch, error));
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !job_is_open(&batch->jobs[i]) || write_group(batch, &batch->jobs[i], error);
    reclaim_files(batch);
    ok = store_rejects(batch, error) && ok;
    for (size_t i = 0; i < batch->count; i++)
        plan_free(&batch->plans[i]);
    return ok;
}
