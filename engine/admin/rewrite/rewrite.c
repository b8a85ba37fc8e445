#include "engine/admin/rewrite/rewrite.h"

#include "base/clock.h"
#include "engine/admin/removal.h"
#include "engine/admin/rewrite/edition.h"
#include "engine/admin/rewrite/ending.h"
#include "engine/admin/rewrite/intake.h"
#include "engine/admin/rewrite/log_erasure.h"
#include "engine/admin/rewrite/losses.h"
#include "engine/admin/rewrite/new_ring.h"
#include "engine/admin/rewrite/new_tiers.h"
#include "engine/admin/sweep.h"
#include "engine/mongo/setup.h"
#include "schema/pages/ring.h"
#include "schema/values/document.h"
#include <assert.h>

/* The devices of a lot share one wait for the brokers, and are frozen until their turn is over. */
enum { LOT_DEVICES_MAX = 200, LOT_POINTS_MAX = 1000000 };

static void work_open(struct work *work, struct mongo_link *link, struct rewrite *task,
                      struct progress_sink progress, struct error *error) {
    *work =
        (struct work){task,
                      {{link, task->device, progress, error}, EMPTY_ROLLUP_HEAD, -UNBOUNDED, work},
                      {{link, task->source, progress, error}, EMPTY_ROLLUP_HEAD, -UNBOUNDED, work},
                      error,
                      .head = EMPTY_ROLLUP_HEAD};
    work->additions = task->additions;
}

static void work_close(struct work *work) {
    view_close(&work->view);
    view_close(&work->source_view);
    buffer_free(&work->switches);
    rollup_head_free(&work->head);
    rollup_head_free(&work->own.head);
    rollup_head_free(&work->source.head);
    bson_destroy(work->own.freeze.record);
    bson_destroy(work->source.freeze.record);
}

static bool open_source(struct work *work) {
    const struct freeze *source = &work->source.freeze;
    return !source->device ||
           edition_open(&work->source_view, &work->source_sources, source->link, source->device,
                        true, work->error) ||
           FAIL_AT(work->error, "%s", source->device);
}

static bool count_all(struct work *work, struct warnings *notes) {
    const struct freeze *own = &work->own.freeze;
    return edition_open(&work->view, &work->sources, own->link, own->device,
                        rewrite_takes_all(work->task), work->error) &&
           new_ring_count(work) && losses_count(work, notes);
}

static bool check_names(const struct rewrite *task, struct error *error) {
    return !task->source || strcmp(task->source, task->device) != 0 ||
           FAIL_AS(error, ERROR_BAD_REQUEST, "name two different devices");
}

static bool check_exists(const struct freeze *freeze) {
    return (freeze->record && !bson_has_field(freeze->record, DEVICE_REMOVED)) ||
           FAIL_AS(freeze->error, ERROR_UNKNOWN_DEVICE, "%s: no device has this id",
                   freeze->device);
}

static bool refuse_taken_id(const struct freeze *own) {
    return FAIL(own->error, "%s: a device has this id already; `ringstore device merge` joins two",
                own->device);
}

static bool count_alone(struct mongo_link *link, struct rewrite *task, struct warnings *notes,
                        struct error *error) {
    struct work work;
    work_open(&work, link, task, (struct progress_sink){0}, error);
    bool ok = (freeze_read(&work.own.freeze) && count_all(&work, notes)) ||
              FAIL_AT(error, "%s", task->device);
    work_close(&work);
    return ok;
}

static bool count_move(struct work *work, struct warnings *notes) {
    struct rewrite *task = work->task;
    struct freeze *own = &work->own.freeze;
    struct freeze *source = &work->source.freeze;
    if (!check_names(task, work->error) || !freeze_read(source) || !check_exists(source) ||
        !freeze_read(own) ||
        !(task->renames ? !own->record || refuse_taken_id(own) : check_exists(own)))
        return false;
    if (own->has_ring && source->has_ring)
        return open_source(work) &&
               (count_all(work, notes) || FAIL_AT(work->error, "%s", task->device));
    /* Only one of the two has points, and they all stay. */
    struct rewrite alone = rewrite_of(own->has_ring ? task->device : task->source);
    bool ok =
        !(own->has_ring || source->has_ring) || count_alone(own->link, &alone, notes, work->error);
    task->counts = alone.counts;
    task->counts.needs_confirmation = !task->renames;
    if (ok && own->record && source->has_ring) {
        int64_t m = MAX_OF(1, document_integer(own->record, "datafifo.m", alone.counts.shape.m));
        int64_t n = document_integer(own->record, "datafifo.n", alone.counts.shape.n);
        task->counts.shape = ring_shape_grown((struct ring_shape){m, n}, alone.counts.kept);
    }
    return ok;
}

bool rewrite_preview(struct mongo_link *link, struct rewrite *task, struct warnings *notes,
                     struct error *error) {
    if (!task->source)
        return count_alone(link, task, notes, error);
    struct work work;
    work_open(&work, link, task, (struct progress_sink){0}, error);
    bool ok = count_move(&work, notes);
    work_close(&work);
    return ok;
}

static bool is_interrupted(const struct freeze *freeze) {
    return freeze->record && bson_has_field(freeze->record, DEVICE_FROZEN) &&
           !bson_has_field(freeze->record, DEVICE_REMOVED);
}

static bool take_over(struct freeze *freeze) {
    return !is_interrupted(freeze) || (freeze_take(freeze) && ending_run(freeze)) ||
           FAIL_AT(freeze->error, "%s", freeze->device);
}

/* A source must not go on while its history may have been committed to another device. */
static bool recover(struct freeze *freeze) {
    struct freeze target = {
        freeze->link, is_interrupted(freeze) ? document_text(freeze->record, DEVICE_TARGET) : NULL,
        freeze->progress, freeze->error};
    bool ok = !target.device || (freeze_read(&target) && take_over(&target) && freeze_read(freeze));
    bson_destroy(target.record);
    return ok && take_over(freeze);
}

bool rewrite_recover(struct mongo_link *link, struct rewrite *task, struct progress_sink progress,
                     bool *is_done, struct error *error) {
    struct freeze own = {link, task->device, progress, error};
    struct freeze source = {link, task->source, progress, error};
    bool ok = freeze_read(&own);
    const char *taken =
        ok && is_interrupted(&own) ? document_text(own.record, DEVICE_COPY ".source.device") : NULL;
    *is_done = taken && task->source && strcmp(taken, task->source) == 0;
    if (ok && is_interrupted(&own) && bson_has_field(own.record, DEVICE_COPY)) {
        task->counts.was_resumed = true;
        task->counts.kept = document_integer(own.record, DEVICE_COPY ".end", 0);
    }
    ok = ok && recover(&own) && (!task->source || (freeze_read(&source) && recover(&source)));
    /* It may have been this very one, and an offset must not be added twice. */
    if (ok && task->counts.was_resumed && rewrite_recalculates(task))
        ok = FAIL(error,
                  "%s: an interrupted change has now been finished; if `ringstore audit` shows "
                  "that it was another one, run this again",
                  task->device);
    const char *successor =
        ok && source.record ? document_text(source.record, DEVICE_SUCCESSOR) : NULL;
    *is_done = *is_done || (successor && strcmp(successor, task->device) == 0);
    if (ok && (successor || (own.record && bson_has_field(own.record, DEVICE_SUCCESSOR))))
        ok = removal_finish(link, progress, error);
    bson_destroy(own.record);
    bson_destroy(source.record);
    return ok;
}

static bool take(struct freeze *freeze, bool needs_ring) {
    if (!freeze_read(freeze) || !check_exists(freeze))
        return false;
    bool ok = (freeze->has_ring || !needs_ring ||
               FAIL_AS(freeze->error, ERROR_UNKNOWN_DEVICE, "no device with this id has a ring")) &&
              (!bson_has_field(freeze->record, DEVICE_FROZEN) ||
               FREEZE_REFUSE(freeze, "another command is changing this device")) &&
              freeze_take(freeze);
    return ok || FAIL_AT(freeze->error, "%s", freeze->device);
}

/* The record is frozen from the start, and goes again if the rewrite is undone. */
static bool copy_record(struct freeze *own, const struct freeze *source) {
    assert(source->device);
    const char *name = document_text(source->record, "name");
    bson_t *record = BCON_NEW(
        "_id", BCON_UTF8(own->device), "name",
        BCON_UTF8(name && strcmp(name, source->device) != 0 ? name : own->device), "status", "off");
    bson_t datafifo;
    bson_t empty = BSON_INITIALIZER;
    bson_copy_to_excluding_noinit(source->record, record, "_id", "name", "status", "datafifo",
                                  DEVICE_FROZEN, NULL);
    if (document_child(source->record, "datafifo", &datafifo))
        bson_copy_to_excluding_noinit(&datafifo, &empty, "end", NULL);
    BCON_APPEND(record, "datafifo", BCON_DOCUMENT(&empty), DEVICE_FROZEN, "{", "token",
                BCON_INT64(source->token), "alive", BCON_DATE_TIME(clock_wall_ms()), "fresh",
                BCON_BOOL(true), "}");
    bson_destroy(&empty);
    struct mongo_statement statement = {record};
    own->token = source->token;
    if (!mongo_try_one(own->link, MONGO_INSERT, COLLECTION_DEVICES, &statement, own->error))
        return false;
    if (statement.outcome == MONGO_APPLIED)
        return freeze_read(own);
    own->token = 0;
    return refuse_taken_id(own);
}

static void append_if_missing(bson_t *set, const bson_t *record, const bson_t *model,
                              const char *path) {
    bson_iter_t iter;
    bson_iter_t found;
    if (!(bson_iter_init(&iter, record) && bson_iter_find_descendant(&iter, path, &found)) &&
        bson_iter_init(&iter, model) && bson_iter_find_descendant(&iter, path, &found))
        (void)bson_append_iter(set, path, -1, &found);
}

/* A device that was added by hand gets an empty ring like the source's, to merge that into. */
static bool give_ring(struct freeze *own, const struct freeze *source) {
    static const char *const PATHS[] = {
        "collection",   "type",          "kind",          "gateway",
        "datafifo.m",   "datafifo.n",    "datafifo.unit", "datafifo.interval",
        DEVICE_ROLLUPS, DEVICE_COUNTERS, DEVICE_RETENTION};
    bson_t *set = BCON_NEW("registered", BCON_DATE_TIME(clock_wall_ms()));
    if (!bson_has_field(own->record, "type"))
        BCON_APPEND(set, DEVICE_BORROWED_TYPE, BCON_BOOL(true));
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        append_if_missing(set, own->record, source->record, PATHS[i]);
    bool ok = freeze_change(own, BCON_NEW("$set", BCON_DOCUMENT(set))) && freeze_read(own);
    bson_destroy(set);
    return ok;
}

static bool take_devices(struct work *work) {
    const struct rewrite *task = work->task;
    assert(task->device && (task->source || !task->renames));
    if (!check_names(task, work->error))
        return false;
    struct freeze *own = &work->own.freeze;
    struct freeze *source = &work->source.freeze;
    return (!task->source || (take(source, false) &&
                              freeze_change(source, BCON_NEW("$set", "{", DEVICE_TARGET,
                                                             BCON_UTF8(task->device), "}")))) &&
           (task->renames ? copy_record(own, source) : take(own, !task->source)) &&
           (!task->additions || task->additions->compared_with == own->old.version ||
            FAIL(work->error, "%s: another command has changed its ring meanwhile; run this again",
                 task->device));
}

/* Failing that, a broker or the next rewrite does it. */
static void give_up(struct freeze *freeze) {
    freeze->error = &(struct error){""};
    if (freeze->token)
        (void)!ending_run(freeze);
    freeze->error = NULL;
}

bool rewrite_check_confirmation(const struct rewrite *task, struct error *error) {
    char loss[LOSS_TEXT_SIZE];
    loss_format(task->counts.loss, loss);
    if (rewrite_recalculates(task) && task->counts.needs_confirmation && !task->is_confirmed)
        return FAIL_AS(error, ERROR_UNCONFIRMED,
                       "this cannot be undone, and would change %" PRId64 " points",
                       task->counts.calculated);
    return task->is_confirmed || !task->counts.needs_confirmation ||
           FAIL_AS(error, ERROR_UNCONFIRMED, "this cannot be undone, and would delete %s", loss);
}

static bool move_without_points(struct work *work) {
    struct freeze *own = &work->own.freeze;
    bool ok = ending_commit_without_points(work) && ending_run(own);
    /* Unless we know that there was no commit, the source must stay frozen. */
    own->token = work->source.freeze.token = 0;
    return ok || FAIL_AT(work->error, "%s", own->device);
}

static bool perform(struct work *work, struct sweep *sweep) {
    struct freeze *own = &work->own.freeze;
    struct freeze *source = &work->source.freeze;
    /* A broker may have given either a ring before it saw the freeze. */
    if (!freeze_read(own) ||
        (source->device && !(freeze_read(source) && check_exists(source) && check_exists(own))))
        return false;
    if (source->device && !source->has_ring)
        return move_without_points(work);
    if (source->device && !own->has_ring && !give_ring(own, source))
        return FAIL_AT(work->error, "%s", own->device);
    struct intake intake = {0};
    work->version = MAX_OF(clock_wall_ms(), own->old.version + 1);
    bool is_counted = work_show_life(work, "reading points", 0) && open_source(work) &&
                      (!work->task->source || intake_run(&intake, work)) &&
                      new_tiers_prepare(work) && count_all(work, &(struct warnings){0}) &&
                      rewrite_check_confirmation(work->task, work->error);
    if (is_counted && work->task->counts.matches_nothing)
        return ending_run(own);
    bool is_staged =
        is_counted && new_ring_stage(work) && new_tiers_stage(work) &&
        (!work->task->erasure || rewrite_recalculates(work->task) || log_erasure_run(work));
    bool ok = is_staged && ending_commit(work) && ending_run(own);
    /* Unless we know that there was no commit, the source must stay frozen. */
    if (is_staged)
        own->token = work->source.freeze.token = 0;
    intake_close(&intake);
    return (ok && sweep_device(sweep, own->device, work->error)) ||
           FAIL_AT(work->error, "%s", own->device);
}

static int64_t points_of(const struct freeze *freeze) {
    return freeze->has_ring
               ? freeze->old.end_seen - ring_oldest(freeze->old.shape, freeze->old.end_seen)
               : 0;
}

static bool run_lot(struct sweep *sweep, struct rewrite *tasks, size_t count,
                    struct progress_sink progress, size_t *done, struct error *error) {
    struct work *lot = calloc(MIN_OF(count, LOT_DEVICES_MAX), sizeof *lot);
    struct freeze_group group = {0};
    size_t taken = 0;
    bool ok = lot || FAIL_MEMORY(error);
    for (int64_t points = 0;
         ok && taken < MIN_OF(count, LOT_DEVICES_MAX) && points < LOT_POINTS_MAX; taken++) {
        work_open(&lot[taken], sweep->link, &tasks[taken], progress, error);
        lot[taken].own.freeze.group = lot[taken].source.freeze.group = &group;
        ok = take_devices(&lot[taken]);
        points += ok ? points_of(&lot[taken].own.freeze) +
                           (tasks[taken].additions ? tasks[taken].additions->count : 0)
                     : 0;
    }
    ok = ok && freeze_wait_for_brokers(&lot[0].own.freeze);
    for (struct work *work = lot; work < lot + taken; work++) {
        ok = ok && perform(work, sweep);
        *done += ok;
        if (!ok) {
            give_up(&work->own.freeze);
            give_up(&work->source.freeze);
        }
        work_close(work);
    }
    free(lot);
    return ok;
}

bool rewrite_run(struct mongo_link *link, struct rewrite *tasks, size_t count,
                 struct progress_sink progress, size_t *done, struct error *error) {
    struct sweep sweep = {link};
    bool ok = setup_ensure(link, error);
    bool flushes = false;
    bool is_done = false;
    for (size_t i = 0; ok && i < count; i++) {
        ok = rewrite_recover(link, &tasks[i], progress, &is_done, error);
        flushes = flushes || rewrite_takes_all(&tasks[i]);
    }
    *done = ok && is_done && count == 1;
    ok = ok && (!flushes || *done == count || brokers_flush(link, progress, error));
    while (ok && *done < count)
        ok = run_lot(&sweep, tasks + *done, count - *done, progress, done, error);
    return ok && (sweep.orphans == 0 || brokers_flush(link, progress, error));
}
