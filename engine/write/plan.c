#include "engine/write/plan.h"

#include <math.h>

static int64_t room_in_page(const struct ring_state *ring) {
    return ring->location.shape.m - ring_index_of(ring->location.shape, ring->newest_page.end);
}

static bool has_earlier_rows(const struct ring_state *ring) {
    return ring->newest_page.rows.size > 0 || room_in_page(ring) == ring->location.shape.m;
}

bool plan_has_all_rows(const struct job *job) {
    return has_earlier_rows(&job->ring);
}

void plan_skip_covered(struct plan *plan, struct job *job, const struct lineage *lineage) {
    uint64_t mark = MAX_OF(job->done_mark, lineage_covered(lineage, &job->ring.newest_page.marks));
    plan->first = 0;
    plan->covered = plan->uncovered = 0;
    for (size_t at = 0; at < job->points.size; at += pending_size(pending_at(&job->points, at))) {
        const struct pending *point = pending_at(&job->points, at);
        if (pending_mark(point) <= mark) {
            plan->covered++;
            plan->first += pending_size(point);
        } else {
            plan->uncovered++;
        }
    }
    job->done_mark = mark;
}

bool plan_is_wanted(const struct plan *plan, const struct job *job) {
    return plan->uncovered > 0 &&
           (job->may_write_partial || plan->uncovered >= room_in_page(&job->ring));
}

bool plan_lacks_rows(const struct plan *plan, const struct job *job) {
    return !has_earlier_rows(&job->ring) && plan->uncovered >= room_in_page(&job->ring);
}

static bool take(struct plan *plan, const struct pending *point) {
    enum filtered outcome = point_filter_offer(&plan->filter, &plan->after, point);
    bool is_marker = outcome == FILTERED_MARKER || outcome == FILTERED_SILENCE;
    if (plan->lists_taken && (outcome == FILTERED_READING || outcome == FILTERED_MARKER) &&
        !buffer_append(&plan->taken, &plan->next, sizeof plan->next))
        return false;
    plan->last_mark = pending_mark(point) - (outcome == FILTERED_SILENCE);
    plan->next += outcome == FILTERED_SILENCE ? 0 : pending_size(point);
    plan->repeats += outcome == FILTERED_REPEAT;
    plan->markers += is_marker;
    plan->write.count += is_marker || outcome == FILTERED_READING;
    if (outcome == FILTERED_READING)
        last_heard_follow(&plan->heard, point->row,
                          heard_at(row_time(point->row), (int64_t)point->arrival_ms));
    return outcome != FILTERED_OUT_OF_MEMORY;
}

bool plan_build(struct plan *plan, const struct job *job, const struct lineage *lineage) {
    const struct ring_state *ring = &job->ring;
    if (!newest_page_copy(&plan->after, &ring->newest_page) ||
        !buffer_reserve(&plan->after.rows,
                        job->points.size /
                            (size_t)MAX_OF(1, plan->uncovered / ring->location.shape.m)))
        return false;
    plan->next = plan->first;
    plan->repeats = plan->markers = 0;
    plan->heard = ring->heard;
    plan->write = (struct page_write){
        job->device.id,
        ring->location.shape,
        &plan->after,
        0,
        plan->after.rows.size,
        ring_has_rollups(ring, &job->device)
            ? 0
            : retention_widened(ring->location.retention_ms, job->device.retention_ms),
        job->device.encoding == ENCODING_PACKED};
    plan->last_mark = 0;
    int64_t most =
        ring->write_limit > 0 ? MIN_OF(ring->write_limit, room_in_page(ring)) : room_in_page(ring);
    size_t size_max = ring_point_size_max(ring->location.shape);
    while (plan->next < job->points.size && plan->write.count < most) {
        const struct pending *point = pending_at(&job->points, plan->next);
        if (row_size(point->row) > size_max)
            break;
        if (!take(plan, point) ||
            !marks_set(&plan->after.marks, lineage_id_at(lineage, point->position),
                       plan->last_mark))
            return false;
    }
    if (!has_earlier_rows(ring) && plan->write.count == room_in_page(ring))
        plan->write.earlier = &plan->earlier;
    return true;
}

bool plan_inserts(const struct plan *plan, const struct job *job) {
    int64_t first = job->ring.newest_page.end;
    if (ring_index_of(plan->write.shape, first) != 0)
        return false;
    /* On later laps the page exists, unless someone removed it: after a miss, try the other way. */
    return ring_lap_of(plan->write.shape, first) == 0 || job->ring.misses % 2 == 1;
}

void plan_succeeded(struct plan *plan, struct job *job) {
    struct ring_state *ring = &job->ring;
    job->done_mark = MAX_OF(job->done_mark, plan->last_mark);
    ring->overdue = plan->next < job->points.size &&
                    (ring->write_limit > 0 || (plan->markers > 0 && job->may_write_partial));
    if (plan->write.count == 0)
        return;
    ring->heard = plan->heard;
    if (!has_earlier_rows(ring) || ring_index_of(ring->location.shape, plan->after.end) == 0)
        buffer_free(&plan->after.rows);
    struct newest_page before = ring->newest_page;
    ring->newest_page = plan->after;
    plan->after = before;
    ring->misses = 0;
    ring->is_ours = true;
    ring->write_limit = ring->write_limit * 2 < ring->location.shape.m ? ring->write_limit * 2 : 0;
}

void plan_free(struct plan *plan) {
    repeats_free(&plan->filter.repeats);
    bson_destroy(plan->header);
    summary_free(&plan->earlier);
    buffer_free(&plan->dead);
    buffer_free(&plan->taken);
    newest_page_free(&plan->after);
    *plan = (struct plan){0};
}
