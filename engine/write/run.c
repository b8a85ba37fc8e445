/* The writes are ordered, and one that meets another writer's page fails on the unique index. So
 * that ends the run and leaves no hole. Whatever goes wrong, the job then learns from the newest
 * page how far it came. */
#include "engine/write/run.h"

#include <assert.h>

#include "engine/store/rings/page_commit.h"
#include "engine/store/rings/skipped.h"
#include "engine/write/fold_before_overwrite.h"

/* Laps that a run writes after those that it skips. One would do if no point could be refused.
 * With rollups it must be one, as its first page holds the skipped points until they are folded. */
enum { LAPS_WRITTEN = 2 };
static_assert(SKIPPING_PAGES_MAX * (LAPS_WRITTEN + 1) <= RUN_PAGES_MAX, "a run has room for them");

struct run {
    const struct lineage *lineage;
    struct page_commit commit;
    int64_t repeats;
    int64_t markers;
    struct job after;           /* borrows the job's points */
    struct buffer skipped_rows; /* for the rollups */
};

bool run_is_possible(const struct plan *plan, const struct job *job) {
    return job->may_run && plan->write.count == job->ring.location.shape.m &&
           plan->uncovered >= 2 * job->ring.location.shape.m && ring_may_run(&job->ring);
}

static bool go_on(struct run *run, struct plan *plan) {
    run->repeats += plan->repeats;
    run->markers += plan->markers;
    plan_succeeded(plan, &run->after);
    plan->first = plan->next;
    return plan_build(plan, &run->after, run->lineage);
}

/* Whole laps that the run itself would overwrite. Which points count must be certain. */
static int64_t count_needless_pages(const struct run *run, const struct plan *plan) {
    const struct buffer *points = &run->after.points;
    const struct ring_state *ring = &run->after.ring;
    struct ring_shape shape = ring->location.shape;
    bool has_rollups = ring_has_rollups(ring, &run->after.device);
    if (run->commit.inserts || plan->filter.checks_repeats ||
        pending_has_marker(points, plan->first) ||
        (has_rollups && ring->folded < ring->newest_page.end) || shape.n > SKIPPING_PAGES_MAX)
        return 0;
    for (size_t at = plan->first; at < points->size; at += pending_size(pending_at(points, at)))
        if (row_size(pending_at(points, at)->row) > ring_point_size_max(shape))
            return 0;
    return MAX_OF(0, plan->uncovered / shape.m / shape.n - (has_rollups ? 1 : LAPS_WRITTEN)) *
           shape.n;
}

static bool build(struct run *run, struct plan *plan, struct error *error) {
    const struct ring_state *ring = &run->after.ring;
    struct ring_shape shape = ring->location.shape;
    int64_t needless = count_needless_pages(run, plan);
    bool keeps_skipped = needless > 0 && ring_has_rollups(ring, &run->after.device);
    for (int64_t page = 0; page < needless; page++)
        if ((keeps_skipped &&
             !buffer_append(&run->skipped_rows, plan->after.rows.data, plan->after.rows.size)) ||
            !go_on(run, plan))
            return FAIL_MEMORY(error);
    plan->write.skipped = needless * shape.m;
    plan->write.skipped_rows = keeps_skipped ? &run->skipped_rows : NULL;
    while (
        plan->write.count == shape.m && run->commit.count < RUN_PAGES_MAX &&
        (keeps_skipped ? (int64_t)run->commit.count < shape.n : overwrite_is_folded(&run->after)) &&
        run->commit.inserts == (ring_lap_of(shape, ring->newest_page.end) == 0)) {
        if (!page_commit_add(&run->commit, &plan->write, NULL, error))
            return false;
        if (!go_on(run, plan))
            return FAIL_MEMORY(error);
    }
    return true;
}

static void settle(struct counters *counters, struct run *run, struct job *job) {
    bool all_applied = true;
    for (size_t i = 0; i < run->commit.count; i++) {
        all_applied = all_applied && page_commit_at(&run->commit, i)->outcome == MONGO_APPLIED;
        if (page_commit_at(&run->commit, i)->outcome == MONGO_REFUSED)
            job->ring.write_limit = MAX_OF(1, job->ring.location.shape.m / 2);
    }
    if (!all_applied) {
        job->ring.loaded = false;
        job->ring.unconfirmed = true;
        job->ring.misses++;
        counter_add(counters, COUNTER_CONFLICTS, 1);
        return;
    }
    counter_add(counters, COUNTER_STORED,
                run->after.ring.newest_page.end - job->ring.newest_page.end - run->markers);
    counter_add(counters, COUNTER_REPEATS, run->repeats);
    counter_add(counters, COUNTER_PAGE_WRITES, (int64_t)run->commit.count);
    struct ring_state before = job->ring;
    job->ring = run->after.ring;
    run->after.ring = before;
    job->done_mark = run->after.done_mark;
}

bool run_write(struct batch *batch, struct job *job, struct error *error) {
    struct run run = {job->lineage,
                      {&batch->link, job->ring.location.collection,
                       ring_lap_of(job->ring.location.shape, job->ring.newest_page.end) == 0, true},
                      .after = *job};
    run.after.ring.newest_page = (struct newest_page){0};
    bool ok = (newest_page_copy(&run.after.ring.newest_page, &job->ring.newest_page) ||
               FAIL_MEMORY(error)) &&
              build(&run, plan_of(batch, job), error) &&
              write_lease_check(batch->writing->write_lease, error);
    if (ok) {
        ok = page_commit_send(&run.commit, error);
        settle(batch->writing->counters, &run, job);
        write_through_end(batch_ring(batch, job),
                          job->ring.loaded ? job->ring.newest_page.end : -1);
        /* The flood may end here, and no later write would have the skipped points folded. */
        if (ok && run.skipped_rows.size > 0 && job->ring.loaded)
            ok = fold_before_overwrite(batch, job, error);
        if (job_is_open(job))
            job->outcome = ok ? JOB_DONE : JOB_FAILED;
    }
    buffer_free(&run.skipped_rows);
    page_commit_clear(&run.commit);
    newest_page_free(&run.after.ring.newest_page);
    return ok;
}
