#include "engine/alerts/alerts.h"

#include "base/file.h"
#include "base/text.h"
#include "engine/alerts/evaluation.h"
#include "engine/alerts/revision.h"
#include "engine/alerts/silence.h"
#include "engine/alerts/transitions.h"
#include "engine/alerts/versions.h"
#include "engine/memory/topics.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <errno.h>
#include <math.h>
#include <sys/random.h>
#include <unistd.h>

enum {
    /* Subscribers need a moment to come back to a broker that has started. */
    RECONNECTING_MS = 3000,
    /* And devices, or a bridge's queue, to end what seems due. */
    CATCHING_UP_MS = 1000,
    /* A longer gap between two looks means that we were stopped, or that the clock has jumped. */
    PAUSE_MS = 5000,
    PROBLEMS_INTERVAL_MS = 500,
    NOTIFICATIONS_SHARE = 6,
};

void alerts_settle(struct alerts *alerts, uint64_t number, unsigned channels) {
    struct notification *notification = notifications_find(&alerts->notifications, number);
    if (!notification)
        return;
    state_log_note_settled(&alerts->state_log, number, channels);
    notifications_settle(&alerts->notifications, notification, channels);
}

static void note_overflow(void *context) {
    struct alerts *alerts = context;
    counter_add(alerts->counters, COUNTER_ALERTS_DROPPED, 1);
    log_limited(alerts->log, &alerts->overflow_limit, LOG_LEVEL_ERROR,
                "alerts are dropped, as they have used up their share of memory_max");
}

static uint64_t announce(void *context, const struct alert_change *change,
                         const struct rule *rule) {
    struct alerts *alerts = context;
    struct notifications *notifications = &alerts->notifications;
    while (notifications->list && notifications->memory > notifications->memory_limit) {
        alerts_settle(alerts, notifications->list->number, CHANNELS_ALL);
        note_overflow(alerts);
    }
    const struct notification *notification = notifications_add(
        notifications, notifications->last_number + 1, change,
        CHANNEL_MQTT | (alerts->table.is_erasing || change->reminder > 0 ? 0 : CHANNEL_HISTORY) |
            (rule->destination.url ? CHANNEL_WEBHOOK : 0),
        alerts->table.now);
    if (!notification) {
        note_overflow(alerts);
        return 0;
    }
    state_log_note_notification(&alerts->state_log, notification);
    if (alerts->is_replaying)
        alerts->quiet_until = alerts->started + RECONNECTING_MS;
    return notification->number;
}

static bool withdraw(void *context, uint64_t number) {
    struct alerts *alerts = context;
    if (number > alerts->notifications.released)
        alerts_settle(alerts, number, CHANNELS_ALL);
    return number > alerts->notifications.released;
}

static void note_instance(void *context, const struct alert_instance *changed) {
    struct alerts *alerts = context;
    state_log_note_instance(&alerts->state_log, changed);
    if (changed == alerts->table.unshared)
        event_raise(&alerts->work_to_share);
}

static void note_device(void *alerts, const struct tracked *changed) {
    state_log_note_device(&((struct alerts *)alerts)->state_log, changed);
}

static void release_overdue(struct alerts *alerts) {
    struct notifications *notifications = &alerts->notifications;
    int64_t hold_ms = atomic_load(&alerts->hold_ms);
    for (; notifications->released < notifications->last_number; notifications->released++) {
        const struct notification *notification =
            notifications_find(notifications, notifications->released + 1);
        if (notification && llabs(alerts->table.now - notification->made) < hold_ms)
            break;
    }
}

static bool post(struct alerts *alerts, struct notification *notification) {
    json_t *json = change_describe(&notification->change);
    struct buffer text = {0};
    bool ok = json_text_append(&text, json) &&
              outbox_post(alerts->outbox, (struct outgoing){TOPIC_ALERT, text.data, text.size, 1},
                          notification->change.device);
    notification->ticket = outbox_ticket(alerts->outbox);
    json_decref(json);
    buffer_free(&text);
    return ok;
}

static void settle_published(struct alerts *alerts) {
    /* In this order: a confirmation after a hang-up may be of messages that were lost. */
    uint64_t confirmed = outbox_confirmed(alerts->outbox);
    uint64_t hang_ups = atomic_load(&alerts->hang_ups);
    if (hang_ups != alerts->hang_ups_seen)
        alerts->posted = alerts->published;
    alerts->hang_ups_seen = hang_ups;
    for (const struct notification *notification;
         (notification =
              notifications_next(&alerts->notifications, CHANNEL_MQTT, &alerts->published)) &&
         notification->number <= alerts->posted && notification->ticket <= confirmed;) {
        counter_add(alerts->counters,
                    notification->change.is_firing ? COUNTER_ALERTS_FIRED : COUNTER_ALERTS_RESOLVED,
                    notification->change.reminder == 0);
        alerts_settle(alerts, ++alerts->published, CHANNEL_MQTT);
    }
}

static void post_released(struct alerts *alerts) {
    if (atomic_load(&alerts->is_deaf) || clock_steady_ms() < alerts->quiet_until)
        return;
    for (struct notification *notification;
         !outbox_is_full(alerts->outbox) &&
         (notification =
              notifications_next(&alerts->notifications, CHANNEL_MQTT, &alerts->posted)) &&
         post(alerts, notification);)
        alerts->posted++;
}

void alerts_lock(struct alerts *alerts) {
    mutex_lock(&alerts->lock);
    alerts->table.now = clock_wall_ms();
    alerts->is_replaying = false;
}

void alerts_unlock(struct alerts *alerts) {
    settle_published(alerts);
    state_log_write(&alerts->state_log);
    release_overdue(alerts);
    post_released(alerts);
    counter_set(alerts->counters, COUNTER_ALERTS_FIRING, alerts->table.firing_count);
    counter_set(alerts->counters, COUNTER_WEBHOOKS_WAITING, alerts->notifications.webhook_count);
    if (alerts->notifications.webhook_count > 0 &&
        alerts->notifications.released != alerts->offered)
        event_raise(&alerts->work_for_webhooks);
    alerts->offered = alerts->notifications.released;
    mutex_unlock(&alerts->lock);
}

static void hear(void *context, const struct heard_point *heard) {
    struct alerts *alerts = context;
    const struct point *point = heard->point;
    struct judged judged = {heard->position, point->index};
    if (!heard->is_live &&
        (judged.position < alerts->replayed.position ||
         (judged.position == alerts->replayed.position && judged.index <= alerts->replayed.index)))
        return;
    mutex_lock(&alerts->lock);
    alerts->state_log.judged = judged;
    alerts->is_replaying = !heard->is_live;
    alerts->table.now = MAX_OF(alerts->table.now, heard->arrival_ms);
    if (alerts->table.rules->by_name)
        evaluation_run(&alerts->table,
                       &(struct alert_point){point->device, point->gateway, point->type->name,
                                             point->row, heard->arrival_ms, point->has_device_time,
                                             point->tags, point->is_historical});
    mutex_unlock(&alerts->lock);
}

static void weigh_own_problems(struct alerts *alerts) {
    struct state_table *table = &alerts->table;
    if (llabs(table->now - alerts->problems_at) < PROBLEMS_INTERVAL_MS)
        return;
    alerts->problems_at = table->now;
    int64_t database = counter_get(alerts->counters, COUNTER_DATABASE);
    if (database != DATABASE_CONNECTING)
        evaluation_weigh_problem(table, PROBLEM_DATABASE, alerts->broker,
                                 database == DATABASE_DOWN);
    if (rule_index_subject(table->rules, SUBJECT_PROBLEM + PROBLEM_JOURNAL))
        evaluation_weigh_problem(
            table, PROBLEM_JOURNAL, alerts->broker,
            ceil(100.0 * (double)journal_measure(alerts->journal).backlog_bytes /
                 (double)alerts->journal_max));
}

/* The journal is released after this, so the state log has all that the released points have done.
 */
static void pass_time(void *context, int64_t heard_until, int64_t taking_since) {
    struct alerts *alerts = context;
    struct state_table *table = &alerts->table;
    alerts_lock(alerts);
    bool was_deaf =
        atomic_load(&alerts->is_deaf) || llabs(table->now - alerts->looked_at) > PAUSE_MS;
    int64_t deaf_until = was_deaf ? table->now : MIN_OF(taking_since, table->now);
    if (was_deaf || deaf_until > alerts->looked_at) {
        table->deaf_ms += deaf_until - alerts->looked_at;
        table->listening_since = deaf_until;
    }
    alerts->looked_at = table->now;
    table->listening_since = MIN_OF(table->listening_since, table->now);
    /* So that the state log has the listening clock. */
    table->has_passed_over = silence_note_long_ones(table, false) || table->has_passed_over;
    weigh_own_problems(alerts);
    if (heard_until >= table->listening_since + CATCHING_UP_MS)
        evaluation_pass_time(table, heard_until);
    state_table_make_room(table);
    state_log_sync(&alerts->state_log);
    alerts_unlock(alerts);
}

bool alerts_are_in_use(struct alerts *alerts) {
    mutex_lock(&alerts->lock);
    bool is_used = alerts->table.rules->by_name || alerts->table.unshared ||
                   alerts->notifications.list || alerts->rules_count > 0;
    mutex_unlock(&alerts->lock);
    return is_used;
}

bool alerts_have_rules(struct alerts *alerts) {
    mutex_lock(&alerts->lock);
    bool has_any = alerts->table.rules->by_name != NULL;
    mutex_unlock(&alerts->lock);
    return has_any;
}

static bool has_rules(void *alerts) {
    return alerts_have_rules(alerts);
}

static void expect(void *context, const char *device) {
    struct alerts *alerts = context;
    mutex_lock(&alerts->lock);
    state_table_prefetch(&alerts->table, device);
    mutex_unlock(&alerts->lock);
}

struct observer alerts_observer(struct alerts *alerts) {
    return (struct observer){alerts, hear, pass_time, has_rules, expect};
}

void alerts_note_connection(struct alerts *alerts, bool is_connected) {
    atomic_store(&alerts->is_deaf, !is_connected);
    atomic_fetch_add(&alerts->hang_ups, 1);
}

static bool collect(void *records, const bson_t *record, struct error *error) {
    return buffer_append(records, bson_get_data(record), record->len) || FAIL_MEMORY(error);
}

static bool follow_move(void *context, const bson_t *state, struct error *error) {
    (void)error;
    struct alerts *alerts = context;
    const char *former = document_text(state, "former");
    const char *successor = document_text(state, "successor");
    if (!former || !successor)
        return true;
    alerts_lock(alerts);
    revision_move_device(&alerts->table, former, successor);
    state_log_start_anew(&alerts->state_log);
    alerts_unlock(alerts);
    atomic_fetch_add(&alerts->moves, 1);
    return true;
}

bool alerts_follow_moves(struct alerts *alerts, struct mongo_link *link, struct error *error) {
    uint64_t before = atomic_load(&alerts->moves);
    bson_t *filter =
        BCON_NEW("successor", "{", "$exists", BCON_BOOL(true), "}", "broker", "{", "$in", "[",
                 BCON_INT64((int64_t)alerts->table.broker), BCON_INT64(ANY_BROKER), "]", "}");
    bool ok = mongo_find(link, COLLECTION_ALERT_STATES, bson_copy(filter), bson_new(), follow_move,
                         alerts, error) &&
              (atomic_load(&alerts->moves) == before ||
               mongo_delete_all(link, COLLECTION_ALERT_STATES, bson_copy(filter), error));
    bson_destroy(filter);
    return ok;
}

/* Without memory for one, its webhook does not hear the end. */
static void retire_removed(struct alerts *alerts, const struct rule_index *earlier) {
    for (const struct listed_rule *listed = earlier->by_name;
         listed && alerts->notifications.webhook_count > 0; listed = listed->hh.next)
        if (listed->rule.destination.url &&
            !rule_index_rule(alerts->table.rules, listed->rule.name) &&
            !notifications_retire(&alerts->notifications, listed->rule.record, alerts->log))
            note_overflow(alerts);
}

static bool adopt_rules(struct alerts *alerts, const struct buffer *records, struct error *error) {
    struct rule_index *rules = rule_index_create(records, alerts->log);
    if (!rules)
        return FAIL_MEMORY(error);
    alerts_lock(alerts);
    struct rule_index *earlier = alerts->table.rules;
    revision_follow_rules(&alerts->table, rules);
    retire_removed(alerts, earlier);
    state_log_start_anew(&alerts->state_log);
    alerts_unlock(alerts);
    rule_index_destroy(earlier);
    alerts->are_rules_unsaved = true;
    alerts->rules_digest = XXH3_64bits(records->data, records->size);
    atomic_fetch_add(&alerts->rules_count, 1);
    event_raise(&alerts->work_to_share);
    event_raise(&alerts->work_for_webhooks);
    log_write(alerts->log, LOG_LEVEL_INFO, "alert rules in force: %u", HASH_COUNT(rules->by_name));
    return true;
}

bool alerts_refresh_rules(struct alerts *alerts, struct mongo_link *link, struct error *error) {
    struct buffer records = {0};
    bool ok =
        mongo_find(link, COLLECTION_ALERTS, bson_new(),
                   BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT64(RULES_MAX),
                            "batchSize", BCON_INT32(RULES_MAX), "projection", "{", "delivery",
                            BCON_INT32(0), "description", BCON_INT32(0), "}"),
                   collect, &records, error) &&
        (XXH3_64bits(records.data, records.size) == alerts->rules_digest ||
         (alerts_follow_moves(alerts, link, error) && adopt_rules(alerts, &records, error)));
    if (ok && alerts->are_rules_unsaved &&
        (alerts->are_rules_unsaved =
             !state_file_put(alerts->state, STATE_ALERT_RULES, records.data, records.size, error)))
        log_limited(alerts->log, &alerts->save_limit, LOG_LEVEL_WARNING, "%s", error->message);
    buffer_free(&records);
    return ok;
}

static bool recall_rules(struct alerts *alerts, struct error *error) {
    struct buffer records = {0};
    if (!state_file_read(alerts->state, STATE_ALERT_RULES, &records, error))
        log_write(alerts->log, LOG_LEVEL_WARNING, "%s", error->message);
    alerts->rules_digest = XXH3_64bits(records.data, records.size);
    alerts->table.rules = rule_index_create(&records, alerts->log);
    buffer_free(&records);
    return alerts->table.rules || FAIL_MEMORY(error);
}

static bool has_something_to_tell(const struct alerts *alerts) {
    for (const struct alert_instance *open = alerts->table.unshared; open; open = open->next)
        if (open->rule && open->state == INSTANCE_PENDING)
            return true;
    return notifications_next(&alerts->notifications, CHANNEL_MQTT, &(uint64_t){0}) != NULL;
}

bool alerts_open(struct alerts *alerts, const char *folder, size_t memory, struct error *error) {
    struct state_table *table = &alerts->table;
    alerts->lock = MUTEX_INIT;
    alerts->work_to_share = alerts->work_for_webhooks = EVENT_INIT;
    alerts->started = clock_steady_ms();
    alerts->notifications.memory_limit = memory / NOTIFICATIONS_SHARE;
    alerts->state_log = (struct state_log){alerts->log, table, &alerts->notifications};
    *table = (struct state_table){
        .listener = {alerts, announce, withdraw, note_instance, note_overflow, note_device},
        .memory_limit = memory - alerts->notifications.memory_limit,
        .now = clock_wall_ms()};
    table->listening_since = alerts->looked_at = table->now;
    if (getentropy(&table->broker, sizeof table->broker) != 0)
        return FAIL_SYSTEM(error, errno, "cannot draw an id");
    if (!((alerts->deliveries = json_object()) || FAIL_MEMORY(error)) ||
        !recall_rules(alerts, error) || !state_log_open(&alerts->state_log, folder, error))
        return false;
    alerts->replayed = alerts->state_log.judged;
    alerts->notifications.released = alerts->notifications.last_number;
    if (has_something_to_tell(alerts))
        alerts->quiet_until = alerts->started + RECONNECTING_MS;
    return true;
}

void alerts_finish(struct alerts *alerts) {
    alerts_lock(alerts);
    (void)silence_note_long_ones(&alerts->table, true);
    /* So that the state log says how far points are judged. */
    alerts->table.has_passed_over = alerts->table.rules->by_name != NULL;
    alerts_unlock(alerts);
}

void alerts_close(struct alerts *alerts) {
    state_log_close(&alerts->state_log);
    notifications_free(&alerts->notifications);
    state_table_free(&alerts->table);
    rule_index_destroy(alerts->table.rules);
    json_decref(alerts->deliveries);
}
