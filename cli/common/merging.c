#include "cli/common/merging.h"

#include "cli/common/terminal.h"
#include "engine/admin/freeze.h"
#include "engine/admin/rewrite/rewrite.h"
#include "engine/admin/staging/sorting.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

static bool note_id(void *ids, const bson_t *record, struct error *error) {
    return json_array_append_new(ids, json_string(document_text(record, "_id"))) == 0 ||
           FAIL_MEMORY(error);
}

bool merging_prepare(const struct staging *staging, struct mongo_link *link, struct error *error) {
    struct progress progress = {0};
    json_t *frozen = json_array();
    bool ok = mongo_find(
        link, COLLECTION_DEVICES, BCON_NEW(DEVICE_FROZEN, "{", "$exists", BCON_BOOL(true), "}"),
        BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}"), note_id, frozen, error);
    for (size_t i = 0; ok && i < json_array_size(frozen); i++) {
        struct rewrite task = rewrite_of(json_string_value(json_array_get(frozen, i)));
        ok = !staging_find(staging, task.device) ||
             rewrite_recover(link, &task, progress_sink_of(&progress), &(bool){false}, error);
    }
    ok = ok && brokers_flush(link, progress_sink_of(&progress), error);
    progress_clear(&progress);
    json_decref(frozen);
    return ok;
}

static bool plan_device(struct merging *merging, const struct staging *staging,
                        const struct staged_device *device, struct mongo_link *link,
                        struct store_report *report, struct error *error) {
    struct rewrite *task = &merging->tasks[merging->count];
    struct additions *additions = &merging->additions[merging->count];
    *additions = (struct additions){staging->spool.bytes,
                                    sorted_of(device),
                                    (int64_t)sorted_count(device),
                                    staging->replaces,
                                    {import_hash_of(device->hash), device->times.max},
                                    device->repeated_until,
                                    device->version};
    *task = rewrite_of(device->id);
    /* A series that was live before its import gets the ring that a new one would. */
    if (staging->sizes_rings && device->own_type &&
        device->count > device->capacity - device->held) {
        struct ring_shape wanted = device->own_type->shape;
        task->shape.n =
            MIN_OF(MAX_OF(device->shape.n, wanted.m * wanted.n / device->shape.m), RING_PAGES_MAX);
    }
    task->additions = additions;
    task->more_tiers = device->type->rollups;
    task->actor = terminal_actor();
    /* Rows are replaced only with --replace, and an overflow is confirmed for the whole import. */
    task->is_confirmed = true;
    if (!rewrite_preview(link, task, &(struct warnings){0}, error))
        return false;
    if (task->counts.has_rollups || task->counts.surplus < additions->count ||
        task->counts.replaced > 0) {
        merging->count++;
        report->stored -= device->markers;
    } else {
        report->surplus += additions->count - device->markers;
    }
    return true;
}

bool merging_plan(struct merging *merging, const struct staging *staging, struct mongo_link *link,
                  struct store_report *report, struct error *error) {
    size_t most = 1;
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next)
        most += sorted_reach_back(device);
    merging->tasks = calloc(most, sizeof *merging->tasks);
    merging->additions = calloc(most, sizeof *merging->additions);
    bool ok = (merging->tasks && merging->additions) || FAIL_MEMORY(error);
    for (const struct staged_device *device = staging->devices; ok && device;
         device = device->hh.next)
        ok = !sorted_reach_back(device) ||
             plan_device(merging, staging, device, link, report, error);
    return ok;
}

bool merging_run(struct merging *merging, struct mongo_link *link, struct store_report *report,
                 struct error *error) {
    struct progress progress = {0};
    size_t done = 0;
    bool ok = merging->count == 0 || rewrite_run(link, merging->tasks, merging->count,
                                                 progress_sink_of(&progress), &done, error);
    progress_clear(&progress);
    for (const struct rewrite *task = merging->tasks; task < merging->tasks + done; task++) {
        const struct rewrite_counts *counts = &task->counts;
        int64_t left_out =
            counts->has_rollups ? MIN_OF(counts->yielded, counts->surplus) : counts->surplus;
        *(counts->has_rollups ? &report->yielded : &report->surplus) += left_out;
        report->stored += task->additions->count - left_out;
        report->rolled += counts->surplus - left_out;
        report->replaced += counts->replaced;
    }
    if (!ok && error_is_outage(error))
        error_prefix(error, "run the same command again to store the rest");
    return ok;
}

void merging_free(struct merging *merging) {
    free(merging->tasks);
    free(merging->additions);
}
