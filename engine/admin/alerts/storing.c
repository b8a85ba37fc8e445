#include "engine/admin/alerts/storing.h"

#include "engine/alerts/versions.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include <string.h>

enum { AT_ONCE = 1000, LOCK_PATIENCE_MS = 2000, VALUE_WRITE_MS = 20 };

struct parcel {
    struct mongo_statement statements[AT_ONCE];
    uint64_t numbers[AT_ONCE];
    size_t count;
};

static bool send_parcel(struct storing *storing, enum mongo_verb verb, const char *collection,
                        struct error *error) {
    struct parcel *parcel = storing->parcel;
    return parcel->count == 0 ||
           mongo_write(storing->link, verb, collection, parcel->statements, parcel->count, error);
}

static void empty_parcel(struct parcel *parcel) {
    while (parcel->count > 0)
        bson_destroy(parcel->statements[--parcel->count].document);
}

static char *id_of(const struct alert_instance *instance) {
    return bson_strdup_printf("%s\n%s", instance->device->id,
                              instance->rule ? instance->rule->name : "");
}

/* A later version makes the upsert a duplicate, and is met in the next round. */
static bson_t *update_for(const struct alert_instance *changed, int64_t now) {
    bson_t set = BSON_INITIALIZER;
    char *id = id_of(changed);
    version_append(&set, changed);
    if (changed->state == INSTANCE_RESOLVED)
        BCON_APPEND(&set, "expires", BCON_DATE_TIME(now + RESOLVED_KEPT_MS));
    else
        BCON_APPEND(&set, "expires", BCON_NULL);
    bson_t *update =
        BCON_NEW("q", "{", "_id", BCON_UTF8(id), "stamp", "{", "$lt", BCON_INT64(changed->stamp),
                 "}", "}", "upsert", BCON_BOOL(true), "u", "{", "$set", BCON_DOCUMENT(&set),
                 "$currentDate", "{", "updated", BCON_BOOL(true), "}", "}");
    bson_free(id);
    bson_destroy(&set);
    return update;
}

bool storing_write_versions(struct storing *storing, bool *has_more, struct error *error) {
    struct parcel *parcel = storing->parcel;
    struct alerts *alerts = storing->alerts;
    alerts_lock(alerts);
    const struct alert_instance *changed = alerts->table.unshared;
    for (; changed && parcel->count < AT_ONCE; changed = changed->next)
        parcel->statements[parcel->count++] =
            (struct mongo_statement){update_for(changed, alerts->table.now)};
    *has_more = changed && changed->rule;
    alerts_unlock(alerts);
    bool ok = send_parcel(storing, MONGO_UPDATE, COLLECTION_ALERT_STATES, error);
    alerts_lock(alerts);
    for (size_t i = 0; ok && i < parcel->count; i++) {
        bson_t set;
        struct alert_instance *shared =
            document_child(parcel->statements[i].document, "u.$set", &set)
                ? version_find(&alerts->table, &set)
                : NULL;
        if (shared)
            instance_note_shared(&alerts->table, shared);
    }
    alerts_unlock(alerts);
    empty_parcel(parcel);
    return ok;
}

static bson_t *update_of_value(const struct state_table *table, const struct alert_instance *open) {
    char *id = id_of(open);
    bson_t *set = BCON_NEW("latest_episode", BCON_INT64((int64_t)open->episode));
    shown_append(set, "latest", instance_present_value(table, open));
    bson_t *update =
        BCON_NEW("q", "{", "_id", BCON_UTF8(id), "}", "u", "{", "$set", BCON_DOCUMENT(set), "}");
    bson_destroy(set);
    bson_free(id);
    return update;
}

bool storing_write_values(struct storing *storing, struct error *error) {
    struct parcel *parcel = storing->parcel;
    struct state_table *table = &storing->alerts->table;
    struct buffer *ids = &table->with_new_values;
    size_t at = 0;
    if (clock_steady_ms() < storing->values_at)
        return true;
    mutex_lock(&storing->alerts->lock);
    for (; at < ids->size && parcel->count < AT_ONCE;
         at += strlen((const char *)ids->data + at) + 1) {
        const struct tracked *device = state_table_find(table, (const char *)ids->data + at);
        for (struct alert_instance *open = device ? device->instances : NULL; open;
             open = open->sibling) {
            if (open->has_new_value && open->state == INSTANCE_FIRING && parcel->count < AT_ONCE)
                parcel->statements[parcel->count++] =
                    (struct mongo_statement){update_of_value(table, open)};
            open->has_new_value = false;
        }
    }
    if (at > 0)
        memmove(ids->data, ids->data + at, ids->size -= at);
    mutex_unlock(&storing->alerts->lock);
    storing->values_at = clock_steady_ms() + (int64_t)parcel->count * VALUE_WRITE_MS;
    bool ok = send_parcel(storing, MONGO_UPDATE, COLLECTION_ALERT_STATES, error);
    empty_parcel(parcel);
    return ok;
}

bool storing_write_history(struct storing *storing, struct error *error) {
    struct parcel *parcel = storing->parcel;
    struct alerts *alerts = storing->alerts;
    alerts_lock(alerts);
    uint64_t cursor = alerts->stored;
    for (const struct notification *notification;
         parcel->count < AT_ONCE &&
         (notification = notifications_next(&alerts->notifications, CHANNEL_HISTORY, &cursor));
         cursor++) {
        char id[CHANGE_ID_SIZE];
        change_id(&notification->change, id);
        /* Several changes can have one time, and devices' clocks can go back. */
        storing->history_order = MAX_OF(storing->history_order + 1, clock_wall_ms() * 1000);
        bson_t *document =
            BCON_NEW("_id", BCON_UTF8(id), "state", BCON_UTF8(change_state(&notification->change)),
                     "order", BCON_INT64(storing->history_order));
        change_append(document, &notification->change);
        parcel->numbers[parcel->count] = notification->number;
        parcel->statements[parcel->count++] = (struct mongo_statement){document};
    }
    alerts_unlock(alerts);
    bool ok = send_parcel(storing, MONGO_INSERT, COLLECTION_ALERT_HISTORY, error);
    /* A failure is left to the next insert, which checks again. */
    if (ok)
        (void)!quota_enforce(&storing->history_quota, storing->link, parcel->statements,
                             parcel->count, &(int64_t){0}, error);
    alerts_lock(alerts);
    for (size_t i = 0; ok && i < parcel->count; i++)
        alerts_settle(alerts, parcel->numbers[i], CHANNEL_HISTORY);
    alerts->stored = ok ? cursor : alerts->stored;
    alerts_unlock(alerts);
    empty_parcel(parcel);
    return ok;
}

void storing_write_deliveries(struct storing *storing) {
    struct alerts *alerts = storing->alerts;
    alerts_lock(alerts);
    json_t *deliveries = json_deep_copy(alerts->deliveries);
    (void)json_object_clear(alerts->deliveries);
    alerts_unlock(alerts);
    const char *name;
    json_t *delivery;
    bool ok = true;
    storing->link->patience_ms = LOCK_PATIENCE_MS;
    json_object_foreach (deliveries, name, delivery) {
        const char *cause = json_string_value(json_array_get(delivery, 1));
        bson_t *told =
            BCON_NEW("time", BCON_DATE_TIME(json_integer_value(json_array_get(delivery, 0))));
        if (cause)
            BCON_APPEND(told, "error", BCON_UTF8(cause));
        ok = ok && mongo_write_one(storing->link, MONGO_UPDATE, COLLECTION_ALERTS,
                                   BCON_NEW("q", "{", "_id", BCON_UTF8(name), "}", "u", "{", "$set",
                                            "{", "delivery", BCON_DOCUMENT(told), "}", "}"),
                                   &(struct error){""});
        bson_destroy(told);
    }
    storing->link->patience_ms = 0;
    json_decref(deliveries);
}

bool storing_open(struct storing *storing, struct alerts *alerts, struct mongo_link *link,
                  struct error *error) {
    static const char *const SENDER_KEYS[] = {"device", "alert", NULL};
    storing->alerts = alerts;
    storing->link = link;
    storing->history_quota =
        (struct quota){COLLECTION_ALERT_HISTORY, 16 * MIB, "time", SENDER_KEYS};
    return storing->parcel || (storing->parcel = calloc(1, sizeof *storing->parcel)) ||
           FAIL_MEMORY(error);
}

void storing_close(struct storing *storing) {
    free(storing->parcel);
}
