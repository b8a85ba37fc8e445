/* How things stand: for monitors, and for the console's first page. */
#include "base/clock.h"
#include "base/text.h"
#include "engine/serve/http/routes.h"
#include "engine/store/registry/brokers.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <inttypes.h>

/* A count is used for this many times as long as it took. */
enum { CENSUS_IDLE_PARTS = 200 };

static json_t *database_state(const struct http *http) {
    char state[16];
    counter_format(COUNTER_DATABASE, counter_get(http->context.counters, COUNTER_DATABASE), state,
                   sizeof state);
    return json_string(state);
}

static const struct counters *fresh_counters(const struct http *http) {
    journal_count_backlog(http->context.journal, http->context.counters);
    return http->context.counters;
}

/* An outage of MongoDB is no reason to restart a broker; only a full journal turns devices away. */
enum MHD_Result serve_health(struct exchange *exchange) {
    bool is_full = journal_measure(exchange->http->context.journal).is_full;
    return reply_json(exchange, is_full ? 503 : 200,
                      json_pack("{ssso}", "status", is_full ? "journal_full" : "ok", "database",
                                database_state(exchange->http)),
                      NULL);
}

static bool append_metric(struct buffer *text, enum counter counter, int64_t value) {
    const struct counter_info *info = &COUNTER_INFO[counter];
    bool is_state = info->unit == UNIT_DATABASE_STATE;
    bool only_rises =
        !is_state && (counter < COUNTER_BACKLOG_BYTES || counter == COUNTER_DAMAGED_BYTES);
    char name[64];
    char number[32];
    char lines[512];
    if (info->unit == UNIT_MS) {
        text_format(name, sizeof name, "ringstore_%.*sseconds", (int)strlen(info->name) - 2,
                    info->name);
        text_format(number, sizeof number, "%" PRId64 ".%03d", value / SECOND_MS,
                    (int)(value % SECOND_MS));
    } else {
        text_format(name, sizeof name, "ringstore_%s%s%s", info->name, is_state ? "_up" : "",
                    only_rises ? "_total" : "");
        text_format(number, sizeof number, "%" PRId64, is_state ? value == DATABASE_UP : value);
    }
    text_format(lines, sizeof lines, "# HELP %s %s\n# TYPE %s %s\n%s %s\n", name,
                is_state ? "1 while MongoDB takes writes" : info->help, name,
                only_rises ? "counter" : "gauge", name, number);
    return json_text_raw(text, lines);
}

static json_t *known_brokers(struct http *http) {
    return http->context.health->is_unreadable
               ? NULL
               : broker_watch_get(&http->broker_watch, http->context.log);
}

/* Anyone may read these, so brokers go by their ids and not by their hosts and folders. */
static bool append_brokers(struct buffer *text, json_t *brokers) {
    static const struct {
        const char *name;
        const char *help;
    } GAUGES[] = {{"up", "1 for a broker that is running"},
                  {"gone", "1 for a broker that has vanished without stopping"},
                  {"backlog_bytes", "its journal from the oldest unflushed message on"},
                  {"log_bytes", "its log that pages may lack"}};
    char lines[256];
    bool ok = true;
    for (size_t gauge = 0; ok && brokers && gauge < COUNT_OF(GAUGES); gauge++) {
        const char *name = GAUGES[gauge].name;
        text_format(lines, sizeof lines,
                    "# HELP ringstore_broker_%s %s\n# TYPE ringstore_broker_%s gauge\n", name,
                    GAUGES[gauge].help, name);
        ok = json_text_raw(text, lines);
        for (size_t i = 0; ok && i < json_array_size(brokers); i++) {
            json_t *broker = json_array_get(brokers, i);
            const char *state = json_string_value(json_object_get(broker, "state"));
            json_t *number = json_object_get(broker, name);
            text_format(lines, sizeof lines, "ringstore_broker_%s{broker=\"%s\"} %" PRId64 "\n",
                        name, json_string_value(json_object_get(broker, "id")),
                        number ? (int64_t)json_integer_value(number)
                               : strcmp(state, gauge == 0 ? "running" : "gone") == 0);
            ok = json_text_raw(text, lines);
        }
    }
    json_decref(brokers);
    return ok;
}

enum MHD_Result serve_metrics(struct exchange *exchange) {
    const struct counters *counters = fresh_counters(exchange->http);
    struct buffer text = {0};
    bool ok = true;
    for (enum counter counter = 0; ok && counter < COUNTER_COUNT; counter++)
        ok = append_metric(&text, counter, counter_get(counters, counter));
    if (!ok || !append_brokers(&text, known_brokers(exchange->http))) {
        buffer_free(&text);
        return MHD_NO;
    }
    return reply_bytes(exchange, 200, &text,
                       HEADERS("Content-Type", "text/plain; version=0.0.4; charset=utf-8"));
}

static bool count_devices(struct exchange *exchange, struct census *census) {
    struct record_search search = principal_search(&exchange->principal, RECORD_DEVICE, NULL);
    bson_t *filter = record_filter(&search);
    bson_t *command =
        BCON_NEW("aggregate", COLLECTION_DEVICES, "cursor", "{", "}", "maxTimeMS", BCON_INT32(5000),
                 "pipeline", "[", "{", "$match", BCON_DOCUMENT(filter), "}", "{", "$group", "{",
                 "_id", BCON_NULL, "all", "{", "$sum", BCON_INT32(1), "}", "on", "{", "$sum", "{",
                 "$toInt", "{", "$eq", "[", "$status", "on", "]", "}", "}", "}", "}", "}", "]");
    bson_t reply;
    bool ok = mongo_command(exchange->link, NULL, command, &reply, &(struct error){""});
    census->on = document_integer(&reply, "cursor.firstBatch.0.on", 0);
    census->off = document_integer(&reply, "cursor.firstBatch.0.all", 0) - census->on;
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(filter);
    return ok;
}

static json_t *describe_devices(struct exchange *exchange) {
    struct census own = {MUTEX_INIT};
    struct census *census = exchange->principal.is_admin ? &exchange->http->census : &own;
    if (atomic_load(&exchange->http->context.health->is_unreadable))
        return NULL;
    mutex_lock(&census->lock);
    int64_t start = clock_steady_ms();
    bool ok = start < census->due || count_devices(exchange, census);
    if (ok && start >= census->due)
        census->due = start + MIN_OF(CENSUS_IDLE_PARTS * (clock_steady_ms() - start), MINUTE_MS);
    json_t *json =
        ok ? json_pack("{sIsI}", "on", (json_int_t)census->on, "off", (json_int_t)census->off)
           : NULL;
    mutex_unlock(&census->lock);
    return json;
}

enum MHD_Result serve_brokers(struct exchange *exchange) {
    struct error error;
    json_t *brokers = json_array();
    if (brokers_describe(exchange->link, exchange->http->broker_watch.own_run, brokers, &error))
        return reply_json(exchange, 200, json_pack("{so}", "brokers", brokers), NULL);
    json_decref(brokers);
    return reply_unavailable(exchange, &error);
}

enum MHD_Result serve_broker_forget(struct exchange *exchange) {
    struct error error;
    if (broker_forget(exchange->link, exchange->ids[0], &error))
        return reply_done(exchange, NULL);
    return error_is_outage(&error)
               ? reply_unavailable(exchange, &error)
               : reply_error(exchange, error.code == ERROR_UNKNOWN_DEVICE ? 404 : 409,
                             error.message);
}

enum MHD_Result serve_overview(struct exchange *exchange) {
    bool is_admin = exchange->principal.is_admin;
    json_t *devices = describe_devices(exchange);
    return reply_json(
        exchange, 200,
        json_pack(
            "{so?sososo?so?so?so?}", "brokers", is_admin ? known_brokers(exchange->http) : NULL,
            "time", json_from_time(clock_wall_ms()), "database", database_state(exchange->http),
            "devices", devices, "counters",
            is_admin ? counters_describe(fresh_counters(exchange->http)) : NULL, "journal_max",
            is_admin ? json_integer(exchange->http->context.catalog->options.journal_max) : NULL,
            "unmatched",
            is_admin ? unmatched_topics_describe(exchange->http->context.unmatched_topics) : NULL),
        NULL);
}
