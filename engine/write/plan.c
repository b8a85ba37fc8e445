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

static bool take(struct plan *plan, const struct pending *point, bool check_repeats) {
    plan->last_mark = pending_mark(point);
    plan->next += pending_size(point);
    if (check_repeats && point->may_repeat && row_set_has(&plan->seen, point->row)) {
        plan->repeats++;
        return true;
    }
    plan->write.count++;
    plan->after.end++;
    plan->after.newest_ms = row_time(point->row);
    if (point->may_repeat)
        plan->after.latest_ms = MAX_OF(plan->after.latest_ms, plan->after.newest_ms);
    return buffer_append(&plan->after.rows, point->row, row_size(point->row)) &&
           (!check_repeats || row_set_add(&plan->seen, point->row));
}

bool plan_build(struct plan *plan, const struct job *job, const struct lineage *lineage,
                bool check_repeats) {
    const struct ring_state *ring = &job->ring;
    if (!newest_page_copy(&plan->after, &ring->newest_page) ||
        !buffer_reserve(&plan->after.rows,
                        job->points.size /
                            (size_t)MAX_OF(1, plan->uncovered / ring->location.shape.m)))
        return false;
    plan->next = plan->first;
    plan->repeats = 0;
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
    for (size_t at = plan->first; at < job->points.size && plan->write.count < most;
         at += pending_size(pending_at(&job->points, at))) {
        const struct pending *point = pending_at(&job->points, at);
        if (row_size(point->row) > size_max)
            break;
        if (!take(plan, point, check_repeats) ||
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

static void note_position(const struct plan *plan, struct ring_state *ring) {
    /* A tracker may follow its position with a few points of another kind. */
    enum { LOOKED_AT = 4 };
    const struct buffer *rows = &plan->after.rows;
    int64_t left = plan->write.count;
    for (size_t at = plan->write.offset; at < rows->size; at += row_size(rows->data + at), left--) {
        struct place place;
        if (left <= LOOKED_AT && row_position(rows->data + at, &place.lat, &place.lon) &&
            fabs(place.lat) <= 90 && fabs(place.lon) <= 180) {
            ring->has_position = true;
            ring->position = place;
        }
    }
}

void plan_succeeded(struct plan *plan, struct job *job) {
    struct ring_state *ring = &job->ring;
    job->done_mark = MAX_OF(job->done_mark, plan->last_mark);
    ring->overdue = ring->write_limit > 0 && plan->write.count + plan->repeats < plan->uncovered;
    if (plan->write.count == 0)
        return;
    note_position(plan, ring);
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
    row_set_free(&plan->seen);
    bson_destroy(plan->header);
    summary_free(&plan->earlier);
    buffer_free(&plan->dead);
    newest_page_free(&plan->after);
    *plan = (struct plan){0};
}
