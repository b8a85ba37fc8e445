#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "bridge/report.h"
#include "cli/common/broker.h"
#include "cli/common/database.h"
#include "engine/memory/topics.h"
#include "engine/memory/unmatched_copy.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <string.h>

enum { WAIT_MS = 3000, QUIET_MS = 200, VALUE_SIZE = 32, BRIDGES_MAX = 1000 };

struct status {
    json_t *plugin;  /* counter: value */
    json_t *bridges; /* client id: the same */
    int64_t found_at;
};

/* The texts come from the broker, and go to a terminal. */
static bool is_printable(const char *text) {
    while ((unsigned char)*text >= ' ' && *text != 0x7F)
        text++;
    return *text == '\0';
}

static void note_counters(struct mosquitto *client, void *broker,
                          const struct mosquitto_message *message) {
    (void)client;
    struct status *status = ((struct broker *)broker)->context;
    const char *counter = text_after(message->topic, COUNTER_TOPIC_PREFIX);
    const char *bridge = text_after(message->topic, TOPIC_BRIDGE);
    size_t known = json_object_size(status->plugin) + json_object_size(status->bridges);
    if (!message->payload || !is_printable(message->topic) || known > BRIDGES_MAX)
        return;
    /* What cannot be read is left out. */
    if (counter)
        (void)json_object_set_new(status->plugin, counter, json_string(message->payload));

    if (bridge)
        (void)json_object_set_new(
            status->bridges, bridge,
            json_text_parse(message->payload, strlen(message->payload), 0, NULL));
    if (json_object_size(status->plugin) + json_object_size(status->bridges) > known)
        status->found_at = clock_steady_ms();
}

static void print_counter(const json_t *counters, const struct counter_info *info) {
    const json_t *value = json_object_get(counters, info->name);
    char text[VALUE_SIZE] = "";
    int64_t number;
    if (json_is_integer(value))
        text_format(text, sizeof text, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_string(value))
        text_format(text, sizeof text, "%s", json_string_value(value));
    if (info->unit == UNIT_BYTES && parse_integer(text, &number))
        format_size(number, text, sizeof text);
    if (info->unit == UNIT_MS && parse_integer(text, &number))
        format_duration(number, text, sizeof text);
    if (text[0] && is_printable(text))
        printf("%-20s %10s  %s\n", info->name, text, info->help);
}

/* Returns whether MongoDB is down. */
static bool print_counters(const json_t *counters) {
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        print_counter(counters, &COUNTER_INFO[i]);
    print_counter(counters,
                  &(struct counter_info){REPORT_BROKER_DROPPED, UNIT_COUNT,
                                         "messages that the broker dropped for any subscriber"});
    const char *state =
        json_string_value(json_object_get(counters, COUNTER_INFO[COUNTER_DATABASE].name));
    return state && strcmp(state, "down") == 0;
}

static bool print_unmatched(void *context, const bson_t *sample, struct error *error) {
    (void)context, (void)error;
    const char *broker = document_text(sample, "broker");
    bson_t topics;
    bson_t entry;
    bson_iter_t iter;
    if (!broker || !is_printable(broker) || !document_child(sample, "topics", &topics) ||
        !bson_iter_init(&iter, &topics))
        return true;
    printf("Topics that no type takes, at %s:\n", broker);
    while (bson_iter_next(&iter) && document_at(&iter, &entry)) {
        const char *time = document_text(&entry, "time");
        const char *topic = document_text(&entry, "topic");
        if (time && topic && is_printable(time) && is_printable(topic))
            printf("  %s  %s\n", time, topic);
    }
    return true;
}

static enum exit_code list_unmatched(struct mongo_link *link, const struct invocation *invocation,
                                     struct error *error) {
    (void)invocation;
    return exit_code_of(unmatched_find(link, print_unmatched, NULL, error), error);
}

static bool is_complete(const struct status *status) {
    return status->found_at > 0 && clock_steady_ms() - status->found_at >= QUIET_MS;
}

static enum exit_code report(struct broker *broker, const struct status *status, bool has_sys,
                             struct error *error) {
    mosquitto_message_callback_set(broker->client, note_counters);
    bool ok =
        (!has_sys ||
         broker_check(broker,
                      mosquitto_subscribe(broker->client, NULL, COUNTER_TOPIC_PREFIX "+", 0),
                      error)) &&
        broker_check(broker, mosquitto_subscribe(broker->client, NULL, TOPIC_BRIDGE "+", 0), error);
    for (int64_t deadline = clock_steady_ms() + WAIT_MS;
         ok && !is_complete(status) && clock_steady_ms() < deadline;)
        ok = broker_poll(broker, QUIET_MS / 2, error);
    if (ok && status->found_at == 0)
        ok = FAIL(error,
                  "the broker at %s shows nothing under " COUNTER_TOPIC_PREFIX " or " TOPIC_BRIDGE
                  "; is the plugin loaded or a bridge connected, and may this user read there?",
                  broker->address);
    if (!ok)
        return EXIT_UNREACHABLE;
    bool down = print_counters(status->plugin);

    const char *id;
    json_t *counters;
    json_object_foreach (status->bridges, id, counters) {
        printf("Bridge %s\n", id);
        down = print_counters(counters) || down;
    }
    if (down)
        error_set(error, "MongoDB is down; the log of the broker or bridge says why");
    return down ? EXIT_PROBLEM : EXIT_DONE;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    struct status status = {json_object(), json_object()};
    struct broker broker = {.context = &status};
    struct broker_settings settings = broker_settings_of(invocation);
    enum exit_code code = broker_connect(&broker, invocation, error);
    if (code == EXIT_DONE)
        code = report(&broker, &status, !broker_is_aws(&settings), error);
    broker_close(&broker);
    json_decref(status.plugin);
    json_decref(status.bridges);
    bool names_database =
        invocation_has(invocation, "mongodb-uri") || invocation_has(invocation, "database");
    return code == EXIT_DONE && names_database ? with_database(invocation, list_unmatched, error)
                                               : code;
}

const struct command COMMAND_STATUS = {
    .name = "status",
    .summary =
        "show the counters of a running plugin or bridge, and with --mongodb-uri unmatched topics",
    .example = "ringstore status --broker mqtt://localhost:1883",
    .flags = {BROKER_FLAGS},
    .options = (const char *const[]){DATABASE_OPTIONS, NULL},
    .run = run,
};
