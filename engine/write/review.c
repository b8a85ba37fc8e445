#include "engine/write/review.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/page_removal.h"
#include "schema/values/document.h"

enum { RECORDS_A_STEP = 1000, STEP_MS = 200, FROZEN_AGAIN_MS = 3000, LOCK_PATIENCE_MS = 5000 };

struct step {
    struct review *review;
    struct mongo_link *link;
    struct types *types;
    int64_t ends_at;
    int64_t count;
    bool is_cut_short;
};

static void warn_of_retention(struct review *review, const char *device, int64_t wanted_ms) {
    char wanted[32];
    format_duration(wanted_ms, wanted, sizeof wanted);
    log_limited(review->log, &review->log_limit, LOG_LEVEL_WARNING,
                "device %s keeps its points for longer than its type's retention of %s. Nothing is "
                "dropped until you run "
                "`ringstore device resize` with --retention, which says what would go",
                device, wanted);
}

/* Adds the changes of the record to `set`. */
static bool follow_type(struct step *step, const bson_t *record, const struct placement *placement,
                        const struct device_type *type, bson_t *set, struct error *error) {
    const char *device = document_text(record, "_id");
    if (type->interval_ms == 0 && document_integer(record, "datafifo.interval", 0) > 0) {
        presence_forget(step->review->sources->presence, device);
        BCON_APPEND(set, "status", "on", "datafifo.interval", BCON_INT64(0));
    }
    /* That of a ring that wraps is not in force. It waits for a resize to n = 0. */
    int64_t retention_ms = placement->shape.n > 0
                               ? type->retention_ms
                               : retention_widened(placement->retention_ms, type->retention_ms);
    if (retention_ms != type->retention_ms)
        warn_of_retention(step->review, device, type->retention_ms);
    if (document_integer(record, DEVICE_RETENTION, 0) != retention_ms) {
        BCON_APPEND(set, DEVICE_RETENTION, BCON_INT64(retention_ms));
        step->review->owes_epoch |= placement->shape.n == 0;
    }
    int64_t in_pages = document_integer(record, "datafifo.expiry",
                                        bson_has_field(record, DEVICE_RETENTION) ? -1 : 0);
    /* With rollups, pages are deleted once they are folded, and not by MongoDB. */
    int64_t expiry = placement->has_rollups || tiers_count(&type->rollups) > 0 ? 0 : retention_ms;
    if (placement->shape.n > 0 || in_pages == expiry)
        return true;
    BCON_APPEND(set, "datafifo.expiry", BCON_INT64(expiry));
    return pages_set_expiry(step->link, device, placement, expiry, error);
}

static bool review_device(struct step *step, const bson_t *record, struct error *error) {
    const char *name = document_text(record, "type");
    const struct device_type *type = name ? types_named(step->types, name) : NULL;
    struct placement placement;
    bool is_frozen = bson_has_field(record, DEVICE_FROZEN);
    step->review->met_frozen = step->review->met_frozen || is_frozen;
    if (!type || is_frozen || !placement_read(&placement, record))
        return true;
    bson_t set = BSON_INITIALIZER;
    bool ok = follow_type(step, record, &placement, type, &set, error);
    if (ok && !bson_empty(&set)) {
        bson_t *filter = registry_ring_filter(document_text(record, "_id"), &placement);
        ok = mongo_write_one(
            step->link, MONGO_UPDATE, COLLECTION_DEVICES,
            BCON_NEW("q", BCON_DOCUMENT(filter), "u", "{", "$set", BCON_DOCUMENT(&set), "}"),
            error);
        counter_add(step->review->sources->counters, COUNTER_REGISTRY_WRITES, ok);
        bson_destroy(filter);
    }
    bson_destroy(&set);
    return ok;
}

static bool take_record(void *context, const bson_t *record, struct error *error) {
    struct step *step = context;
    if (!review_device(step, record, error))
        return false;
    text_format(step->review->after, sizeof step->review->after, "%s",
                document_text(record, "_id"));
    step->count++;
    step->is_cut_short = clock_steady_ms() > step->ends_at;
    return !step->is_cut_short;
}

bool review_go_on(struct review *review, struct mongo_link *link, struct error *error) {
    int64_t now = clock_steady_ms();
    uint64_t revision = blocks_revision(review->sources->blocks);
    if (revision != review->revision || (!review->is_under_way && now >= review->due_at)) {
        review->revision = revision;
        review->is_under_way = true;
        review->met_frozen = false;
        review->after[0] = '\0';
    }
    if (!review->is_under_way)
        return true;
    struct step step = {review, link, catalog_keep(review->catalog), now + STEP_MS};
    link->patience_ms = LOCK_PATIENCE_MS;
    bool ok = mongo_find(
        link, COLLECTION_DEVICES,
        BCON_NEW("_id", "{", "$gt", BCON_UTF8(review->after), "}", "broker", "{", "$in", "[",
                 BCON_UTF8(review->sources->registry->broker), BCON_NULL, "]", "}"),
        BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT64(RECORDS_A_STEP),
                 "projection", "{", "type", BCON_INT32(1), "datafifo", BCON_INT32(1), "collection",
                 BCON_INT32(1), "registered", BCON_INT32(1), "resized", BCON_INT32(1),
                 DEVICE_FROZEN, BCON_INT32(1), "}"),
        take_record, &step, error);
    link->patience_ms = 0;
    types_release(step.types);
    if (ok && step.count < RECORDS_A_STEP) {
        if (review->owes_epoch && !lease_raise_epoch(link, false, &(int64_t){0}, error))
            return false;
        review->owes_epoch = false;
        review->is_under_way = false;
        review->due_at = now + (review->met_frozen ? FROZEN_AGAIN_MS : HOUR_MS);
    }
    /* A long ring takes several tries, each of which goes on where the last was stopped. */
    return ok || step.is_cut_short || link->code == MONGO_OUT_OF_TIME;
}
