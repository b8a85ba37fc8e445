#include "engine/admin/rewrite/new_ring.h"

#include "base/clock.h"
#include "engine/store/registry/tombstones.h"
#include "engine/store/rings/page_commit.h"
#include "engine/store/rings/page_search.h"
#include "engine/store/rings/rings.h"
#include "schema/pages/ring.h"
#include "schema/values/document.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <inttypes.h>
#include <math.h>

enum { BATCH_PAGES = 256, BATCH_SIZE = 8 * 1024 * 1024 };

struct page_batch {
    struct freeze *freeze;
    struct page_commit commit;
    int64_t written;
};

static bool write_batch(struct page_batch *batch) {
    struct freeze *freeze = batch->freeze;
    bool ok = freeze_show_life(freeze, "writing pages", batch->written) &&
              page_commit_send(&batch->commit, freeze->error);
    for (size_t i = 0; ok && i < batch->commit.count; i++) {
        const struct mongo_statement *page = page_commit_at(&batch->commit, i);
        ok = page->outcome == MONGO_APPLIED ||
             FREEZE_REFUSE(freeze, "MongoDB refuses a page: %s", page->cause);
    }
    batch->written += (int64_t)batch->commit.count;
    page_commit_clear(&batch->commit);
    return ok;
}

static bool write_batch_if_full(struct page_batch *batch) {
    return (batch->commit.count < BATCH_PAGES && batch->commit.size < BATCH_SIZE) ||
           write_batch(batch);
}

static struct edition edition_of(struct work *work, bool (*visit)(void *, const uint8_t *, bool),
                                 void *context) {
    return (struct edition){
        &work->view, work->task->erasure, work->additions, work->additions != NULL,
        -UNBOUNDED,  UNBOUNDED,           visit,           context,
        work->error, &work->switches};
}

static bool is_left_out(const struct work *work, int64_t index, const uint8_t *row) {
    return index < work->overflow ||
           (row_time(row) < work->expired_before && row_time(row) >= CLOCK_SET_MS);
}

struct count {
    struct work *work;
    int64_t now_ms;
    int64_t rolled_from; /* the time from which the rollups have the points that are left out */
    int64_t all;
    int64_t expired;
};

static bool count_point(void *context, const uint8_t *row, bool is_added) {
    struct count *count = context;
    struct work *work = count->work;
    count->all++;
    work->markers += row_is_marker(row);
    count->expired += is_left_out(work, INT64_MAX, row);
    if (row_time(row) <= count->now_ms)
        work->newest_past_ms = MAX_OF(work->newest_past_ms, row_time(row));
    if (is_added)
        work->earliest_added = MIN_OF(work->earliest_added, row_time(row));
    return !work->own.freeze.token || work_tick(work, "counting points");
}

static bool count_left_out(void *context, const uint8_t *row, bool is_added) {
    struct count *count = context;
    struct work *work = count->work;
    struct rewrite_counts *counts = &work->task->counts;
    bool is_imported = is_added && work->task->additions;
    if (is_left_out(work, count->all++, row) && !row_is_marker(row)) {
        (*(is_imported ? &counts->surplus : &counts->dropped))++;
        counts->loss.files += is_imported ? 0 : edition_count_files(row);
        counts->unrolled += row_time(row) < count->rolled_from;
        if (row_time(row) < count->rolled_from)
            work->lost_until = MAX_OF(work->lost_until, row_time(row));
    }
    return !work->own.freeze.token || work_tick(work, "counting points");
}

/* A preview has not taken the source's points in, so they follow the device's own. */
static bool visit_all(struct work *work, struct edition *edition) {
    struct edition source = {.view = &work->source_view,
                             .visit = edition->visit,
                             .context = edition->context,
                             .error = work->error};
    return edition_run(edition) && (!work->task->source || work->additions || edition_run(&source));
}

static int64_t longest_keep_of(const struct work *work) {
    const struct rewrite *task = work->task;
    const bson_t *record = work->own.freeze.record;
    const bson_t *source = work->source.freeze.record;
    struct tiers own = record ? registry_tiers_of(record) : (struct tiers){0};
    struct tiers more = source ? registry_tiers_of(source) : task->more_tiers;
    return task->tiers ? tiers_longest_keep(task->tiers)
                       : MAX_OF(tiers_longest_keep(&own), tiers_longest_keep(&more));
}

/* Only one that is new to the points takes any of them away at once. */
static bool choose_retention(struct work *work, struct ring_shape shape, int64_t now_ms) {
    const struct rewrite *task = work->task;
    int64_t before = work->view.location.retention_ms;
    int64_t recorded = document_integer(work->own.freeze.record, DEVICE_RETENTION, 0);
    int64_t wanted = task->retention_ms == RETENTION_AS_BEFORE ? recorded : task->retention_ms;
    work->retention_ms = shape.n == 0 ? wanted : 0;
    bool is_new = before == 0 || work->retention_ms < before || (task->source && !task->renames);
    work->expired_before =
        work->retention_ms > 0 && is_new ? now_ms - work->retention_ms : -UNBOUNDED;
    return shape.n == 0 || task->retention_ms <= 0 ||
           FAIL_AS(work->error, ERROR_BAD_REQUEST,
                   "a retention needs a ring that never wraps, so give n as 0 too");
}

bool new_ring_count(struct work *work) {
    const struct rewrite *task = work->task;
    struct rewrite_counts *counts = &work->task->counts;
    struct ring_shape old = work->view.location.shape;
    struct ring_shape shape = {task->shape.m < 0 ? old.m : task->shape.m,
                               task->shape.n < 0 ? old.n : task->shape.n};
    int64_t held = work->view.end - work->view.oldest;
    int64_t keep_ms = longest_keep_of(work);
    struct count count = {.work = work, .now_ms = clock_wall_ms()};
    struct edition edition = edition_of(work, count_point, &count);
    work->earliest_added = UNBOUNDED;
    work->markers = 0;
    work->newest_past_ms = work->lost_until = -UNBOUNDED;
    *counts = (struct rewrite_counts){.shape = shape,
                                      .kept = held,
                                      .has_rollups = keep_ms > 0,
                                      .was_resumed = counts->was_resumed};
    if (!choose_retention(work, shape, count.now_ms))
        return false;
    /* Only a ring that never wraps can have gaps. */
    if (!task->erasure && !task->additions && !task->source && !task->tiers && old.n > 0 &&
        shape.n > 0 && held <= shape.m * shape.n)
        return true;
    if (!visit_all(work, &edition))
        return false;
    if (task->source)
        counts->shape = ring_shape_grown(shape, count.all);
    work->overflow = shape.n > 0 ? MAX_OF(0, count.all - shape.m * counts->shape.n) : 0;
    counts->kept = count.all - work->overflow - count.expired;
    counts->erased = edition.erased;
    counts->calculated = edition.calculated;
    counts->replaced = edition.replaced;
    counts->loss.files = edition.files_taken;
    bool keeps_all = counts->kept == count.all;
    counts->kept = MAX_OF(counts->kept - work->markers, 0);
    count = (struct count){.work = work,
                           .rolled_from = keep_ms > 0 ? work->newest_past_ms - keep_ms : UNBOUNDED};
    edition = edition_of(work, count_left_out, &count);
    return keeps_all || visit_all(work, &edition);
}

struct copy {
    struct work *work;
    struct page_batch batch;
    struct newest_page newest_page; /* of the new ring */
    int64_t visited;
    int64_t markers;
    int64_t retention_ms;
    bool packs;
};

static bool close_page(struct copy *copy) {
    struct work *work = copy->work;
    struct ring_shape shape = work->task->counts.shape;
    struct page_write write = {work->task->device,
                               shape,
                               &copy->newest_page,
                               ring_index_of(shape, copy->newest_page.end - 1) + 1,
                               0,
                               copy->retention_ms,
                               copy->packs};
    bool ok = page_commit_add(&copy->batch.commit, &write, NULL, work->error);
    copy->newest_page.rows.size = 0;
    return ok && write_batch_if_full(&copy->batch);
}

static bool copy_point(void *context, const uint8_t *row, bool is_added) {
    struct copy *copy = context;
    struct work *work = copy->work;
    struct ring_shape shape = work->task->counts.shape;

    if (!work_tick(work, "copying points"))
        return false;
    if (is_left_out(work, copy->visited++, row)) {
        work->head.lost_until = MAX_OF(work->head.lost_until, row_time(row));
        return true;
    }
    if (row_size(row) > ring_point_size_max(shape))
        return FAIL(work->error,
                    "a point has %zu bytes, too many for %" PRId64 " in a page; choose a smaller m",
                    row_size(row), shape.m);
    if (!buffer_append(&copy->newest_page.rows, row, row_size(row)))
        return FAIL_MEMORY(work->error);
    if (!row_is_marker(row))
        last_heard_follow(&work->heard, row, heard_at(row_time(row), work->version));
    if (is_added && !row_is_marker(row))
        copy->newest_page.latest_ms = MAX_OF(copy->newest_page.latest_ms, row_time(row));
    if (!fixes_add_row(&work->head.last_fixes, row, copy->newest_page.end))
        return FAIL_MEMORY(work->error);
    if (fixes_count(&work->head.last_fixes) > (size_t)4 * CONTEXT_FIXES)
        fixes_keep_last(&work->head.last_fixes);
    copy->newest_page.newest_ms = row_time(row);
    copy->markers += row_is_marker(row);
    rollup_head_pass(&work->head, copy->newest_page.end, row_time(row));
    return ring_index_of(shape, ++copy->newest_page.end) != 0 || close_page(copy);
}

static bool prepare(struct copy *copy) {
    struct work *work = copy->work;
    const struct rewrite *task = work->task;
    const struct freeze *own = &work->own.freeze;
    const struct freeze *model = task->renames ? &work->source.freeze : own;
    enum ring_reading reading = ring_load_newest(
        &(struct page_reader){own->link, own->device, &own->old}, &copy->newest_page, work->error);
    for (size_t i = 0; i < work->view.logged_marks.count; i++)
        if (!marks_set(&copy->newest_page.marks, work->view.logged_marks.list[i].journal,
                       work->view.logged_marks.list[i].position))
            return FAIL_MEMORY(work->error);
    copy->newest_page.end = 0;
    copy->newest_page.rows.size = 0;
    copy->packs = task->encoding == ENCODING_PACKED;
    /* With rollups, pages are deleted once they are folded, and not by MongoDB. */
    copy->retention_ms = task->counts.has_rollups ? 0 : work->retention_ms;
    return reading == RING_READ &&
           (task->encoding != ENCODING_AS_BEFORE ||
            pages_any_packed(&(struct page_reader){own->link, model->device, &model->old},
                             &copy->packs, work->error));
}

bool new_ring_stage(struct work *work) {
    struct freeze *freeze = &work->own.freeze;
    struct rewrite_counts *counts = &work->task->counts;
    struct copy copy = {work, {freeze, {freeze->link, COLLECTION_RESIZING, true}}};
    struct edition edition = edition_of(work, copy_point, &copy);
    bool ok = freeze_delete_pages(freeze, COLLECTION_RESIZING) && prepare(&copy) &&
              edition_run(&edition) && (copy.newest_page.rows.size == 0 || close_page(&copy)) &&
              write_batch(&copy.batch) &&
              /* No page is left to say how far the journals have been stored. */
              (copy.newest_page.end > 0 ||
               tombstones_add(freeze->link, freeze->device, &copy.newest_page.marks, work->error));
    fixes_keep_last(&work->head.last_fixes);
    if (fixes_count(&work->head.last_fixes) == CONTEXT_FIXES)
        fixes_list(&work->head.last_fixes)->is_apart = true;
    work->end = copy.newest_page.end;
    counts->kept = work->end - copy.markers;
    page_commit_clear(&copy.batch.commit);
    newest_page_free(&copy.newest_page);
    return ok;
}

static bool move_page(void *context, const bson_t *page, struct error *error) {
    struct page_batch *batch = context;
    return page_commit_add_copy(&batch->commit, page, error) && write_batch_if_full(batch);
}

bool new_ring_install(struct freeze *freeze) {
    struct page_batch batch = {freeze, {freeze->link, freeze->old.collection, true}};
    bool ok = freeze_delete_pages(freeze, freeze->old.collection) &&
              pages_find_all(freeze->link, COLLECTION_RESIZING, freeze->device, move_page, &batch,
                             freeze->error) &&
              write_batch(&batch);
    page_commit_clear(&batch.commit);
    return ok;
}
