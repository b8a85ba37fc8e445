#include "engine/write/newest_pages.h"

#include "engine/store/registry/journals.h"
#include "engine/store/rings/newest_search.h"
#include "engine/store/rings/rings.h"

/* Only under a retention can pages that MongoDB has confirmed vanish by themselves. */
static bool must_have_newest(const struct job *job) {
    return job->ring.is_ours && job->ring.location.retention_ms == 0;
}

static bool confirm_ring(struct batch *batch, const struct job *job, struct error *error) {
    struct page_reader reader = batch_reader(batch, job);
    bool has_newest;
    if (!ring_has_reached(&reader, job->ring.newest_page.end, &has_newest, error))
        return false;
    if (!has_newest)
        write_lease_forget_database(batch->writing->write_lease);
    return has_newest || FAIL(error, DATABASE_REPLACED);
}

static enum ring_reading take_found(struct newest_page *newest_page, struct newest_page *found) {
    newest_page_free(newest_page);
    *newest_page = *found;
    *found = (struct newest_page){0};
    return RING_READ;
}

/* `found` is its newest page, or NULL if that is still to be read. */
static bool load_newest(struct batch *batch, struct job *job, struct newest_page *found,
                        struct error *error) {
    struct ring_state *ring = &job->ring;
    struct page_reader reader = batch_reader(batch, job);
    int64_t end_before = ring->newest_page.end;
    if (ring->misses > 0 && must_have_newest(job) && !confirm_ring(batch, job, error))
        return false;
    enum ring_reading reading = found ? take_found(&ring->newest_page, found)
                                      : ring_load_newest(&reader, &ring->newest_page, error);
    if (reading == RING_READ &&
        !ring_pass_expired(&reader, end_before, &ring->newest_page, error)) {
        ring->location.end_seen = MAX_OF(ring->location.end_seen, end_before);
        reading = RING_UNREACHABLE;
    }
    batch->has_loaded_newest = true;
    ring->loaded = reading == RING_READ;
    /* During an outage, queries go on with what is cached. */
    if (reading != RING_UNREACHABLE)
        write_through_end(batch_ring(batch, job), ring->loaded ? ring->newest_page.end : -1);
    if (reading == RING_DAMAGED)
        batch_hold(batch, job, error->message);
    if (reading == RING_NEWER)
        batch_await_upgrade(batch, job);
    if (ring->newest_page.end != end_before) {
        ring->misses = 0;
        ring->is_ours = false;
    }
    return reading != RING_UNREACHABLE;
}

/* The log gets a point before its write would show that another broker has stored it. */
static bool may_feed_a_repeat(const struct batch *batch, const struct job *job) {
    return batch->logs && batch->writing->peers->others > 0 && pending_has_delayed(&job->points);
}

static bool needs_newest(struct batch *batch, struct job *job) {
    struct plan *plan = plan_of(batch, job);
    plan_skip_covered(plan, job, job->lineage);
    return job_is_open(job) &&
           (!job->ring.loaded || plan_lacks_rows(plan, job) || may_feed_a_repeat(batch, job));
}

/* A miss may come from damage, and a page of large points would come without them. */
static bool is_unusual(const struct job *job) {
    return job->ring.misses > 0 ||
           (job->points.size > 0 && row_size(pending_at(&job->points, 0)->row) > USUAL_POINT_SIZE);
}

static bool load_requested(struct batch *batch, struct newest_request *requests, size_t count,
                           struct error *error) {
    struct newest_search search = {.link = &batch->link,
                                   .reply_max = batch->writing->memory->page,
                                   .size_max = batch->writing->memory->batch};
    bool ok = newest_search_run(&search, requests, count, error);
    for (struct newest_request *request = requests; request < requests + count; request++) {
        struct job *job = request->owner;

        /* The size of a stored page was not known when the batch was put together. */
        if (ok && !request->is_read && search.size > search.size_max) {
            job->outcome = JOB_DONE;
        } else if (ok &&
                   (ok = load_newest(batch, job, request->is_read ? &request->newest_page : NULL,
                                     error))) {
            search.size += request->is_read ? 0 : job->ring.newest_page.rows.size;
            plan_skip_covered(plan_of(batch, job), job, job->lineage);
        }
        newest_page_free(&request->newest_page);
    }
    return ok;
}

static bool load_newest_pages(struct batch *batch, struct error *error) {
    struct newest_request requests[BATCH_JOBS_MAX];
    size_t count = 0;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++)
        if (needs_newest(batch, job))
            requests[count++] = (struct newest_request){
                .device = job->device.id,
                .location = &job->ring.location,
                .reached = MAX_OF(job->ring.newest_page.end, job->ring.location.end_seen),
                .is_unusual = is_unusual(job),
                .owner = job};
    if (count > 0 && !load_requested(batch, requests, count, error))
        return false;
    for (struct job *job = batch->jobs; job < batch->jobs + batch->count; job++) {
        const struct plan *plan = plan_of(batch, job);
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
 * released counts as covered, and must be read after the newest pages. */
static bool apply_released(struct batch *batch, struct error *error) {
    struct marks others = {0};
    bool ok = true;
    for (const struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        const struct lineage *lineage = job->lineage;
        for (size_t i = 0; ok && i < job->ring.newest_page.marks.count; i++)
            ok = marks_set(&others, job->ring.newest_page.marks.list[i].journal, 0);
        for (size_t i = 0; ok && job_is_open(job) && i < lineage->count; i++)
            ok = lineage->starts[i].end <= pending_at(&job->points, 0)->position ||
                 marks_set(&others, lineage->starts[i].id, 0);
    }
    ok = ok || FAIL_MEMORY(error);
    if (!batch->has_loaded_newest)
        marks_remove(&others, journal_id(batch->writing->journal));
    ok = ok && journals_look_up(&batch->link, &others, error);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct marks *marks = &job->ring.newest_page.marks;
        uint64_t released = lineage_covered(job->lineage, &others);
        if (released > job->done_mark) {
            job->done_mark = released;
            plan_skip_covered(plan_of(batch, job), job, job->lineage);
        }
        for (size_t i = marks->count; i-- > 0;)
            if (marks->list[i].position <= marks_get(&others, marks->list[i].journal))
                marks_remove(marks, marks->list[i].journal);
    }
    marks_free(&others);
    return ok;
}

bool newest_pages_load(struct batch *batch, struct error *error) {
    return load_newest_pages(batch, error) && apply_released(batch, error);
}

bool newest_pages_confirm_new_page(struct batch *batch, const struct job *job,
                                   struct error *error) {
    if (batch->is_confirmed ||
        ring_index_of(job->ring.location.shape, job->ring.newest_page.end) != 0)
        return true;
    if (must_have_newest(job))
        return batch->is_confirmed = confirm_ring(batch, job, error);
    return batch->has_database || (batch->has_database = write_lease_confirm_database(
                                       batch->writing->write_lease, &batch->link, error));
}
