#include "engine/upkeep/review.h"
#include "base/clock.h"
#include "base/units.h"
#include "engine/head/cached.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/page_removal.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

enum { LOCK_PATIENCE_MS = 5000, RETRY_MS = 1000 };

struct record_changes {
    struct ring_location location;
    int64_t wanted_ms;    /* the type's retention, */
    int64_t retention_ms; /* and the one that is to be in force */
    int64_t expiry_ms;    /* after which MongoDB deletes pages by itself */
    const struct counter_rules *counters;
    bool sets_counters;
    bool ends_interval;
    bool sets_retention;
    bool sets_expiry;
};

/* A device's own datatype replaces its type's. */
static const struct counter_rules *find_counters(const struct device_type *type,
                                                 const bson_t *record,
                                                 const struct counter_rules *in_force) {
    bson_t datatype;
    if (!document_child(record, "datatype", &datatype))
        return type ? prototype_counters(type->prototype) : in_force;
    struct prototype *own;
    json_t *json = json_from_document(&datatype);
    const struct counter_rules *counters =
        prototype_parse(json, &own, &(struct error){""}) ? prototype_counters(own) : in_force;
    prototype_free(own);
    json_decref(json);
    return counters;
}

/* False if nothing is to be changed. */
static bool find_changes(const struct review *review, const struct types *types,
                         const bson_t *record, struct record_changes *changes) {
    const struct device_type *type = registry_own_type(review->sources->registry, types, record);
    const struct ring_location *location = &changes->location;
    *changes = (struct record_changes){0};
    if (bson_has_field(record, DEVICE_FROZEN) || !ring_location_read(&changes->location, record))
        return false;
    /* An import has given its device the counters of its own types. */
    changes->counters = find_counters(location->broker || !location->counters ? type : NULL, record,
                                      location->counters);
    changes->sets_counters = changes->counters != location->counters;
    if (!type)
        return changes->sets_counters;
    changes->ends_interval =
        type->interval_ms == 0 && document_integer(record, "datafifo.interval", 0) > 0;
    changes->wanted_ms = type->retention_ms;
    /* That of a ring that wraps is not in force. It waits for a resize to n = 0. */
    changes->retention_ms = location->shape.n > 0
                                ? type->retention_ms
                                : retention_widened(location->retention_ms, type->retention_ms);
    changes->sets_retention =
        document_integer(record, DEVICE_RETENTION, 0) != changes->retention_ms;
    /* With rollups, pages are deleted once they are folded, and not by MongoDB. */
    changes->expiry_ms =
        location->has_rollups || tiers_count(&type->rollups) > 0 ? 0 : changes->retention_ms;
    changes->sets_expiry = location->shape.n == 0 &&
                           changes->expiry_ms != document_integer(record, "datafifo.expiry",
                                                                  location->had_retention ? -1 : 0);
    return changes->ends_interval || changes->sets_counters || changes->sets_retention ||
           changes->sets_expiry;
}

bool review_is_due(struct review *review, const struct types *types, const bson_t *record,
                   bool reports) {
    struct record_changes changes;
    bool is_due = find_changes(review, types, record, &changes);
    char wanted[32];
    if (reports && changes.retention_ms != changes.wanted_ms) {
        format_duration(changes.wanted_ms, wanted, sizeof wanted);
        log_limited(
            review->log, &review->log_limit, LOG_LEVEL_WARNING,
            "device %s keeps its points for longer than its type's retention of %s. Nothing is "
            "dropped until you run `ringstore device resize` with --retention, which says what "
            "would go",
            document_text(record, "_id"), wanted);
    }
    return is_due;
}

static bool make_changes(struct review *review, struct mongo_link *link, const char *device,
                         const struct record_changes *changes, struct error *error) {
    if (changes->sets_expiry &&
        !pages_set_expiry(link, device, &changes->location, changes->expiry_ms, error))
        return false;
    bson_t *filter = registry_ring_filter(device, &changes->location);
    bson_t set = BSON_INITIALIZER;
    if (changes->ends_interval) {
        presence_forget(review->sources->presence, device);
        BCON_APPEND(&set, "status", "on", "datafifo.interval", BCON_INT64(0));
    }
    if (changes->sets_counters)
        BCON_APPEND(&set, DEVICE_COUNTERS, BCON_UTF8(counter_rules_text(changes->counters)),
                    DEVICE_REFOLD, BCON_BOOL(true));
    if (changes->sets_retention)
        BCON_APPEND(&set, DEVICE_RETENTION, BCON_INT64(changes->retention_ms));
    if (changes->sets_expiry)
        BCON_APPEND(&set, "datafifo.expiry", BCON_INT64(changes->expiry_ms));
    review->owes_epoch |=
        changes->sets_counters || (changes->sets_retention && changes->location.shape.n == 0);
    bool ok = mongo_write_one(
        link, MONGO_UPDATE, COLLECTION_DEVICES,
        BCON_NEW("q", BCON_DOCUMENT(filter), "u", "{", "$set", BCON_DOCUMENT(&set), "}"), error);
    counter_add(review->sources->counters, COUNTER_REGISTRY_WRITES, ok);
    bson_destroy(&set);
    bson_destroy(filter);
    return ok;
}

/* A long ring takes several tries, each of which goes on where the last was stopped. The lease
 * thread reports what is wrong with MongoDB. */
int64_t review_run(void *context, struct background_job *job) {
    struct review *review = context;
    struct types *types = catalog_keep(review->catalog);
    struct record_changes changes;
    struct error error;
    bson_t record;
    bool ok = true;
    job->link.patience_ms = LOCK_PATIENCE_MS;
    for (size_t at = 0; ok && job_goes_on(job) && documents_next(&job->records, &at, &record);)
        ok = !find_changes(review, types, &record, &changes) ||
             make_changes(review, &job->link, document_text(&record, "_id"), &changes, &error) ||
             job->link.code == MONGO_OUT_OF_TIME;
    types_release(types);
    while (review->owes_epoch &&
           (review->owes_epoch = !lease_raise_epoch(&job->link, false, &(int64_t){0}, &error)) &&
           event_wait(job->stopping, RETRY_MS))
        continue;
    return ok ? 0 : RETRY_MS;
}
