/* Mosquitto's entry points. Everything here runs on the broker's thread.
 *
 * There is no RELOAD or ACL_CHECK callback: merely registering one changes how the broker treats
 * other plugins and its own rules. */
#include "base/clock.h"
#include "base/thread.h"
#include "engine/engine.h"
#include "plugin/broker_check.h"
#include "plugin/log_queue.h"
#include "plugin/mosquitto_api.h"
#include "plugin/publish.h"
#include "plugin/rule_watch.h"
#include "plugin/sys_topics.h"
#include "plugin/waker.h"

#include <stdlib.h>

enum {
    PLUGIN_API = 5,
    /* Mosquitto 2.1 has this in place of a disconnect for a lasting session, and 2.0 refuses it. */
    EVENT_CLIENT_OFFLINE = 28,
    COUNTERS_INTERVAL_MS = 500,
    /* Mosquitto 2.1 ticks when it is asked to, and no sooner. */
    BUSY_TICK_MS = 2,
    IDLE_TICK_MS = 50,
    AWAIT_REPLY_MS = 200,
};

struct plugin {
    mosquitto_plugin_id_t *id;
    struct engine *engine;
    struct rule_watch rules;
    struct waker waker;
    struct log_queue lines;
    struct log log;
    struct log_limit publish_limit;
    struct sys_topics counters;
    int64_t counters_due;
    int64_t reply_awaited_until;
    bool has_published; /* in this tick */
};

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static int on_message(int event, void *event_data, void *context) {
    (void)event;
    struct plugin *plugin = context;
    struct mosquitto_evt_message *published = event_data;
    struct message message = {
        .topic = published->topic,
        .client_id = or_empty(mosquitto_client_id(published->client)),
        .username = or_empty(mosquitto_client_username(published->client)),
        .payload = published->payload,
        .payload_size = published->payloadlen,
        .is_retained = published->retain,
    };
    switch (engine_submit(plugin->engine, &message, published->qos)) {
    case VERDICT_DENY:
        return MOSQ_ERR_ACL_DENIED;
    case VERDICT_CONSUME:
        /* The one way to acknowledge a message and hide it: wildcards do not match a leading $. */
        published->topic[0] = '$';
        published->retain = false;
        plugin->reply_awaited_until = clock_coarse_ms() + AWAIT_REPLY_MS;
        return MOSQ_ERR_SUCCESS;
    case VERDICT_FULL:
        /* Only a disconnect withholds the ack: a denied MQTT 3.1.1 publish is acknowledged. */
        return MOSQ_ERR_UNKNOWN;
    default:
        return MOSQ_ERR_SUCCESS;
    }
}

static int on_disconnect(int event, void *event_data, void *context) {
    (void)event;
    const struct plugin *plugin = context;
    const struct mosquitto *client = ((const struct mosquitto_evt_disconnect *)event_data)->client;
    engine_note_disconnect(plugin->engine, or_empty(mosquitto_client_id(client)),
                           or_empty(mosquitto_client_username(client)));
    return MOSQ_ERR_SUCCESS;
}

static bool publish(void *context, const struct outgoing *message) {
    struct plugin *plugin = context;
    plugin->has_published = true;
    if (publish_to_subscribers(message))
        return true;
    log_limited(&plugin->log, &plugin->publish_limit, LOG_LEVEL_WARNING,
                "the broker did not take a message on %.300s", message->topic);
    return false;
}

static int on_tick(int event, void *event_data, void *context) {
    (void)event;
    struct plugin *plugin = context;
    plugin->has_published = false;
    log_queue_flush(&plugin->lines);
    engine_note_published(plugin->engine);
    engine_deliver(plugin->engine, publish, plugin);
    int64_t now = clock_coarse_ms();
    if (now >= plugin->counters_due) {
        plugin->counters_due = now + COUNTERS_INTERVAL_MS;
        sys_topics_publish(&plugin->counters, engine_counters(plugin->engine));
    }
    /* What is published here leaves only when the broker next wakes. */
    ((struct mosquitto_evt_tick *)event_data)->NEXT_TICK_MS =
        plugin->has_published || now < plugin->reply_awaited_until ? BUSY_TICK_MS : IDLE_TICK_MS;
    return MOSQ_ERR_SUCCESS;
}

static bool read_options(struct options *options, const struct mosquitto_opt *given, int count,
                         struct error *error) {
    if (!options_init(options, error))
        return false;
    for (int i = 0; i < count; i++)
        if (!options_set(options, given[i].key, given[i].value, error))
            return FAIL_AT(error, "plugin_opt_%s", given[i].key);
    return options_finish(options, error);
}

static bool start(struct plugin *plugin, const struct mosquitto_opt *given, int count,
                  struct error *error) {
    struct options options;
    if (read_options(&options, given, count, error) && broker_check(&plugin->log, error))
        plugin->engine = engine_start(&options, INPUT_MESSAGES, &plugin->log, error);
    if (plugin->engine)
        log_write(&plugin->log, LOG_LEVEL_INFO,
                  "version %s stores %s%s%s%s in the database %s; the journal is in %s",
                  RINGSTORE_VERSION, options.types_file ? "the types of " : "devices/{device}/data",
                  or_empty(options.types_file), options.preset ? " and the presets " : "",
                  or_empty(options.preset), options.database, options.journal_dir);
    bool ok =
        plugin->engine && (options.acl_covers_ringstore ||
                           rule_watch_start(&plugin->rules, plugin->engine, &plugin->log, error));
    options_free(&options);
    if (!ok)
        return false;
    waker_install(&plugin->waker);
    engine_set_waker(plugin->engine, waker_wake, &plugin->waker);
    (void)mosquitto_callback_register(plugin->id, EVENT_CLIENT_OFFLINE, on_disconnect, NULL,
                                      plugin);
    if (mosquitto_callback_register(plugin->id, MOSQ_EVT_DISCONNECT, on_disconnect, NULL, plugin) !=
            MOSQ_ERR_SUCCESS ||
        mosquitto_callback_register(plugin->id, MOSQ_EVT_MESSAGE, on_message, NULL, plugin) !=
            MOSQ_ERR_SUCCESS ||
        mosquitto_callback_register(plugin->id, MOSQ_EVT_TICK, on_tick, NULL, plugin) !=
            MOSQ_ERR_SUCCESS)
        return FAIL(error, "the broker does not accept the plugin's callbacks");
    return true;
}

int mosquitto_plugin_version(int supported_version_count, const int *supported_versions) {
    for (int i = 0; i < supported_version_count; i++)
        if (supported_versions[i] == PLUGIN_API)
            return PLUGIN_API;
    return -1;
}

int mosquitto_plugin_cleanup(void *userdata, struct mosquitto_opt *options, int option_count) {
    (void)options, (void)option_count;
    struct plugin *plugin = userdata;
    if (!plugin)
        return MOSQ_ERR_SUCCESS;
    /* These fail only for a callback that was never registered. */
    (void)mosquitto_callback_unregister(plugin->id, MOSQ_EVT_MESSAGE, on_message, NULL);
    (void)mosquitto_callback_unregister(plugin->id, MOSQ_EVT_TICK, on_tick, NULL);
    (void)mosquitto_callback_unregister(plugin->id, MOSQ_EVT_DISCONNECT, on_disconnect, NULL);
    (void)mosquitto_callback_unregister(plugin->id, EVENT_CLIENT_OFFLINE, on_disconnect, NULL);
    rule_watch_stop(&plugin->rules);
    if (plugin->engine)
        engine_note_published(plugin->engine);
    bool stopped = !plugin->engine || engine_stop(plugin->engine);
    waker_remove(&plugin->waker);
    log_queue_flush(&plugin->lines);
    /* A thread that still waits for MongoDB may yet log. */
    if (stopped)
        free(plugin);
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_plugin_init(mosquitto_plugin_id_t *identifier, void **userdata,
                          struct mosquitto_opt *options, int option_count) {
    *userdata = NULL;
    struct plugin *plugin = calloc(1, sizeof *plugin);
    if (!plugin)
        return MOSQ_ERR_NOMEM;
    plugin->id = identifier;
    plugin->lines.lock = MUTEX_INIT;
    plugin->log = (struct log){log_queue_add, &plugin->lines};
    struct error error;
    if (!start(plugin, options, option_count, &error)) {
        log_write(&plugin->log, LOG_LEVEL_ERROR, "cannot start: %s", error.message);
        (void)mosquitto_plugin_cleanup(plugin, options, option_count);
        return MOSQ_ERR_INVAL;
    }
    log_queue_flush(&plugin->lines);
    *userdata = plugin;
    return MOSQ_ERR_SUCCESS;
}
