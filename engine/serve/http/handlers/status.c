/* How things stand: for monitors, and for the console's first page. */
#include "base/clock.h"
#include "base/text.h"
#include "engine/serve/http/routes.h"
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

enum MHD_Result serve_metrics(struct exchange *exchange) {
    const struct counters *counters = fresh_counters(exchange->http);
    struct buffer text = {0};
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        if (!append_metric(&text, counter, counter_get(counters, counter))) {
            buffer_free(&text);
            return MHD_NO;
        }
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

enum MHD_Result serve_overview(struct exchange *exchange) {
    bool is_admin = exchange->principal.is_admin;
    json_t *devices = describe_devices(exchange);
    return reply_json(
        exchange, 200,
        json_pack(
            "{sososo?so?so?so?}", "time", json_from_time(clock_wall_ms()), "database",
            database_state(exchange->http), "devices", devices, "counters",
            is_admin ? counters_describe(fresh_counters(exchange->http)) : NULL, "journal_max",
            is_admin ? json_integer(exchange->http->context.catalog->options.journal_max) : NULL,
            "unmatched",
            is_admin ? unmatched_topics_describe(exchange->http->context.unmatched_topics) : NULL),
        NULL);
}
