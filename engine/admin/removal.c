#include "engine/admin/removal.h"

#include "engine/admin/log_removal.h"
#include "engine/admin/sweep.h"
#include "engine/alerts/listing.h"
#include "engine/store/registry/tombstones.h"
#include "engine/store/rejects/following.h"
#include "engine/store/rings/rings.h"
#include "engine/store/rollups/bucket_count.h"
#include "engine/store/rollups/rollups.h"
#include "schema/pages/ring.h"
#include "schema/values/document.h"

#include <stdlib.h>

/* They share one wait for the brokers. */
enum { DEVICES_AT_ONCE = 200 };

static bool count_points(struct mongo_link *link, const char *device,
                         const struct ring_location *location, int64_t *points,
                         struct error *error) {
    struct newest_page head = {0};
    bool has_wrapped =
        location->shape.n > 0 &&
        ring_load_newest(&(struct page_reader){link, device, location, PAGE_READ_SMALL}, &head,
                         error) == RING_READ &&
        ring_oldest(location->shape, head.end) > 0;
    newest_page_free(&head);
    *points = location->shape.m * location->shape.n;
    return has_wrapped ||
           mongo_sum(link, location->collection, BCON_NEW("device", BCON_UTF8(device)),
                     BCON_NEW("$subtract", "[", "$end", "$start", "]"), points, error);
}

static bool count_buckets(struct mongo_link *link, const char *device, int64_t *buckets,
                          struct error *error) {
    struct rollup_store store = {link, device};
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    bool ok = rollups_read_head(&store, &head, error);
    for (size_t i = 0; ok && i < head.tier_count; i++) {
        struct bucket_count count = {.range = {&head.tiers[i], -UNBOUNDED, UNBOUNDED}};
        ok = bucket_count_run(&count, &store, error);
        *buckets += count.inside;
    }
    rollup_head_free(&head);
    return ok || error->code == ERROR_DAMAGED || error->code == ERROR_NEWER;
}

bool removal_count(struct mongo_link *link, const char *device, struct loss *loss,
                   struct error *error) {
    struct freeze record = {.link = link, .device = device, .error = error};
    *loss = (struct loss){0};
    bool ok = freeze_read(&record) &&
              (!record.has_ring || (count_points(link, device, &record.old, &loss->points, error) &&
                                    count_buckets(link, device, &loss->buckets, error))) &&
              mongo_sum(link, COLLECTION_MEDIA, BCON_NEW("device", BCON_UTF8(device)),
                        BCON_NEW("$size", "{", "$objectToArray", "{", "$ifNull", "[", "$files", "{",
                                 "}", "]", "}", "}"),
                        &loss->files, error) &&
              rejects_count(link, device, -UNBOUNDED, UNBOUNDED, &loss->rejects, error) &&
              alert_listing_count_rules(link, device, &loss->rules, error);
    bson_destroy(record.record);
    return ok;
}

struct lot {
    struct freeze_group group;
    struct freeze model;
    struct freeze devices[DEVICES_AT_ONCE];
    size_t count;
};

static bool note_device(void *context, const bson_t *record, struct error *error) {
    (void)error;
    struct lot *lot = context;
    lot->devices[lot->count] = lot->model;
    lot->devices[lot->count++].device = bson_strdup(document_text(record, "_id"));
    return true;
}

static bool take(struct freeze *freeze) {
    if (!freeze_read(freeze))
        return false;
    freeze->refused = !freeze->record || !bson_has_field(freeze->record, DEVICE_REMOVED);
    return freeze->refused || freeze_take(freeze) || freeze->refused;
}

static bool keep_alive(void *freeze, const char *device) {
    (void)device;
    return freeze_show_life(freeze, "removing files", 0);
}

static bool erase_ring(struct freeze *freeze) {
    struct newest_page head = {0};
    /* A damaged ring has no marks to keep, and must still be removable. */
    bool ok = ring_load_newest(&(struct page_reader){freeze->link, freeze->device, &freeze->old,
                                                     PAGE_READ_SMALL},
                               &head, freeze->error) != RING_UNREACHABLE &&
              log_removal_run(freeze, &head.marks);
    newest_page_free(&head);
    return ok && freeze_delete_pages(freeze, freeze->old.collection);
}

static bool erase(struct freeze *freeze) {
    /* So that the first step checks that the record is still ours. */
    freeze->alive_at = 0;
    struct sweep sweep = {freeze->link, .goes_on = keep_alive, .context = freeze};
    return (freeze_read(freeze) && (!freeze->has_ring || erase_ring(freeze)) &&
            freeze_delete_pages(freeze, COLLECTION_RESIZING) &&
            rollups_delete_all(&(struct rollup_store){freeze->link, freeze->device},
                               freeze->error) &&
            rejects_delete(freeze->link, freeze->device, -UNBOUNDED, UNBOUNDED, freeze->error) &&
            alert_listing_forget_device(freeze->link, freeze->device, freeze->error) &&
            sweep_everything_of(&sweep, freeze->device, freeze->error) &&
            mongo_write_one(freeze->link, MONGO_DELETE, COLLECTION_DEVICES,
                            BCON_NEW("q", "{", "_id", BCON_UTF8(freeze->device),
                                     DEVICE_FROZEN ".token", BCON_INT64(freeze->token), "}",
                                     "limit", BCON_INT32(1)),
                            freeze->error)) ||
           freeze->refused;
}

static bool remove_lot(struct lot *lot, size_t *removed) {
    bool ok = mongo_find(
        lot->model.link, COLLECTION_DEVICES, BCON_NEW(DEVICE_REMOVED, BCON_BOOL(true)),
        BCON_NEW("limit", BCON_INT64(DEVICES_AT_ONCE)), note_device, lot, lot->model.error);
    for (size_t i = 0; ok && i < lot->count; i++)
        ok = take(&lot->devices[i]);
    bool waited = false;
    for (struct freeze *freeze = lot->devices; ok && freeze < lot->devices + lot->count; freeze++) {
        if (!freeze->refused && !waited)
            ok = (waited = freeze_wait_for_brokers(freeze)) || freeze->refused;
        ok = ok && (freeze->refused || erase(freeze));
        *removed += !freeze->refused;
    }
    while (lot->count > 0) {
        bson_destroy(lot->devices[--lot->count].record);
        bson_free((char *)lot->devices[lot->count].device);
    }
    return ok;
}

bool removal_finish(struct mongo_link *link, struct progress_sink progress, struct error *error) {
    struct lot *lot = calloc(1, sizeof *lot);
    if (!lot)
        return FAIL_MEMORY(error);
    lot->model =
        (struct freeze){link, NULL, progress, error, .only_if_removed = true, .group = &lot->group};
    bool ok = true;
    for (size_t removed = 1; ok && removed > 0;) {
        removed = 0;
        ok = remove_lot(lot, &removed);
    }
    free(lot);
    return ok && tombstones_sweep(link, error);
}
