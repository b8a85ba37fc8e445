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

enum {
    AT_ONCE = 1000,
    POLL_MS = 1000,
    RETRY_MS = 200,
    /* A write takes its date some time before others can read it. */
    OVERLAP_MS = 5000,
    HOLD_ALONE_MS = 40,
    HOLD_AMONG_PEERS_MS = 2000,

    BROKERS_INTERVAL_MS = 2000,
    /* An idle broker takes this long to hear of a first rule, and to renew its lease. */
    WAKING_MS = 3000,
};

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

static bool do_round(struct sharing *sharing, bool *goes_on, struct error *error) {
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
                     storing_write_versions(&sharing->storing, &has_more, error))))
        return false;
    alerts_lock(alerts);
    if (!has_more)
        alerts->notifications.released = MAX_OF(alerts->notifications.released, last_number);
    alerts_unlock(alerts);
    if (!labels_look_up(alerts, sharing->catalog, &sharing->link, error) ||
        (writes && !storing_write_history(&sharing->storing, error)) ||
        !storing_write_values(&sharing->storing, error) || !check_brokers(sharing, error) ||
        !rule_review_step(&sharing->review, &sharing->link, error))
        return false;
    storing_write_deliveries(&sharing->storing);
    alerts_lock(alerts);
    *goes_on = has_news(alerts) || !sharing->review.is_done;
    alerts_unlock(alerts);
    return true;
}

static void *run(void *argument) {
    struct sharing *sharing = argument;
    struct alerts *alerts = sharing->alerts;
    int64_t retry_at = 0;
    for (int64_t pause_ms = 0; event_wait(&alerts->work_to_share, pause_ms);) {
        struct error error = {""};
        bool goes_on = false;
        pause_ms = RETRY_MS;
        if (clock_steady_ms() < retry_at)
            continue;
        if (write_lease_holds(sharing->write_lease) && do_round(sharing, &goes_on, &error)) {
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
    return storing_open(&sharing->storing, sharing->alerts, &sharing->link, error) &&
           thread_start(&sharing->thread, "rs-alerts", run, sharing, error);
}

void sharing_stop(struct sharing *sharing) {
    if (sharing->thread.started)
        event_close(&sharing->alerts->work_to_share);
    thread_join(&sharing->thread);
    storing_close(&sharing->storing);
}
