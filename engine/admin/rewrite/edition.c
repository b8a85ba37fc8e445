#include "engine/admin/rewrite/edition.h"

#include "base/clock.h"
#include "engine/admin/rewrite/recalculation.h"
#include "engine/query/reading/in_order.h"
#include "schema/media/file_row.h"
#include "schema/time/period.h"
#include "schema/values/document.h"
#include "schema/values/marker.h"
#include "schema/values/selection.h"

bool edition_check(const struct view *view, struct error *error) {
    if (view->partial && !view->link && error_is_outage(&view->cause))
        *error = view->cause;
    else if (view->partial)
        error_set_as(error, ERROR_DAMAGED, "its ring cannot be read in full: %s",
                     view->cause.message);
    else if (view->state == VIEW_UNKNOWN_DEVICE)
        error_set_as(error, ERROR_UNKNOWN_DEVICE, "no device with this id has a ring");
    else if (view->state != VIEW_OPEN)
        error_set_memory(error);
    return !view->partial && view->state == VIEW_OPEN;
}

bool edition_open(struct view *view, struct query_sources *sources, struct mongo_link *link,
                  const char *device, bool takes_log, struct error *error) {
    *sources = (struct query_sources){.link = link,
                                      .reads_log = takes_log,
                                      .reads_frozen = true,
                                      .memory = 16 * MIB,
                                      .deadline = NO_DEADLINE};
    view_open(view, sources, device);
    view_widen(view);
    return edition_check(view, error) &&
           (view->link ||
            FAIL_AS(error, ERROR_UNKNOWN_DEVICE, "no device with this id has a ring"));
}

static const uint8_t *next_addition(const struct edition *edition) {
    const struct additions *additions = edition->additions;
    if (!additions || edition->passed == additions->count)
        return NULL;
    return additions->rows +
           (additions->picks ? additions->picks[edition->passed].offset : edition->offset);
}

static bool give(struct edition *edition, const uint8_t *row, bool is_added) {
    const struct buffer *switches = edition->switches;
    for (size_t *at = &edition->switches_passed;
         switches && *at < switches->size && !row_is_marker(row); *at += sizeof(int64_t)) {
        int64_t time = *(const int64_t *)(void *)(switches->data + *at);
        if (time > row_time(row))
            break;
        edition->owes_mark = edition->owes_mark || time == row_time(row);
    }
    if (!edition->owes_mark || row_is_marker(row))
        return edition->visit(edition->context, row, is_added);
    bson_t marked = BSON_INITIALIZER;
    bool ok = (row_copy_as_merged(&marked, row) || FAIL_MEMORY(edition->error)) &&
              edition->visit(edition->context, bson_get_data(&marked), is_added);
    edition->owes_mark = false;
    bson_destroy(&marked);
    return ok;
}

static bool add_before(struct edition *edition, int64_t time) {
    for (const uint8_t *row; (row = next_addition(edition)) && row_time(row) < time;) {
        edition->passed++;
        edition->offset += row_size(row);
        if (row_time(row) >= edition->from && !give(edition, row, true))
            return false;
    }
    return true;
}

struct sorting {
    struct edition *edition;
    bool keeps_some;
    size_t next; /* offset among the dropped keys */
};

static bool sort_field(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    struct sorting *sorting = context;
    struct edition *edition = sorting->edition;
    const char *key = bson_iter_key(value);
    if (names_select(edition->erasure->fields, name))
        return buffer_append(&edition->dropped_keys, &key, sizeof key) ||
               FAIL_MEMORY(edition->error);
    sorting->keeps_some = true;
    return !BSON_ITER_HOLDS_ARRAY(value) || !names_touch(edition->erasure->fields, name) ||
           FAIL_AS(edition->error, ERROR_BAD_REQUEST,
                   "\"%.100s\" is an array, which can only be deleted whole", name);
}

/* The dropped keys point into the row, in its order. */
static bool is_dropped(struct sorting *sorting, const char *key) {
    const struct buffer *keys = &sorting->edition->dropped_keys;
    bool is =
        sorting->next < keys->size && memcmp(keys->data + sorting->next, &key, sizeof key) == 0;
    sorting->next += is ? sizeof key : 0;
    return is;
}

static bool copy_others(struct sorting *sorting, const bson_t *document, bson_t *copy) {
    bson_iter_t item;
    bool ok = bson_iter_init(&item, document);
    while (ok && bson_iter_next(&item)) {
        bson_t child;
        if (is_dropped(sorting, bson_iter_key(&item)))
            continue;
        if (!BSON_ITER_HOLDS_DOCUMENT(&item)) {
            ok = bson_append_iter(copy, NULL, 0, &item);
            continue;
        }
        bson_t rest = BSON_INITIALIZER;
        ok = document_at(&item, &child) && copy_others(sorting, &child, &rest) &&
             (bson_empty(&rest) || BSON_APPEND_DOCUMENT(copy, bson_iter_key(&item), &rest));
        bson_destroy(&rest);
    }
    return ok;
}

static bool count_file(void *count, const struct file_reference *file) {
    (void)file;
    ++*(int64_t *)count;
    return true;
}

int64_t edition_count_files(const uint8_t *row) {
    int64_t count = 0;
    return row_visit_files(row, count_file, &count) ? count : 0;
}

static bool erase(struct edition *edition, const uint8_t *row) {
    struct sorting sorting = {edition};
    edition->dropped_keys.size = 0;
    error_set_as(edition->error, ERROR_DAMAGED, "a stored point cannot be read");
    if (edition->erasure->fields && !row_visit(row, sort_field, &sorting))
        return false;
    if (sorting.keeps_some && edition->dropped_keys.size == 0)
        return give(edition, row, false);
    edition->erased++;
    edition->files_taken += edition_count_files(row);
    if (!sorting.keeps_some)
        return true;
    bson_t document;
    bson_t copy = BSON_INITIALIZER;
    bool ok = bson_init_static(&document, row, row_size(row)) &&
              copy_others(&sorting, &document, &copy) && give(edition, bson_get_data(&copy), false);
    edition->files_taken -= edition_count_files(bson_get_data(&copy));
    bson_destroy(&copy);
    return ok;
}

static bool recalculate(struct edition *edition, const uint8_t *row) {
    bson_t copy = BSON_INITIALIZER;
    enum recalculation_outcome outcome =
        recalculate_row(edition->erasure, row, &copy, edition->error);
    edition->calculated += outcome > ROW_STAYS;
    edition->erased += outcome == FIELD_IS_CHANGED;
    bool ok = outcome != RECALCULATION_FAILED &&
              give(edition, outcome == ROW_STAYS ? row : bson_get_data(&copy), false);
    bson_destroy(&copy);
    return ok;
}

static bool edit(struct edition *edition, const uint8_t *row) {
    const struct erasure *erasure = edition->erasure;
    int64_t time = row_time(row);
    if (!add_before(edition, time))
        return false;
    /* Should this one go, the next takes its mark. */
    edition->owes_mark = edition->owes_mark || row_is_merged(row);
    const uint8_t *added = next_addition(edition);
    if (added && edition->additions->replace && row_time(added) == time) {
        edition->replaced += !row_is_marker(row);
        edition->files_taken += edition_count_files(row);
        return true;
    }
    if (!erasure || time < erasure->from || time >= erasure->to)
        return give(edition, row, false);
    if (row_is_marker(row))
        return !erasure->fields || give(edition, row, false);
    return (erasure->calculation ? recalculate : erase)(edition, row);
}

bool edition_erase(struct edition *edition, const uint8_t *row) {
    bool ok = edit(edition, row);
    buffer_free(&edition->dropped_keys);
    return ok;
}

static bool take_row(void *context, int64_t seq, const uint8_t *row) {
    (void)seq;
    struct edition *edition = context;
    edition->has_failed = !edit(edition, row);
    return !edition->has_failed;
}

bool edition_run(struct edition *edition) {
    struct view *view = edition->view;
    struct scan scan = {.visit = take_row, .context = edition, .takes_markers = true};
    if (view && edition->is_by_time)
        scan_in_order(
            view, &(struct time_scan){scan, edition->from, edition->to, .points_wanted = 10000});
    else if (view)
        scan_seqs(view, 0, view->end, true, &scan);
    buffer_free(&edition->dropped_keys);
    return !edition->has_failed && (!view || edition_check(view, edition->error)) &&
           add_before(edition, edition->to);
}
