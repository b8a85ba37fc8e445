#include "engine/alerts/listing.h"

#include "engine/alerts/versions.h"
#include "engine/store/registry/records.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include <math.h>

enum { CATCH_UP_MS = 2000, POLL_MS = 2, PATIENCE_MS = 8000 };

static bool append(json_t *list, const struct alert_change *change, struct error *error) {
    return json_array_append_new(list, change_describe(change)) == 0 || FAIL_MEMORY(error);
}

/* A firing one shows the value that it has now. */
static bool append_firing(json_t *list, struct alert_change change, struct shown present,
                          struct error *error) {
    json_t *fired_at = shown_describe(change.value);
    change.value = present;
    json_t *json = change_describe(&change);
    bool ok = json_object_set_new(json, "value_at_firing", fired_at ? fired_at : json_null()) == 0;
    return (json_array_append_new(list, json) == 0 && ok) || FAIL_MEMORY(error);
}

static bool take_document(void *list, const bson_t *document, struct error *error) {
    struct alert_change change;
    bson_iter_t silence;
    if (!change_read(&change, document))
        return true;
    if (!bson_has_field(document, "due"))
        return append(list, &change, error);
    change.time = document_integer(document, "due", change.time);
    struct shown present = change.value;
    if (bson_iter_init_find(&silence, document, "silence") && bson_iter_as_bool(&silence))
        present.number =
            floor(present.number + (double)(clock_wall_ms() - change.time) / SECOND_MS);
    else if (document_integer(document, "latest_episode", 0) == (int64_t)change.episode)
        present = shown_read(document, "latest");
    return append_firing(list, change, present, error);
}

static bool is_sought(const struct alert_listing_search *search,
                      const struct alert_change *change) {
    return (!search->device || strcmp(search->device, change->device) == 0) &&
           (!search->alert || strcmp(search->alert, change->alert) == 0) &&
           (!search->devices || json_object_get(search->devices, change->device));
}

static bool read_memory(const struct alerts *alerts, const struct alert_listing_search *search,
                        json_t *list, struct error *error) {
    const struct notification *notification = alerts->notifications.list;
    size_t limit = (size_t)search->limit;
    bool ok = true;
    while (notification && notification->hh.next)
        notification = notification->hh.next;
    for (; ok && search->is_history && notification && json_array_size(list) < limit;
         notification = notification->hh.prev)
        ok =
            !is_sought(search, &notification->change) || append(list, &notification->change, error);
    for (const struct tracked *device = alerts->table.devices; !search->is_history && device;
         device = device->hh.next) {
        for (const struct alert_instance *open = device->instances;
             ok && open && json_array_size(list) < limit; open = open->sibling) {
            struct alert_change change = instance_as_change(open);
            change.time = open->due;
            ok = !change.is_firing || !is_sought(search, &change) ||
                 append_firing(list, change, instance_present_value(&alerts->table, open), error);
        }
    }
    return ok;
}

/* Whoever has been told of a change must find it. */
static void wait_until_stored(struct alerts *alerts) {
    int64_t deadline = clock_steady_ms() + CATCH_UP_MS;
    mutex_lock(&alerts->lock);
    uint64_t told = alerts->notifications.released;
    while (alerts->stored < told && clock_steady_ms() < deadline) {
        mutex_unlock(&alerts->lock);
        thread_sleep(POLL_MS);
        mutex_lock(&alerts->lock);
    }
    mutex_unlock(&alerts->lock);
}

static bool add_unit(void *list, const bson_t *rule, struct error *error) {
    const char *id = document_text(rule, "_id");
    for (size_t i = 0; id && i < json_array_size(list); i++) {
        json_t *change = json_array_get(list, i);
        const char *alert = json_string_value(json_object_get(change, "alert"));
        if (alert && strcmp(alert, id) == 0 &&
            json_object_set_new(change, "unit",
                                json_string(bson_has_field(rule, "silent") ? "s" : "m")) != 0)
            return FAIL_MEMORY(error);
    }
    return true;
}

bool alert_listing_add_units(struct mongo_link *link, json_t *list, struct error *error) {
    return json_array_size(list) == 0 ||
           mongo_find(link, COLLECTION_ALERTS,
                      BCON_NEW("$or", "[", "{", "silent", "{", "$exists", BCON_BOOL(true), "}", "}",
                               "{", "outside", "{", "$exists", BCON_BOOL(true), "}", "}", "{",
                               "inside", "{", "$exists", BCON_BOOL(true), "}", "}", "]"),
                      BCON_NEW("projection", "{", "silent", BCON_INT32(1), "}"), add_unit, list,
                      error);
}

bool alert_listing_read(struct alerts *alerts, struct mongo_link *link,
                        const struct alert_listing_search *search, json_t *list,
                        struct error *error) {
    if (!link && !alerts)
        return FAIL_AS(error, ERROR_UNAVAILABLE, "MongoDB is down");
    if (!link) {
        mutex_lock(&alerts->lock);
        bool ok = read_memory(alerts, search, list, error);
        mutex_unlock(&alerts->lock);
        return ok;
    }
    if (alerts)
        wait_until_stored(alerts);
    bson_t *filter = search->is_history ? bson_new() : BCON_NEW("state", "firing");
    if (search->devices)
        append_one_of(filter, "device", search->devices);
    else if (search->device)
        BCON_APPEND(filter, "device", BCON_UTF8(search->device));
    if (search->alert)
        BCON_APPEND(filter, "alert", BCON_UTF8(search->alert));
    bson_t *options = search->is_history ? BCON_NEW("sort", "{", "order", BCON_INT32(-1), "time",
                                                    BCON_INT32(-1), "}")
                                         : BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}");
    BCON_APPEND(options, "limit", BCON_INT64(search->limit), "maxTimeMS", BCON_INT32(PATIENCE_MS));
    return mongo_find(link, search->is_history ? COLLECTION_ALERT_HISTORY : COLLECTION_ALERT_STATES,
                      filter, options, take_document, list, error);
}

static bson_t *of_device(const char *device) {
    return BCON_NEW("device", BCON_UTF8(device));
}

bool alert_listing_count_rules(struct mongo_link *link, const char *device, int64_t *count,
                               struct error *error) {
    return mongo_count(link, COLLECTION_ALERTS, of_device(device), count, error);
}

bool alert_listing_forget_device(struct mongo_link *link, const char *device, struct error *error) {
    return mongo_delete_all(link, COLLECTION_ALERTS, of_device(device), error) &&
           mongo_delete_all(link, COLLECTION_ALERT_STATES, of_device(device), error) &&
           mongo_delete_all(link, COLLECTION_ALERT_HISTORY, of_device(device), error);
}

/* A broker that is alone stores no state for a silence that has not fired. */
static bool leave_note_of_move(struct mongo_link *link, const char *device, struct error *error) {
    int64_t rules;
    if (!mongo_count(link, COLLECTION_ALERTS,
                     BCON_NEW("silent", "{", "$exists", BCON_BOOL(true), "}"), &rules, error))
        return false;
    char *id = bson_strdup_printf("%s\n\nmoved", device);
    bool ok =
        rules == 0 ||
        mongo_write_one(link, MONGO_UPDATE, COLLECTION_ALERT_STATES,
                        BCON_NEW("q", "{", "_id", BCON_UTF8(id), "}", "upsert", BCON_BOOL(true),
                                 "u", "{", "device", BCON_UTF8(device), "former", BCON_UTF8(device),
                                 "state", "resolved", "broker", BCON_INT64(ANY_BROKER), "expires",
                                 BCON_DATE_TIME(clock_wall_ms() + RESOLVED_KEPT_MS), "}"),
                        error);
    bson_free(id);
    return ok;
}

bool alert_listing_move_device(struct mongo_link *link, const char *device, const char *new_device,
                               struct error *error) {
    /* The broker that owns such a state moves it; see alerts_follow_moves. */
    bson_t *unmoved = BCON_NEW("device", BCON_UTF8(device), "former", BCON_NULL, "state", "{",
                               "$ne", "resolved", "}");
    return mongo_update_all(link, COLLECTION_ALERT_STATES, unmoved,
                            BCON_NEW("$set", "{", "former", BCON_UTF8(device), "}"), error) &&
           leave_note_of_move(link, device, error) &&
           mongo_update_all(link, COLLECTION_ALERT_STATES,
                            BCON_NEW("device", BCON_UTF8(device), "former", "{", "$exists",
                                     BCON_BOOL(true), "}"),
                            BCON_NEW("$set", "{", "device", BCON_UTF8(new_device), "successor",
                                     BCON_UTF8(new_device), "}"),
                            error) &&
           mongo_update_all(link, COLLECTION_ALERTS, of_device(device),
                            BCON_NEW("$set", "{", "device", BCON_UTF8(new_device), "}", "$inc", "{",
                                     "version", BCON_INT64(1), "}"),
                            error) &&
           mongo_update_all(link, COLLECTION_ALERT_HISTORY, of_device(device),
                            BCON_NEW("$set", "{", "device", BCON_UTF8(new_device), "}"), error);
}
