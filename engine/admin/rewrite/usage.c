#include "engine/admin/rewrite/usage.h"

#include "base/clock.h"
#include "engine/admin/rewrite/edition.h"
#include "engine/query/fleet/device_list.h"
#include "engine/query/fleet/prefetch.h"
#include "engine/query/reading/in_order.h"
#include "engine/query/reading/sources.h"
#include "engine/store/registry/records.h"
#include "engine/store/rollups/rollups.h"
#include "schema/time/timestamp.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <math.h>

enum { RATE_POINTS = 10000, CACHE_SIZE = 64 * 1024 * 1024 };

struct times {
    int64_t count;
    int64_t first;
    int64_t last;
};

#define NO_TIMES ((struct times){0, UNBOUNDED, -UNBOUNDED})

static bool note_time(void *context, int64_t seq, const uint8_t *row) {
    (void)seq;
    struct times *times = context;
    if (row_time(row) >= CLOCK_SET_MS || times->count == 0)
        *times = (struct times){times->count + 1, MIN_OF(times->first, row_time(row)),
                                MAX_OF(times->last, row_time(row))};
    return true;
}

static bool has_one(void *times) {
    return ((const struct times *)times)->count > 0;
}

/* 0 if it cannot be told. */
static double find_interval_ms(struct view *view) {
    struct times times = NO_TIMES;
    scan_seqs(view, view->end - RATE_POINTS, view->end, false,
              &(struct scan){note_time, NULL, &times});
    return times.count > 1 ? (double)(times.last - times.first) / (double)(times.count - 1) : 0;
}

bool usage_size_ring(struct mongo_link *link, const char *device, int64_t keep_ms,
                     struct ring_shape *shape, struct error *error) {
    struct query_sources sources;
    struct view view;
    bool ok = edition_open(&view, &sources, link, device, false, error);
    double interval_ms = ok ? find_interval_ms(&view) : 0;
    ok = ok && edition_check(&view, error) &&
         (interval_ms > 0 ||
          FAIL_AS(error, ERROR_BAD_REQUEST, "it has too few points to tell its rate"));
    if (ok) {
        double pages = ceil((double)keep_ms / interval_ms /
                            (double)(shape->m < 0 ? view.location.shape.m : shape->m));
        shape->n = (int64_t)fmax(1, fmin(pages, RING_PAGES_MAX));
    }
    view_close(&view);
    return ok || FAIL_AT(error, "%s", device);
}

static bool add_bytes(struct usage_lot *lot, const char *collection, struct error *error) {
    bson_t reply;
    bson_t filter = BSON_INITIALIZER;
    append_one_of(&filter, "device", lot->bytes);
    /* A large file has its bytes apart. */
    bson_t *command =
        BCON_NEW("aggregate", BCON_UTF8(collection), "cursor", "{", "batchSize",
                 BCON_INT32(PREFETCH_DEVICES_MAX + 1), "}", "pipeline", "[", "{", "$match",
                 BCON_DOCUMENT(&filter), "}", "{", "$group", "{", "_id", "$device", "sum", "{",
                 "$sum", "{", "$add", "[", "{", "$bsonSize", "$$ROOT", "}", "{", "$cond", "[",
                 "$large", "$files.0.size", BCON_INT32(0), "]", "}", "]", "}", "}", "}", "}", "]");
    bool ok = mongo_command(lot->link, NULL, command, &reply, error);
    bson_t list;
    bson_t entry;
    bson_iter_t iter;
    for (bool more =
             document_child(&reply, "cursor.firstBatch", &list) && bson_iter_init(&iter, &list);
         more && bson_iter_next(&iter) && document_at(&iter, &entry);) {
        json_t *bytes = json_object_get(lot->bytes, document_text(&entry, "_id"));
        (void)json_integer_set(bytes,
                               json_integer_value(bytes) + document_integer(&entry, "sum", 0));
    }
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(&filter);
    return ok;
}

static bool count_bytes(struct usage_lot *lot, const struct device_record *list, size_t count,
                        struct error *error) {
    json_t *collections = json_pack("{snsn}", COLLECTION_MEDIA, COLLECTION_ROLLUPS);
    bool ok = collections && (lot->bytes = json_object());
    for (size_t i = 0; ok && i < count; i++)
        ok = !list[i].is_placed ||
             (json_object_set_new_nocheck(lot->bytes, list[i].id, json_integer(0)) == 0 &&
              json_object_set_new_nocheck(collections, list[i].location.collection, json_null()) ==
                  0);
    ok = ok || FAIL_MEMORY(error);
    const char *name;
    json_t *unused;
    json_object_foreach (collections, name, unused)
        ok = ok && add_bytes(lot, name, error);
    json_decref(collections);
    return ok;
}

struct history {
    int64_t oldest;
    int64_t rolled_from;
    double interval_ms;
};

static struct history read_history(struct view *view) {
    struct history history = {.rolled_from = UNBOUNDED};
    struct times oldest = NO_TIMES;
    struct page_request request = view_request(view, CACHED_ROLLUP_HEAD);
    if (view->location.has_rollups)
        (void)view_fetch(view, &request, 1, false);
    const struct cached_rollup_head *cached = request.result;
    for (size_t i = 0; cached && cached->head.revision > 0 && i < cached->head.tier_count; i++)
        history.rolled_from = MIN_OF(history.rolled_from,
                                     MAX_OF(cached->head.tiers[i].from, cached->head.earliest_ms));
    page_request_clear(&request);
    scan_in_order(view, &(struct time_scan){{note_time, has_one, &oldest}, -UNBOUNDED, UNBOUNDED});
    history.oldest = oldest.first;
    history.interval_ms = view->location.shape.n > 0 ? find_interval_ms(view) : 0;
    return history;
}

static void probe(const void *in_full, const struct query_sources *sources, const char *device) {
    struct view view;
    view_open(&view, sources, device);
    if (*(const bool *)in_full && view.state == VIEW_OPEN)
        (void)read_history(&view);
    view_close(&view);
}

bool usage_lot_open(struct usage_lot *lot, const struct buffer *records, bool in_full,
                    struct error *error) {
    struct device_records list = {0};
    bson_t record;
    lot->sources = sources_for_command(lot->link, cache_create(CACHE_SIZE));
    lot->sources.reads_log = false;
    lot->sources.reads_frozen = true;
    bool ok = lot->sources.cache != NULL;
    for (size_t at = 0; ok && documents_next(records, &at, &record);)
        ok = device_records_add_document(&list, &record);
    size_t count = members_count(&list.members);
    ok = (ok || FAIL_MEMORY(error)) &&
         (!in_full || count_bytes(lot, members_of(&list.members), count, error)) &&
         prefetch_run(&lot->sources, 0, members_of(&list.members), count, probe, &in_full, error) !=
             PREFETCH_FAILED;
    device_records_free(&list);
    return ok;
}

void usage_lot_close(struct usage_lot *lot) {
    cache_destroy(lot->sources.cache);
    json_decref(lot->bytes);
    *lot = (struct usage_lot){lot->link};
}

bool usage_lot_view(struct usage_lot *lot, const bson_t *record, struct view *view,
                    struct error *error) {
    *view = (struct view){0};
    if (!device_record_read(&lot->record, record) || !lot->record.is_placed)
        return FAIL_AS(error, ERROR_UNKNOWN_DEVICE, "it has no ring");
    lot->sources.record = &lot->record;
    view_open(view, &lot->sources, lot->record.id);
    return edition_check(view, error);
}

static json_t *describe_time(int64_t ms, json_t *absent) {
    return ms < UNBOUNDED ? json_from_time(ms) : json_incref(absent);
}

static json_t *describe_duration(struct ring_shape shape, double interval_ms, const bson_t *record,
                                 json_t *absent) {
    double ms = shape.n > 0 ? interval_ms * (double)shape.m * (double)shape.n
                            : (double)document_integer(record, "datafifo.retention", 0);
    return ms > 0 ? json_real(round(ms / (double)DAY_MS * 1000) / 1000) : json_incref(absent);
}

static bool describe(struct view *view, json_t *bytes, const bson_t *record, json_t *absent,
                     json_t *object, struct error *error) {
    const char *tiers = document_text(record, DEVICE_ROLLUPS);
    struct history history = read_history(view);
    json_t *usage = json_pack(
        "{sOsosososo}", "bytes", bytes, "oldest", describe_time(history.oldest, absent),
        "lasts_days", describe_duration(view->location.shape, history.interval_ms, record, absent),
        "rollups", tiers ? json_string(tiers) : json_incref(absent), "rollups_from",
        describe_time(history.rolled_from, absent));
    return (json_object_update_new(object, usage) == 0 || FAIL_MEMORY(error)) &&
           edition_check(view, error);
}

bool usage_describe(struct usage_lot *lot, const bson_t *record, json_t *absent, json_t *object,
                    struct error *error) {
    struct view view;
    bool ok =
        usage_lot_view(lot, record, &view, error) &&
        describe(&view, json_object_get(lot->bytes, view.device), record, absent, object, error);
    view_close(&view);
    if (ok || error_is_outage(error) || error->code == ERROR_MEMORY)
        return ok;
    /* It has no ring yet, or a damaged one. */
    return json_object_update_new(object, json_pack("{sOsOsOsOsO}", "bytes", absent, "oldest",
                                                    absent, "lasts_days", absent, "rollups", absent,
                                                    "rollups_from", absent)) == 0 ||
           FAIL_MEMORY(error);
}
