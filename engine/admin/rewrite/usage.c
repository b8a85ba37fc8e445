#include "engine/admin/rewrite/usage.h"

#include "base/clock.h"
#include "engine/admin/rewrite/edition.h"
#include "engine/query/reading/in_order.h"
#include "engine/store/rollups/rollups.h"
#include "schema/time/timestamp.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <math.h>

enum { RATE_POINTS = 10000 };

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

static bool add_bytes(const struct view *view, const char *collection, int64_t *bytes,
                      struct error *error) {
    int64_t sum;
    /* A large file has its bytes apart. */
    bool ok =
        mongo_sum(view->sources->link, collection, BCON_NEW("device", BCON_UTF8(view->device)),
                  BCON_NEW("$add", "[", "{", "$bsonSize", "$$ROOT", "}", "{", "$cond", "[",
                           "$large", "$files.0.size", BCON_INT32(0), "]", "}", "]"),
                  &sum, error);
    *bytes += sum;
    return ok;
}

static json_t *describe_time(int64_t ms, json_t *absent) {
    return ms < UNBOUNDED ? json_from_time(ms) : json_incref(absent);
}

static json_t *describe_duration(struct view *view, const bson_t *record, json_t *absent) {
    struct ring_shape shape = view->location.shape;
    double ms = shape.n > 0 ? find_interval_ms(view) * (double)shape.m * (double)shape.n
                            : (double)document_integer(record, "datafifo.retention", 0);
    return ms > 0 ? json_real(round(ms / (double)DAY_MS * 1000) / 1000) : json_incref(absent);
}

static bool describe(struct view *view, const bson_t *record, json_t *absent, json_t *object,
                     struct error *error) {
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    struct times oldest = NO_TIMES;
    int64_t bytes = 0;
    int64_t rolled_from = UNBOUNDED;
    const char *tiers = document_text(record, DEVICE_ROLLUPS);
    bool ok = add_bytes(view, view->location.collection, &bytes, error) &&
              add_bytes(view, COLLECTION_MEDIA, &bytes, error) &&
              (!tiers ||
               (add_bytes(view, COLLECTION_ROLLUPS, &bytes, error) &&
                rollups_read_head(&(struct rollup_store){view->link, view->device}, &head, error)));
    for (size_t i = 0; i < head.tier_count; i++)
        rolled_from = MIN_OF(rolled_from, MAX_OF(head.tiers[i].from, head.earliest_ms));
    rollup_head_free(&head);
    if (!ok)
        return false;
    scan_in_order(view, &(struct time_scan){{note_time, has_one, &oldest}, -UNBOUNDED, UNBOUNDED});
    json_t *usage = json_pack("{sIsosososo}", "bytes", (json_int_t)bytes, "oldest",
                              describe_time(oldest.first, absent), "lasts_days",
                              describe_duration(view, record, absent), "rollups",
                              tiers ? json_string(tiers) : json_incref(absent), "rollups_from",
                              describe_time(rolled_from, absent));
    return (json_object_update_new(object, usage) == 0 || FAIL_MEMORY(error)) &&
           edition_check(view, error);
}

bool usage_describe(struct mongo_link *link, const bson_t *record, json_t *absent, json_t *object,
                    struct error *error) {
    struct query_sources sources;
    struct view view;
    bool ok = edition_open(&view, &sources, link, document_text(record, "_id"), false, error) &&
              describe(&view, record, absent, object, error);
    view_close(&view);
    if (ok || error_is_outage(error) || error->code == ERROR_MEMORY)
        return ok;
    /* It has no ring yet, or a damaged one. */
    return json_object_update_new(object, json_pack("{sOsOsOsOsO}", "bytes", absent, "oldest",
                                                    absent, "lasts_days", absent, "rollups", absent,
                                                    "rollups_from", absent)) == 0 ||
           FAIL_MEMORY(error);
}
