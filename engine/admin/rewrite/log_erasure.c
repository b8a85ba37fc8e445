#include "engine/admin/rewrite/log_erasure.h"

#include "engine/admin/rewrite/edition.h"
#include "engine/head/cached.h"
#include "engine/store/log/edit.h"
#include "engine/store/registry/runs.h"
#include "schema/values/row.h"

struct log_erasure {
    struct work *work;
    bool only_counts;
    struct broker_runs runs;
    struct buffer rest; /* of the row in hand */
    int64_t count;
};

static bool is_yet_to_be_stored(const struct log_erasure *erasure, const struct log_point *point) {
    const struct view *view = &erasure->work->view;
    if (point->is_stored || point->mark <= marks_get(&view->logged_marks, point->journal) ||
        (view->tail && point->mark <= marks_get(&view->tail->newest_page.marks, point->journal)))
        return false;
    for (size_t i = 0; i < erasure->runs.count; i++) {
        const struct broker_run *run = &erasure->runs.list[i];
        if (run->id == point->journal)
            return run_is_alive(run) && point->mark > run->released;
    }
    return false;
}

static bool keep_rest(void *context, const uint8_t *row, bool is_added) {
    (void)is_added;
    struct log_erasure *erasure = context;
    return buffer_append(&erasure->rest, row, row_size(row)) || FAIL_MEMORY(erasure->work->error);
}

static bool erase_point(void *context, struct log_point *point, struct error *error) {
    struct log_erasure *erasure = context;
    if (is_yet_to_be_stored(erasure, point))
        return true;
    erasure->rest.size = 0;
    if (!edition_erase(&(struct edition){.erasure = erasure->work->task->erasure,
                                         .visit = keep_rest,
                                         .context = erasure,
                                         .error = error},
                       point->row))
        return false;
    if (erasure->rest.size == row_size(point->row))
        return true;
    erasure->count++;
    if (!erasure->only_counts)
        point->row = erasure->rest.size > 0 ? erasure->rest.data : NULL;
    return true;
}

static bool shows_life(void *context) {
    struct log_erasure *erasure = context;
    return !erasure->work->own.freeze.token ||
           work_show_life(erasure->work, "deleting from the log", 0);
}

static bool erase(struct work *work, bool only_counts, int64_t *count) {
    struct log_erasure erasure = {.work = work, .only_counts = only_counts};
    struct mongo_link *link = work->own.freeze.link;
    struct log_editor editor = {.device = work->task->device,
                                .edit = erase_point,
                                .goes_on = shows_life,
                                .context = &erasure};
    bool ok = runs_read(link, RUNS_OF_BROKERS, &erasure.runs, work->error) &&
              log_edit(link, &editor, work->error);
    *count = erasure.count;
    runs_free(&erasure.runs);
    buffer_free(&erasure.rest);
    return ok;
}

bool log_erasure_count(struct work *work, int64_t *count) {
    return erase(work, true, count);
}

bool log_erasure_run(struct work *work) {
    return erase(work, false, &(int64_t){0});
}
