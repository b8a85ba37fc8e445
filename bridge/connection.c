#include "bridge/connection.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/units.h"
#include "bridge/filters.h"
#include "bridge/offer.h"
#include "bridge/report.h"
#include "bridge/subscriptions.h"
#include "bridge/traffic.h"
#include "engine/memory/topics.h"

#include <string.h>

enum {
    KEEPALIVE_S = 60,
    CONNACK_WAIT_MS = 10000,
    RECEIVE_MAXIMUM = 10000,
    UNSENT_MAX = 64,
    SESSION_PRESENT = 1,
    /* What a broker sends again comes first, so after this many other messages there is no more. */
    NEW_IN_A_ROW = 2000,
    INCOMING_MIN = 1024 * 1024,

    /* Replies come from other threads, so the loop looks often for a while after a message. */
    BUSY_POLL_MS = 2,
    BUSY_FOR_MS = 200,
    IDLE_POLL_MS = 50,
    /* By then the queued messages have come. */
    RENEW_AFTER_QUIET_MS = 1000,
    RENEW_AT_LATEST_MS = 60000,
};

struct connection {
    struct subscriber *subscriber;
    struct terms terms;
    struct offer offer;
    bool has_socket;
    bool has_been_quiet;
    struct broker broker;
    struct traffic traffic;
    struct subscriptions subscriptions;
    const struct types *types; /* that the subscriptions are for; only compared */
    char library_error[200];
    bool is_duplicate; /* the message that is being handed over */
    int new_in_a_row;  /* messages that were not */
    int64_t unsent;    /* publishes that the library still holds */
    struct report report;
    struct log_limit publish_limit;
};

static struct connection *connection_of(void *broker) {
    return ((struct broker *)broker)->context;
}

static size_t incoming_limit(const struct subscriber *subscriber) {
    return MAX_OF(subscriber->incoming_max >> subscriber->shortages, INCOMING_MIN);
}

static void note_log(struct mosquitto *client, void *broker, int level, const char *line) {
    (void)client;
    struct connection *connection = connection_of(broker);
    if (level == MOSQ_LOG_ERR && !connection->library_error[0])
        text_format(connection->library_error, sizeof connection->library_error, "%s", line);
    /* The library tells of the DUP flag nowhere else. The client id comes before it, and the topic
     * after. */
    const char *rest = text_after(line, "Client ");
    rest = rest ? text_after(rest, connection->subscriber->session.client_id) : NULL;
    if (rest && text_after(rest, " received PUBLISH (d"))
        connection->is_duplicate = text_after(rest, " received PUBLISH (d1") != NULL;
}

static void note_connack(struct mosquitto *client, void *broker, int code, int flags,
                         const mosquitto_property *properties) {
    struct connection *connection = connection_of(broker);
    struct subscriber *subscriber = connection->subscriber;
    connection->broker.connack = code;
    if (code != 0)
        return;
    /* With it, the library formats a line for every packet. */
    if (!(flags & SESSION_PRESENT))
        mosquitto_log_callback_set(client, NULL);
    log_write(subscriber->log, LOG_LEVEL_INFO,
              "connected to the broker at %s as %s, with MQTT %s%s", connection->broker.address,
              subscriber->session.client_id, connection->terms.is_mqtt5 ? "5" : "3.1.1",
              connection->terms.retains ? "" : " and no retained messages");
    char size[32];
    format_size((int64_t)incoming_limit(subscriber), size, sizeof size);
    if (connection->terms.is_mqtt5)
        log_write(
            subscriber->log, LOG_LEVEL_INFO,
            "the broker is told to send no message over %s; memory_max or max_file raises that",
            size);
    offer_warn(properties, subscriber->session_expiry_ms, subscriber->log);
    struct offer offer = offer_read(properties, connection->terms.is_mqtt5);
    offer.retains = offer.retains && connection->terms.retains;
    if (subscriber->packet_max > 0 &&
        (offer.packet_max == 0 || offer.packet_max > subscriber->packet_max))
        offer.packet_max = subscriber->packet_max;
    connection->offer = offer;
    engine_limit_packets(subscriber->engine, offer.packet_max);
    engine_expect_redelivery(subscriber->engine, flags & SESSION_PRESENT);
    engine_note_connection(subscriber->engine, true);
    if (!(flags & SESSION_PRESENT))
        subscriptions_forget(&connection->subscriptions);
}

static void note_suback(struct mosquitto *client, void *broker, int id, int count,
                        const int *granted) {
    (void)client;
    struct connection *connection = connection_of(broker);
    int answer = count > 0 ? granted[0] : MQTT_RC_UNSPECIFIED;
    if (subscriptions_note_answer(&connection->subscriptions, id, answer) &&
        connection->subscriptions.are_merged) {
        connection->subscriber->session.avoids_merging = true;
        connection->types = NULL;
    }
    drops_note_answer(&connection->subscriber->drops, id, answer);
}

static void note_sent(struct mosquitto *client, void *broker, int id) {
    (void)client, (void)id;
    connection_of(broker)->unsent--;
}

static void take_message(struct mosquitto *client, void *broker,
                         const struct mosquitto_message *received,
                         const mosquitto_property *properties) {
    struct connection *connection = connection_of(broker);
    struct subscriber *subscriber = connection->subscriber;
    struct message message = {.topic = received->topic,
                              .client_id = "",
                              .username = "",
                              .payload = received->payload,
                              .payload_size = (size_t)received->payloadlen,
                              .is_duplicate = connection->is_duplicate,
                              .packet_id = (uint16_t)received->mid};
    connection->traffic.messages++;
    connection->traffic.needs_sync |= received->qos > 0 && !text_after(received->topic, TOPIC_ROOT);
    connection->is_duplicate = false;
    if (connection->new_in_a_row <= NEW_IN_A_ROW)
        connection->new_in_a_row = message.is_duplicate ? 0 : connection->new_in_a_row + 1;
    if (connection->new_in_a_row == NEW_IN_A_ROW)
        mosquitto_log_callback_set(client, NULL);
    if (strcmp(message.topic, TOPIC_BROKER_DROPPED) == 0) {
        drops_note_count(&subscriber->drops, received->payload);
        return;
    }
    if (copies_take_probe(&subscriber->copies, received))
        return;
    bool is_old =
        received->retain && subscriptions_had_before(&connection->subscriptions, message.topic);
    /* After a refusal the broker sends the rest again, and it must stay in order. */
    if (is_old || (connection->traffic.refused && received->qos > 0))
        return;
    bool is_replayed_twice =
        received->retain &&
        filters_matching(connection->subscriptions.replaying, message.topic) > 1;
    struct sighting sighting;
    if (copies_recognise(&subscriber->copies, received, properties, is_replayed_twice, &sighting) ||
        engine_submit(subscriber->engine, &message, received->qos) != VERDICT_FULL)
        copies_remember(&subscriber->copies, &sighting);
    else
        connection->traffic.refused = true;
    traffic_note_taken(&connection->traffic);
}

static bool may_read(void *context) {
    struct connection *connection = context;
    return connection->broker.connack != 0 || engine_has_room(connection->subscriber->engine);
}

static bool sync_journal(void *context) {
    return engine_sync(((struct connection *)context)->subscriber->engine);
}

static bool publish(void *context, const struct outgoing *message) {
    struct connection *connection = context;
    const struct offer *offer = &connection->offer;
    int result =
        offer->packet_max > 0 &&
                outgoing_overhead(message->topic) + message->size > offer->packet_max
            ? MOSQ_ERR_OVERSIZE_PACKET
            : mosquitto_publish(connection->broker.client, NULL, message->topic, (int)message->size,
                                message->payload, MIN_OF(message->qos, offer->qos_max),
                                message->retain && offer->retains);
    if (result == MOSQ_ERR_SUCCESS)
        connection->unsent++;
    else
        log_limited(connection->subscriber->log, &connection->publish_limit, LOG_LEVEL_WARNING,
                    "cannot publish on %.300s: %s", message->topic, mosquitto_strerror(result));
    return result == MOSQ_ERR_SUCCESS;
}

/* Without identifiers, a wider filter is the surest way to get no copies: some brokers send them
 * from their queue only, where no probe shows it. */
static json_t *choose_filters(struct connection *connection) {
    const struct subscriber *subscriber = connection->subscriber;
    json_t *needed = filters_wanted(subscriber->topics, connection->types);
    bool merges = !connection->offer.has_identifiers && !subscriber->topics &&
                  !subscriber->session.avoids_merging;
    json_t *chosen = merges ? filters_merged(needed) : json_incref(needed);
    connection->subscriptions.are_merged = json_array_size(chosen) < json_array_size(needed);
    json_decref(needed);
    return chosen;
}

static bool follow_types(struct connection *connection, bool is_quiet, struct error *error) {
    struct subscriber *subscriber = connection->subscriber;
    struct subscriptions *subscriptions = &connection->subscriptions;
    const struct types *types = engine_types(subscriber->engine);
    bool is_new = types != connection->types;
    if (!is_new && (!is_quiet || connection->has_been_quiet))
        return true;
    connection->types = types;
    connection->has_been_quiet |= is_quiet;
    subscriptions->renews = connection->has_been_quiet;
    json_t *wanted = choose_filters(connection);
    bool ok = wanted ? copies_follow(&subscriber->copies, wanted, engine_folder(subscriber->engine),
                                     subscriber->session.client_id, error)
                     : FAIL_MEMORY(error);
    bool overlaps = copies_are_possible(&subscriber->copies);
    subscriptions->sends_identifiers = overlaps && connection->offer.has_identifiers;
    /* Should we fall back to MQTT 3.1.1, a wider filter might be refused, and leave a gap. */
    subscriber->session.avoids_merging |= subscriptions->sends_identifiers;
    /* The probe goes first, to be back before any copy. It goes again when all is quiet, as some
     * brokers take a moment to act on a subscription. */
    ok =
        ok &&
        (!overlaps || subscriptions->sends_identifiers ||
         copies_send_probe(&subscriber->copies, &connection->broker, publish, connection, error)) &&
        ((!is_new && subscriptions->is_mqtt5) ||
         subscriptions_update(subscriptions, wanted, error));
    json_decref(wanted);
    return ok;
}

/* What the broker has queued can come in one read with its CONNACK. */
static bool expect_copies(struct subscriber *subscriber, struct error *error) {
    json_t *held = json_array();
    bool ok = held != NULL;
    const char *filter;
    json_t *is_held;
    json_object_foreach (subscriber->session.filters, filter, is_held)
        ok = ok && (!json_is_true(is_held) || filters_add(held, filter));
    ok = (ok || FAIL_MEMORY(error)) &&
         copies_follow(&subscriber->copies, held, engine_folder(subscriber->engine),
                       subscriber->session.client_id, error);
    json_decref(held);
    return ok;
}

static int dial(struct connection *connection) {
    const struct subscriber *subscriber = connection->subscriber;
    struct mosquitto *client = connection->broker.client;
    mosquitto_log_callback_set(client, note_log);
    mosquitto_connect_v5_callback_set(client, note_connack);
    mosquitto_subscribe_callback_set(client, note_suback);
    mosquitto_publish_callback_set(client, note_sent);
    mosquitto_message_v5_callback_set(client, take_message);
    mosquitto_property *properties = NULL;
    int result = mosquitto_threaded_set(client, true);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_int_option(client, MOSQ_OPT_PROTOCOL_VERSION,
                                      connection->terms.is_mqtt5 ? MQTT_PROTOCOL_V5
                                                                 : MQTT_PROTOCOL_V311);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_int_option(client, MOSQ_OPT_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    if (result == MOSQ_ERR_SUCCESS && connection->terms.is_mqtt5)
        result = mosquitto_property_add_int32(
            &properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
            (uint32_t)MIN_OF(subscriber->session_expiry_ms / SECOND_MS, UINT32_MAX));
    if (result == MOSQ_ERR_SUCCESS && connection->terms.is_mqtt5)
        result = mosquitto_property_add_int32(&properties, MQTT_PROP_MAXIMUM_PACKET_SIZE,
                                              (uint32_t)incoming_limit(subscriber));
    /* The will clears the report, so that a dead bridge does not look well. */
    if (result == MOSQ_ERR_SUCCESS && subscriber->report_interval_ms > 0 &&
        connection->terms.retains)
        result = mosquitto_will_set(client, connection->report.topic, 0, NULL, 0, true);
    if (result == MOSQ_ERR_SUCCESS)
        result = mosquitto_connect_bind_v5(client, connection->broker.host, connection->broker.port,
                                           KEEPALIVE_S, NULL, properties);
    mosquitto_property_free_all(&properties);
    return result;
}

/* The broker would send the same message again for ever. */
static void take_less(struct connection *connection) {
    struct subscriber *subscriber = connection->subscriber;
    char size[32];
    subscriber->shortages += incoming_limit(subscriber) > INCOMING_MIN;
    format_size((int64_t)incoming_limit(subscriber), size, sizeof size);
    log_write(
        subscriber->log, LOG_LEVEL_ERROR,
        connection->terms.is_mqtt5
            ? "memory ran out at a message, so for a while the broker is asked for none over %s"
            : "memory ran out at a message, and MQTT 3.1.1 cannot ask for smaller ones; set "
              "the broker's limit to %s or less",
        size);
}

static bool exchange(struct connection *connection, int timeout_ms, struct error *error) {
    int result = traffic_exchange(&connection->traffic, timeout_ms);
    if (result == MOSQ_ERR_NOMEM)
        take_less(connection);
    return broker_check(&connection->broker, result, error) &&
           (!connection->traffic.refused ||
            FAIL(error, "a message does not fit into the journal or cannot be synced, so it stays "
                        "with the broker"));
}

static bool open_connection(struct connection *connection, struct error *error) {
    struct broker *broker = &connection->broker;
    bool ok = expect_copies(connection->subscriber, error) &&
              broker_prepare(broker, &connection->subscriber->settings,
                             connection->subscriber->session.client_id, error) &&
              broker_check(broker, dial(connection), error);
    connection->has_socket = ok;
    /* A refusal holds back the acknowledgements of its whole burst, which must not happen again and
     * again. */
    connection->traffic =
        (struct traffic){.client = broker->client,
                         .may_read = may_read,
                         .sync = sync_journal,
                         .context = connection,
                         .careful_until = connection->subscriber->was_refused ? BURST_MAX + 1 : 0};
    for (int64_t deadline = clock_steady_ms() + CONNACK_WAIT_MS;
         ok && broker->connack != 0 && !interrupt_came();)
        ok = clock_steady_ms() < deadline
                 ? exchange(connection, IDLE_POLL_MS, error)
                 : FAIL(error, "the broker at %s does not answer", broker->address);
    if (!ok && connection->library_error[0])
        error_prefix(error, "%s", connection->library_error);
    return ok;
}

static bool serve(struct connection *connection, struct error *error) {
    int64_t start = clock_coarse_ms();
    int64_t heard_at = start;
    struct subscriber *subscriber = connection->subscriber;
    if (!drops_subscribe(&subscriber->drops, &connection->broker, error))
        return false;
    while (!interrupt_came()) {
        uint64_t before = connection->traffic.messages;
        int64_t now = clock_coarse_ms();
        bool is_quiet =
            (now - heard_at > RENEW_AFTER_QUIET_MS || now - start > RENEW_AT_LATEST_MS) &&
            may_read(connection);
        /* The broker has passed over the message for which memory ran out. */
        if (subscriber->shortages > 0 && is_quiet) {
            subscriber->shortages = 0;
            return FAIL(error, "connecting anew, to take large messages again");
        }
        if (!follow_types(connection, is_quiet, error))
            return false;
        if (connection->unsent == 0)
            engine_note_published(subscriber->engine);
        if (!mosquitto_want_write(connection->broker.client))
            report_publish(&connection->report, subscriber->engine, subscriber->drops.total,
                           connection->offer.retains, publish, connection);
        if (connection->unsent < UNSENT_MAX)
            engine_deliver(subscriber->engine, publish, connection);
        if (!exchange(connection, now - heard_at < BUSY_FOR_MS ? BUSY_POLL_MS : IDLE_POLL_MS,
                      error))
            return false;
        if (connection->traffic.messages != before)
            heard_at = clock_coarse_ms();
    }
    if (connection->report.text)
        (void)publish(connection, &(struct outgoing){connection->report.topic, NULL, 0, 0, true});
    return true;
}

static enum connection_end judge(const struct connection *connection) {
    if (interrupt_came())
        return CONNECTION_STOPPED;
    switch (connection->broker.connack) {
    case 0:
        return CONNECTION_LOST;
    case CONNACK_REFUSED_PROTOCOL_VERSION:
    case MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION:
        return CONNECTION_WRONG_VERSION;
    case MQTT_RC_RETAIN_NOT_SUPPORTED:
        return CONNECTION_NO_RETAINING;
    default:
        return connection->has_socket && connection->broker.connack < 0 ? CONNECTION_UNANSWERED
                                                                        : CONNECTION_FAILED;
    }
}

enum connection_end connection_run(struct subscriber *subscriber, struct terms terms,
                                   struct error *error) {
    struct connection connection = {
        .subscriber = subscriber,
        .terms = terms,
        .broker = {.context = &connection, .connack = -1},
        .subscriptions = {&connection.broker, &subscriber->session, terms.is_mqtt5},
        .report = {subscriber->report_interval_ms}};
    text_format(connection.report.topic, sizeof connection.report.topic, TOPIC_BRIDGE "%s",
                subscriber->session.client_id);
    bool stopped = open_connection(&connection, error) && serve(&connection, error);
    int connack = connection.broker.connack;
    if (connack == 0)
        subscriber->was_refused = connection.traffic.refused;
    if (connack == 0 && (stopped || connection.traffic.refused) &&
        traffic_hang_up(&connection.traffic))
        engine_note_all_acknowledged(subscriber->engine);
    /* In threaded mode this writes nothing, so no acknowledgement slips out. */
    broker_close(&connection.broker);
    engine_note_connection(subscriber->engine, false);
    subscriptions_free(&connection.subscriptions);
    free(connection.report.text);
    if (connack == 0 && !stopped && !connection.traffic.refused)
        drops_note_loss(&subscriber->drops);
    return judge(&connection);
}
