#include "engine/write/heads.h"

#include "engine/store/registry/journals.h"
#include "engine/store/rings/rings.h"

/* Only under a retention can pages that MongoDB has confirmed vanish by themselves. */
static bool must_have_head(const struct job *job) {
    return job->ring.is_ours && job->ring.placement.retention_ms == 0;
}

static bool confirm_ring(struct batch *batch, const struct job *job, struct error *error) {
    struct page_reader reader = batch_reader(batch, job);
    bool has_head;
    if (!ring_has_reached(&reader, job->ring.head.end, &has_head, error))
        return false;
    if (!has_head)
        permit_forget_database(batch->writing->permit);
    return has_head || FAIL(error, DATABASE_REPLACED);
}

static bool load_head(struct batch *batch, struct job *job, struct error *error) {
    struct ring_state *ring = &job->ring;
    struct page_reader reader = batch_reader(batch, job);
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
    /* During an outage, queries go on with what is cached. */
    if (reading != RING_UNREACHABLE)
        write_through_end(batch_ring(batch, job), ring->loaded ? ring->head.end : -1);
    if (reading == RING_DAMAGED)
        batch_hold(batch, job, error->message);
    if (reading == RING_NEWER)
        batch_await_upgrade(batch, job);
    if (ring->head.end != end_before) {
        ring->misses = 0;
        ring->is_ours = false;
    }
    return reading != RING_UNREACHABLE;
}

static bool load_heads(struct batch *batch, struct error *error) {
    const struct lineage *journal = journal_lineage(batch->writing->journal);
    size_t loaded = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        struct plan *plan = plan_of(batch, job);
        plan_skip_covered(plan, job, journal);
        if (job_is_open(job) && (!job->ring.loaded || plan_lacks_rows(plan, job))) {
            /* The size of a stored page was not known when the batch was put together. */
            if (loaded > batch->writing->memory->batch) {
                job->outcome = JOB_DONE;
                continue;
            }
            if (!load_head(batch, job, error))
                return false;
            loaded += job->ring.head.rows.size;
            plan_skip_covered(plan, job, journal);
        }
        if (job->ring.loaded && job->ring.unconfirmed) {
            counter_add(batch->writing->counters, COUNTER_STORED, plan->covered);
            counter_add(batch->writing->counters, COUNTER_PAGE_WRITES, plan->covered > 0);
            job->ring.unconfirmed = false;
            job->ring.overdue = job->may_write_partial = plan->covered == 0;
        }
    }
    return true;
}

/* A copy of this journal may have stored its backlog, and dropped the marks since. So what is
 * released counts as covered, and must be read after the heads. */
static bool apply_released(struct batch *batch, struct error *error) {
    const struct lineage *lineage = journal_lineage(batch->writing->journal);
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
        marks_remove(&others, journal_id(batch->writing->journal));
    ok = ok && journals_look_up(&batch->link, &others, error);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct marks *marks = &job->ring.head.marks;
        uint64_t released = lineage_covered(lineage, &others);
        if (released > job->done_mark) {
            job->done_mark = released;
            plan_skip_covered(plan_of(batch, job), job, lineage);
        }
        for (size_t i = marks->count; i-- > 0;)
            if (marks->list[i].position <= marks_get(&others, marks->list[i].journal))
                marks_remove(marks, marks->list[i].journal);
    }
    marks_free(&others);
    return ok;
}

bool heads_load(struct batch *batch, struct error *error) {
    return load_heads(batch, error) && apply_released(batch, error);
}

bool heads_confirm_new_page(struct batch *batch, const struct job *job, struct error *error) {
    if (batch->is_confirmed || ring_index_of(job->ring.placement.shape, job->ring.head.end) != 0)
        return true;
    if (must_have_head(job))
        return batch->is_confirmed = confirm_ring(batch, job, error);
    return batch->has_database || (batch->has_database = permit_confirm_database(
                                       batch->writing->permit, &batch->link, error));
}
