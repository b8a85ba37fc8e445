#include "engine/admin/alerts/sharing.h"

#include "engine/admin/alerts/labels.h"
#include "engine/admin/alerts/lost_brokers.h"
#include "engine/alerts/listing.h"
#include "engine/alerts/revision.h"
#include "engine/alerts/versions.h"
#include "engine/mongo/setup.h"
#include "engine/store/registry/lease.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include <string.h>

enum {
    AT_ONCE = 1000,
    POLL_MS = 1000,
    RETRY_MS = 200,
    /* A write takes its date some time before others can read it. */
    OVERLAP_MS = 5000,
    HOLD_ALONE_MS = 40,
    HOLD_AMONG_PEERS_MS = 2000,

    LOCK_PATIENCE_MS = 2000,
    BROKERS_INTERVAL_MS = 2000,
    /* An idle broker takes this long to hear of a first rule, and to renew its lease. */
    WAKING_MS = 3000,
    VALUE_WRITE_MS = 20,
};

#define RESOLVED_KEPT_MS (7 * DAY_MS)

struct parcel {
    struct mongo_statement statements[AT_ONCE];
    uint64_t numbers[AT_ONCE];
    size_t count;
};

static bool send_parcel(struct sharing *sharing, struct parcel *parcel, enum mongo_verb verb,
                        const char *collection, struct error *error) {
    return parcel->count == 0 ||
           mongo_write(&sharing->link, verb, collection, parcel->statements, parcel->count, error);
}

static void empty_parcel(struct parcel *parcel) {
    while (parcel->count > 0)
        bson_destroy(parcel->statements[--parcel->count].document);
}

static bool meet_version(void *context, const bson_t *document, struct error *error) {
    (void)error;
    struct alerts *alerts = context;
    mutex_lock(&alerts->lock);
    version_meet(&alerts->table, document);
    mutex_unlock(&alerts->lock);
    return true;
}

static bool read_versions(struct sharing *sharing, struct error *error) {
    struct server_facts server;
    if (!setup_ask_server(&sharing->link, &server, error))
        return false;
    bson_t *filter =
        sharing->read_until == 0
            ? bson_new()
            : BCON_NEW("updated", "{", "$gte", BCON_DATE_TIME(sharing->read_until - OVERLAP_MS),
                       "}", "broker", "{", "$ne",
                       BCON_INT64((int64_t)sharing->alerts->table.broker), "}");
    bool ok = mongo_find(&sharing->link, COLLECTION_ALERT_STATES, filter,
                         BCON_NEW("batchSize", BCON_INT32(AT_ONCE)), meet_version, sharing->alerts,
                         error);
    sharing->read_until = ok ? server.time_ms : sharing->read_until;
    return ok;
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

/* Sets `has_more` if some that are no watches did not fit. */
static bool write_versions(struct sharing *sharing, struct parcel *parcel, bool *has_more,
                           struct error *error) {
    struct alerts *alerts = sharing->alerts;
    alerts_lock(alerts);
    const struct alert_instance *changed = alerts->table.unshared;
    for (; changed && parcel->count < AT_ONCE; changed = changed->next)
        parcel->statements[parcel->count++] =
            (struct mongo_statement){update_for(changed, alerts->table.now)};
    *has_more = changed && changed->rule;
    alerts_unlock(alerts);
    bool ok = send_parcel(sharing, parcel, MONGO_UPDATE, COLLECTION_ALERT_STATES, error);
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

/* For the list of what is firing. They are no new versions, and get only some writes a second. */
static bool write_values(struct sharing *sharing, struct parcel *parcel, struct error *error) {
    struct state_table *table = &sharing->alerts->table;
    struct buffer *ids = &table->with_new_values;
    size_t at = 0;
    if (clock_steady_ms() < sharing->values_at)
        return true;
    mutex_lock(&sharing->alerts->lock);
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
    mutex_unlock(&sharing->alerts->lock);
    sharing->values_at = clock_steady_ms() + (int64_t)parcel->count * VALUE_WRITE_MS;
    bool ok = send_parcel(sharing, parcel, MONGO_UPDATE, COLLECTION_ALERT_STATES, error);
    empty_parcel(parcel);
    return ok;
}

static bool write_history(struct sharing *sharing, struct parcel *parcel, struct error *error) {
    struct alerts *alerts = sharing->alerts;
    alerts_lock(alerts);
    uint64_t cursor = alerts->stored;
    for (const struct notification *notification;
         parcel->count < AT_ONCE &&
         (notification = notifications_next(&alerts->notifications, CHANNEL_HISTORY, &cursor));
         cursor++) {
        char id[CHANGE_ID_SIZE];
        change_id(&notification->change, id);
        /* Several changes can have one time, and devices' clocks can go back. */
        sharing->history_order = MAX_OF(sharing->history_order + 1, clock_wall_ms() * 1000);
        bson_t *document =
            BCON_NEW("_id", BCON_UTF8(id), "state", BCON_UTF8(change_state(&notification->change)),
                     "order", BCON_INT64(sharing->history_order));
        change_append(document, &notification->change);
        parcel->numbers[parcel->count] = notification->number;
        parcel->statements[parcel->count++] = (struct mongo_statement){document};
    }
    alerts_unlock(alerts);
    bool ok = send_parcel(sharing, parcel, MONGO_INSERT, COLLECTION_ALERT_HISTORY, error);
    /* A failure is left to the next insert, which checks again. */
    if (ok)
        (void)!quota_enforce(&sharing->history_quota, &sharing->link, parcel->statements,
                             parcel->count, &(int64_t){0}, error);
    alerts_lock(alerts);
    for (size_t i = 0; ok && i < parcel->count; i++)
        alerts_settle(alerts, parcel->numbers[i], CHANNEL_HISTORY);
    alerts->stored = ok ? cursor : alerts->stored;
    alerts_unlock(alerts);
    empty_parcel(parcel);
    return ok;
}

/* One that cannot be written now is replaced by the next. */
static void write_deliveries(struct sharing *sharing) {
    struct alerts *alerts = sharing->alerts;
    alerts_lock(alerts);
    json_t *deliveries = json_deep_copy(alerts->deliveries);
    (void)json_object_clear(alerts->deliveries);
    alerts_unlock(alerts);
    const char *name;
    json_t *delivery;
    bool ok = true;
    sharing->link.patience_ms = LOCK_PATIENCE_MS;
    json_object_foreach (deliveries, name, delivery) {
        const char *cause = json_string_value(json_array_get(delivery, 1));
        bson_t *told =
            BCON_NEW("time", BCON_DATE_TIME(json_integer_value(json_array_get(delivery, 0))));
        if (cause)
            BCON_APPEND(told, "error", BCON_UTF8(cause));
        ok = ok && mongo_write_one(&sharing->link, MONGO_UPDATE, COLLECTION_ALERTS,
                                   BCON_NEW("q", "{", "_id", BCON_UTF8(name), "}", "u", "{", "$set",
                                            "{", "delivery", BCON_DOCUMENT(told), "}", "}"),
                                   &(struct error){""});
        bson_destroy(told);
    }
    sharing->link.patience_ms = 0;
    json_decref(deliveries);
}

/* Whoever changed the rules has deleted their instances, but we may have written some since. */
static bool delete_outdated(struct sharing *sharing, struct error *error) {
    struct alerts *alerts = sharing->alerts;
    bson_t essences = BSON_INITIALIZER;
    size_t count = 0;
    BCON_APPEND(&essences, INDEX_KEY(count++), BCON_INT64(0));
    mutex_lock(&alerts->lock);
    for (const struct listed_rule *listed = alerts->table.rules->by_name; listed;
         listed = listed->hh.next)
        BCON_APPEND(&essences, INDEX_KEY(count++), BCON_INT64((int64_t)listed->rule.essence));
    mutex_unlock(&alerts->lock);
    bson_t *filter = BCON_NEW("broker", BCON_INT64((int64_t)alerts->table.broker), "rule", "{",
                              "$nin", BCON_ARRAY(&essences), "}");
    bson_destroy(&essences);
    return mongo_delete_all(&sharing->link, COLLECTION_ALERT_STATES, filter, error);
}

static bool count_peers(struct sharing *sharing, struct error *error) {
    int64_t count;
    if (clock_steady_ms() < sharing->peers_at)
        return true;
    if (!lease_count_behind(&sharing->link, INT64_MAX, &count, error))
        return false;
    sharing->peers_at = clock_steady_ms() + POLL_MS;
    atomic_store(&sharing->alerts->hold_ms, count > 1 ? HOLD_AMONG_PEERS_MS : HOLD_ALONE_MS);
    alerts_lock(sharing->alerts);
    state_table_note_peers(&sharing->alerts->table, count > 1);
    alerts_unlock(sharing->alerts);
    return true;
}

static bool check_brokers(struct sharing *sharing, struct error *error) {
    if (clock_steady_ms() < sharing->brokers_at)
        return true;
    sharing->brokers_at = clock_steady_ms() + BROKERS_INTERVAL_MS;
    return lost_brokers_check(sharing->alerts, &sharing->link, error);
}

static bool has_news(const struct alerts *alerts) {
    return alerts->table.unshared || alerts->stored < alerts->notifications.last_number;
}

static bool do_round(struct sharing *sharing, struct parcel *parcel, bool *goes_on,
                     struct error *error) {
    struct alerts *alerts = sharing->alerts;
    uint64_t rules_count = atomic_load(&alerts->rules_count);
    if (rules_count != sharing->rules_count) {
        sharing->read_until = 0;
        sharing->brokers_at = MAX_OF(sharing->brokers_at, clock_steady_ms() + WAKING_MS);
        if (!delete_outdated(sharing, error))
            return false;
    }
    sharing->rules_count = rules_count;
    alerts_lock(alerts);
    uint64_t last_number = alerts->notifications.last_number;
    bool writes = has_news(alerts);
    bool has_rules = alerts->table.rules->by_name != NULL;
    alerts_unlock(alerts);
    bool has_more = false;
    if (!writes && !has_rules)
        return true;
    /* Brokers know of each other by their leases. */
    write_lease_want_lease(sharing->write_lease);
    if (!count_peers(sharing, error) || !read_versions(sharing, error) ||
        (writes && !(write_lease_confirm_database(sharing->write_lease, &sharing->link, error) &&
                     write_versions(sharing, parcel, &has_more, error))))
        return false;
    alerts_lock(alerts);
    if (!has_more)
        alerts->notifications.released = MAX_OF(alerts->notifications.released, last_number);
    alerts_unlock(alerts);
    if (!labels_look_up(alerts, sharing->catalog, &sharing->link, error) ||
        (writes && !write_history(sharing, parcel, error)) ||
        !write_values(sharing, parcel, error) || !check_brokers(sharing, error) ||
        !rule_review_step(&sharing->review, &sharing->link, error))
        return false;
    write_deliveries(sharing);
    alerts_lock(alerts);
    *goes_on = has_news(alerts) || !sharing->review.is_done;
    alerts_unlock(alerts);
    return true;
}

static void *run(void *argument) {
    struct sharing *sharing = argument;
    struct alerts *alerts = sharing->alerts;
    struct parcel *parcel = sharing->parcel;
    int64_t retry_at = 0;
    for (int64_t pause_ms = 0; event_wait(&alerts->work_to_share, pause_ms);) {
        struct error error = {""};
        bool goes_on = false;
        pause_ms = RETRY_MS;
        if (clock_steady_ms() < retry_at)
            continue;
        if (write_lease_holds(sharing->write_lease) &&
            do_round(sharing, parcel, &goes_on, &error)) {
            pause_ms = goes_on ? 1 : POLL_MS;
            sharing->has_worked = true;
            continue;
        }
        atomic_store(&alerts->hold_ms, 0);
        sharing->peers_at = 0;
        /* After an outage, the others need time to show life again. */
        sharing->brokers_at =
            clock_steady_ms() + (sharing->has_worked || error.message[0] ? LEASE_MS : WAKING_MS);
        retry_at = clock_steady_ms() + RETRY_MS;
        if (error.message[0])
            log_limited(alerts->log, &sharing->limit, LOG_LEVEL_WARNING,
                        "alerts go on without MongoDB: %s", error.message);
    }
    mongo_link_close(&sharing->link);
    return NULL;
}

bool sharing_start(struct sharing *sharing, struct error *error) {
    static const char *const SENDER_KEYS[] = {"device", "alert", NULL};
    sharing->history_quota =
        (struct quota){COLLECTION_ALERT_HISTORY, 16 * MIB, "time", SENDER_KEYS};
    return (sharing->parcel || (sharing->parcel = calloc(1, sizeof *sharing->parcel)) ||
            FAIL_MEMORY(error)) &&
           thread_start(&sharing->thread, "rs-alerts", run, sharing, error);
}

void sharing_stop(struct sharing *sharing) {
    if (sharing->thread.started)
        event_close(&sharing->alerts->work_to_share);
    thread_join(&sharing->thread);
    free(sharing->parcel);
}
