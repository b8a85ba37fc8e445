/* A batch holds one job for each of up to 256 devices. Normally it goes like this:
 *
 *   1. admission.c registers new devices, and takes out the points that may not be stored.
 *   2. newest_pages.c reads the newest page of each ring that is not known yet.
 *   3. fold_before_overwrite.c folds into the rollups what the write will overwrite.
 *   4. plan.c skips the points that the ring has, and numbers the rest from its end.
 *   5. files.c writes the files that those points refer to. If there is a feed, log_writer.c then
 *      logs the points.
 *   6. The pages of all devices go in one commit. Each write applies only if its ring still ends
 *      where the plan assumed. A device has one page in it, as the order is not kept; one with
 *      points for many pages has a commit of its own (run.c).
 *
 * What can go wrong, and what follows:
 *
 *   Another writer came first   DONE. The newest page is read again, and planned from.
 *   MongoDB does not answer     FAILED. The newest page's marks will show what was applied.
 *   MongoDB refuses the page    DONE. The write is halved until one point goes to `rejects`.
 *   A shard does not answer     FAILED, and at the next try CUT_OFF (reach.c).
 *   The ring is damaged, frozen or of a newer format     HELD. Only this device waits.
 *
 *              +--> JOB_DONE ----> back to its block, and again at once if it has more
 *              |
 *   JOB_OPEN --+--> JOB_HELD ----> rests, for longer each time
 *              |
 *              +--> JOB_FAILED --> rests too, and MongoDB counts as down
 *
 * Each step passes over jobs that are no longer open. One that is open at the end has failed. */
#include "engine/write/batch.h"

#include "engine/store/files/reclaim.h"
#include "engine/store/rings/page_commit.h"
#include "engine/store/rings/page_search.h"
#include "engine/store/rings/rings.h"
#include "engine/write/admission.h"
#include "engine/write/fold_before_overwrite.h"
#include "engine/write/newest_pages.h"
#include "engine/write/reach.h"
#include "engine/write/run.h"

/* Another broker cannot win this often without moving the ring on. */
enum { MISSES_BEFORE_HOLDING = 8 };
enum { SHORT_PATIENCE_MS = 1000 };

static void count(struct batch *batch, enum counter counter, int64_t amount) {
    counter_add(batch->writing->counters, counter, amount);
}

static void succeed(struct batch *batch, struct job *job) {
    struct plan *plan = plan_of(batch, job);
    count(batch, COUNTER_STORED, plan->write.count - plan->markers);
    count(batch, COUNTER_TAKEN_OVER, batch->is_replay ? plan->write.count - plan->markers : 0);
    count(batch, COUNTER_REPEATS, plan->repeats);
    count(batch, COUNTER_PAGE_WRITES, plan->write.count > 0);
    count(batch, COUNTER_FILES_STORED, plan->files);
    /* What cannot be noted or reclaimed now, a sweep finds later. */
    bool noted = buffer_append(&batch->files.dead, plan->dead.data, plan->dead.size);
    (void)noted;
    struct newest_page written = plan->after;
    written.rows.size = plan_has_all_rows(job) ? written.rows.size : 0;
    if (plan->write.count > 0)
        write_through_tail(batch_ring(batch, job), &written, plan->header);
    plan_succeeded(plan, job);
    job->outcome = JOB_DONE;
}

static bool hold_at_next_page(struct batch *batch, struct job *job, struct error *error) {
    struct page_reader reader = batch_reader(batch, job);
    bool is_newer;
    if (!pages_is_newer(&reader, ring_page_of(job->ring.location.shape, job->ring.newest_page.end),
                        &is_newer, error))
        return false;
    job->ring.misses = 0;
    if (is_newer)
        batch_await_upgrade(batch, job);
    else
        batch_hold(batch, job, "its next page is not as its newest page says");
    return true;
}

static uint64_t first_position(const struct plan *plan, const struct job *job) {
    return pending_at(&job->points, plan->first)->position;
}

static bool summarise_earlier_rows(struct batch *batch, struct job *job, struct summary *summary,
                                   struct error *error) {
    struct page_reader reader = batch_reader(batch, job);
    enum ring_reading reading =
        ring_summarise_newest(&reader, job->ring.newest_page.end, summary, error);
    if (reading == RING_DAMAGED) {
        job->ring.loaded = false;
        batch_hold(batch, job, error->message);
    }
    return reading != RING_UNREACHABLE;
}

/* A crash is noted against the first point of a write, so a page's worth then goes one by one. */
static void isolate_poison_point(struct batch *batch, struct job *job, uint64_t position) {
    struct ring_state *ring = &job->ring;
    if (poison_messages_count(batch->writing->poison, position) > 0)
        ring->careful_until = ring->newest_page.end + ring->location.shape.m;
    if (ring->newest_page.end < ring->careful_until)
        ring->write_limit = 1;
}

static bool plan_job(struct batch *batch, struct job *job, struct error *error) {
    struct plan *plan = plan_of(batch, job);
    struct ring_state *ring = &job->ring;
    struct page_reader reader = batch_reader(batch, job);
    if (!plan_is_wanted(plan, job)) {
        ring->overdue = false;
        job->outcome = JOB_DONE;
        return true;
    }
    if (ring->misses >= MISSES_BEFORE_HOLDING)
        return hold_at_next_page(batch, job, error);
    if (!fold_before_overwrite(batch, job, error))
        return false;
    if (!job_is_open(job))
        return true;
    struct suspects suspects =
        pending_find_suspects(&job->points, plan->first, ring->newest_page.latest_ms);
    /* Imported history may be sparser than its type's interval. */
    plan->filter = point_filter_of(
        ring->location.shape, batch->writing->registry->broker[0] ? job->device.interval_ms : 0,
        &ring->newest_page);
    plan->filter.checks_repeats = suspects.any;
    plan->lists_taken = batch->logs;
    if (!newest_pages_confirm_new_page(batch, job, error) ||
        (suspects.any_stored && !ring_load_recent(&reader, ring->newest_page.end, &suspects,
                                                  &plan->filter.repeats, error)))
        return false;
    if (!batch->is_replay)
        isolate_poison_point(batch, job, first_position(plan, job));
    crash_watch_begin(&batch->watch, first_position(plan, job));
    bool is_built = plan_build(plan, job, job->lineage);
    crash_watch_end(&batch->watch);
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
    else if (!batch->logs && run_is_possible(plan, job))
        return run_write(batch, job, error);
    return true;
}

/* Halves the write until the point at fault stands alone, and rejects that one. */
static void narrow_down(struct batch *batch, struct job *job, const char *cause) {
    struct plan *plan = plan_of(batch, job);
    job->outcome = JOB_DONE;
    job->ring.overdue = true;
    job->ring.write_limit = MAX_OF(1, plan->write.count / 2);
    if (plan->write.count > 1)
        return;
    size_t at = plan->first;
    while (pending_mark(pending_at(&job->points, at)) < plan->last_mark)
        at += pending_size(pending_at(&job->points, at));
    batch_reject(batch, job, at, 1, cause, true);
}

static bool write_files(struct batch *batch, struct error *error) {
    enum lookup outcome = LOOKUP_FOUND;
    for (struct job *job = batch->jobs;
         outcome != LOOKUP_TRY_LATER && job < batch->jobs + batch->count; job++) {
        if (job_is_open(job) && (outcome = files_prepare(&batch->files, job, plan_of(batch, job),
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
    if (media_reclaim(&batch->link, batch->writing->write_lease->file_cache, dead,
                      &(struct error){""}))
        count(batch, COUNTER_FILES_RECLAIMED, dead_files_count(dead));
    buffer_free(dead);
}

static void handle_refusal(struct batch *batch, struct job *job, const char *cause) {
    struct page_reader reader = batch_reader(batch, job);
    struct ring_shape shape = job->ring.location.shape;
    struct error error;
    bool was_packed = false;
    if (ring_lap_of(shape, job->ring.newest_page.end) > 0 &&
        !ring_unpack_page(&reader, ring_page_of(shape, job->ring.newest_page.end), &was_packed,
                          &error)) {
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

struct matching {
    struct batch *batch;
    struct page_commit *commit;
};

static bool note_page(void *context, const bson_t *page, struct error *error) {
    (void)error;
    const struct matching *matching = context;
    for (size_t i = 0; i < matching->commit->count; i++) {
        struct mongo_statement *statement = page_commit_at(matching->commit, i);
        const struct job *job = statement->owner;
        if (statement->outcome == MONGO_MAYBE_MATCHED &&
            page_is_of(page, job->device.id, &plan_of(matching->batch, job)->after))
            statement->outcome = MONGO_APPLIED;
    }
    return true;
}

/* The reply does not say which updates matched nothing. One read finds those that did match, so
 * that their rings need not be read one by one. */
static bool find_unmatched(struct batch *batch, struct page_commit *commit, struct error *error) {
    struct page_span spans[BATCH_JOBS_MAX];
    size_t count = 0;
    struct page_reader reader = {.link = &batch->link};
    for (size_t i = 0; i < commit->count; i++) {
        const struct job *job = page_commit_at(commit, i)->owner;
        int64_t start = job->ring.newest_page.end -
                        ring_index_of(job->ring.location.shape, job->ring.newest_page.end);
        reader.location = &job->ring.location;
        if (page_commit_at(commit, i)->outcome == MONGO_MAYBE_MATCHED)
            spans[count++] =
                (struct page_span){.device = job->device.id, .low = start, .high = start};
    }
    return count <= 1 ||
           pages_find_spans(&reader, SPAN_OF_MARKS, spans, count, note_page,
                            &(struct matching){.batch = batch, .commit = commit}, error);
}

/* Writes, in one command, the open jobs that are in the same collection as `leader` and use the
 * same verb. */
static bool write_group(struct batch *batch, const struct job *leader, struct error *error) {
    struct page_commit commit = {&batch->link, leader->ring.location.collection,
                                 plan_inserts(plan_of(batch, leader), leader)};
    bool ok = true;
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct plan *plan = plan_of(batch, job);
        if (!job_is_open(job) || plan_inserts(plan, job) != commit.inserts ||
            strcmp(job->ring.location.collection, commit.collection) != 0)
            continue;
        if (ring_index_of(plan->write.shape, plan->after.end) == 0)
            plan->write.header = plan->header = bson_new();
        crash_watch_begin(&batch->watch, first_position(plan, job));
        ok = page_commit_add(&commit, &plan->write, job, error);
        crash_watch_end(&batch->watch);
    }
    if (ok && (ok = write_lease_check(batch->writing->write_lease, error))) {
        ok = page_commit_send(&commit, error) &&
             (commit.inserts || find_unmatched(batch, &commit, error));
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
        batch->jobs[i].outcome = JOB_OPEN;
        batch->jobs[i].ring.overdue = batch->jobs[i].may_write_partial;
        batch->rejected_marks[i] = 0;
    }
    batch->logs = !batch->is_replay && batch->writing->registry->broker[0] &&
                  log_writer_may_have_feeds(batch->writing->log_writer);
    batch->is_confirmed = batch->has_database = batch->has_loaded_newest = false;
    batch->ticket = cache_ticket(batch->writing->head->cache);
    bool is_sharded = atomic_load(&batch->writing->write_lease->is_sharded);
    bool is_retry = batch->jobs->is_retry;
    /* More devices of a shard that is down are yet to be found, each time at the cost of this wait.
     */
    batch->link.patience_ms = is_sharded && !is_retry && blocks_have_failed(batch->writing->blocks)
                                  ? SHORT_PATIENCE_MS
                                  : mongo_patience_ms(batch->writing->mongo);
    bool ok = (!is_sharded || !is_retry || reach_check(batch, error)) &&
              admission_run(batch, error) && newest_pages_load(batch, error) &&
              fold_recall_progress(batch, error);
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !job_is_open(&batch->jobs[i]) || plan_job(batch, &batch->jobs[i], error);
    ok = ok && (batch->pool != POOL_FILES || write_files(batch, error)) &&
         (!batch->logs || log_writer_log_plans(batch->writing->log_writer, &batch->link,
                                               batch->jobs, batch->plans, batch->count, error));
    for (size_t i = 0; ok && i < batch->count; i++)
        ok = !job_is_open(&batch->jobs[i]) || write_group(batch, &batch->jobs[i], error);
    reclaim_files(batch);
    ok = store_rejects(batch, error) && ok;
    for (size_t i = 0; i < batch->count; i++) {
        if (job_is_open(&batch->jobs[i]))
            batch->jobs[i].outcome = JOB_FAILED;
        plan_free(&batch->plans[i]);
    }
    return ok;
}
