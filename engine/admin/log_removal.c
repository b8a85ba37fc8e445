#include "engine/admin/log_removal.h"

#include "engine/store/log/edit.h"
#include "engine/store/registry/runs.h"
#include "engine/store/registry/tombstones.h"
#include "schema/values/document.h"

struct log_removal {
    struct freeze *freeze;
    const char *successor; /* or NULL */
    struct broker_runs runs;
    struct marks covered; /* the points up to these were part of its history */
    struct marks tombstone;
    bool lacks_memory;
};

static void raise_mark(struct log_removal *removal, struct marks *marks, struct mark mark) {
    if (mark.position > marks_get(marks, mark.journal) &&
        !marks_set(marks, mark.journal, mark.position))
        removal->lacks_memory = true;
}

static void cover(void *context, const char *device, const struct marks *marks) {
    (void)device;
    struct log_removal *removal = context;
    for (size_t i = 0; i < marks->count; i++)
        raise_mark(removal, &removal->covered, marks->list[i]);
}

static bool is_of_running_broker(const struct log_removal *removal, const struct log_point *point) {
    for (size_t i = 0; i < removal->runs.count; i++)
        if (removal->runs.list[i].id == point->journal)
            return run_is_alive(&removal->runs.list[i]);
    return false;
}

/* A rewrite has taken in all that goes to a successor, and left a tombstone for it. */
static bool note_point(void *context, struct log_point *point, struct error *error) {
    (void)error;
    struct log_removal *removal = context;
    if (!point->is_stored && !is_of_running_broker(removal, point))
        raise_mark(removal, &removal->tombstone,
                   (struct mark){.journal = point->journal, .position = point->mark});
    return true;
}

static bool edit_point(void *context, struct log_point *point, struct error *error) {
    (void)error;
    const struct log_removal *removal = context;
    if (!point->is_stored && point->mark > marks_get(&removal->covered, point->journal))
        return true;
    point->is_stored = true;
    if (removal->successor)
        point->device = removal->successor;
    else
        point->row = NULL;
    return true;
}

static bool shows_life(void *removal) {
    return freeze_show_life(((struct log_removal *)removal)->freeze, "removing from the log", 0);
}

bool log_removal_run(struct freeze *freeze, const struct marks *marks) {
    const char *successor = document_text(freeze->record, DEVICE_SUCCESSOR);
    struct log_removal removal = {.freeze = freeze,
                                  .successor = successor && *successor ? successor : NULL};
    struct log_editor editor = {
        .device = freeze->device, .edit = note_point, .goes_on = shows_life, .context = &removal};
    bson_t *ids = BCON_NEW("0", BCON_UTF8(freeze->device));
    /* The tombstone comes first, so that no takeover stores what is still in the log. */
    bool ok = (marks_copy(&removal.tombstone, marks) || FAIL_MEMORY(freeze->error)) &&
              runs_read(freeze->link, RUNS_OF_BROKERS, &removal.runs, freeze->error) &&
              (removal.successor || log_edit(freeze->link, &editor, freeze->error)) &&
              tombstones_add(freeze->link, freeze->device, &removal.tombstone, freeze->error) &&
              tombstones_find(freeze->link, ids, cover, &removal, freeze->error);
    for (size_t i = 0; ok && i < removal.runs.count; i++)
        raise_mark(&removal, &removal.covered,
                   (struct mark){.journal = removal.runs.list[i].id,
                                 .position = removal.runs.list[i].released});
    editor.edit = edit_point;
    ok = ok && (!removal.lacks_memory || FAIL_MEMORY(freeze->error)) &&
         log_edit(freeze->link, &editor, freeze->error);
    bson_destroy(ids);
    marks_free(&removal.covered);
    marks_free(&removal.tombstone);
    runs_free(&removal.runs);
    return ok;
}
