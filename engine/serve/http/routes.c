#include "engine/serve/http/routes.h"

#include "base/text.h"

#define TAKES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define CHANGING (NEEDS_BODY | NEEDS_DATABASE)
#define READING (NEEDS_LINK | NEEDS_DEVICE)

// clang-format off
#define RECORD_ROUTES(name, kind, readers, ...)                                                       \
    {"GET", API_ROOT name, serve_list, readers, NEEDS_DATABASE, TAKES(__VA_ARGS__), kind},         \
    {"POST", API_ROOT name, serve_add, FOR_ADMINS, CHANGING, NULL, kind},                          \
    {"GET", API_ROOT name "/*", serve_show, readers, NEEDS_DATABASE, NULL, kind},                  \
    {"PATCH", API_ROOT name "/*", serve_edit, FOR_ADMINS, CHANGING, NULL, kind},                   \
    {"DELETE", API_ROOT name "/*", serve_remove, FOR_ADMINS, NEEDS_DATABASE,                       \
     TAKES("version", "confirm", "dry_run"), kind}

#define QUESTION                                                                                   \
    "last", "s", "e", "page", "index", "after", "ring", "from", "to", "every", "zone", "latest",   \
    "box", "near", "stats", "hold", "changed", "max_speed", "during", "trips", "stop", "silence",  \
    "min_distance", "min_duration", "paths", "visits", "newest_first", "fields", "limit",        \
    "cursor", "format"

static const struct route_entry ROUTES[] = {
    {"GET", "/healthz", serve_health},
    {"GET", "/metrics", serve_metrics},
    {"GET", "/ping", serve_ping},
    {"GET", "/query", serve_influxql, FOR_USERS, NEEDS_DATABASE | NEEDS_TIME | SPEAKS_INFLUX},
    {"POST", "/query", serve_influxql, FOR_USERS, NEEDS_DATABASE | NEEDS_TIME | SPEAKS_INFLUX},
    {"POST", "/write", serve_write, FOR_ADMINS, WRITES_POINTS | SPEAKS_INFLUX},
    {"POST", API_ROOT "login", serve_login, FOR_ANYONE, NEEDS_BODY},
    {"POST", API_ROOT "logout", serve_logout, FOR_USERS},
    {"GET", API_ROOT "me", serve_me, FOR_USERS},
    {"POST", API_ROOT "password", serve_password, FOR_USERS, NEEDS_BODY},
    {"GET", API_ROOT "openapi.json", serve_openapi, FOR_USERS},
    {"GET", API_ROOT "overview", serve_overview, FOR_USERS, NEEDS_LINK},
    {"GET", API_ROOT "rejects", serve_rejects, FOR_USERS, NEEDS_DATABASE,
     TAKES("device", "limit", "search")},
    {"GET", API_ROOT "reject-groups", serve_reject_groups, FOR_USERS, NEEDS_DATABASE | NEEDS_TIME,
     TAKES("device", "limit", "search")},
    {"GET", API_ROOT "bounds", serve_bounds, FOR_USERS, NEEDS_DATABASE, TAKES("search")},
    {"GET", API_ROOT "live", serve_events, FOR_USERS, NEEDS_LINK},
    {"POST", API_ROOT "apply", serve_apply, FOR_ADMINS, CHANGING, TAKES("confirm", "dry_run")},
    {"GET", API_ROOT "audit", serve_audit, FOR_ADMINS, NEEDS_DATABASE, TAKES("id", "limit")},
    {"GET", API_ROOT "brokers", serve_brokers, FOR_ADMINS, NEEDS_DATABASE},
    {"DELETE", API_ROOT "brokers/*", serve_broker_forget, FOR_ADMINS, NEEDS_DATABASE},
    {"GET", API_ROOT "feed", serve_feed, FOR_ADMINS, NEEDS_DATABASE, TAKES("name", "cursor")},
    {"DELETE", API_ROOT "feed", serve_feed_remove, FOR_ADMINS, NEEDS_DATABASE, TAKES("name")},
    RECORD_ROUTES("users", RECORD_USER, FOR_USERS, "search", "limit", "cursor"),
    RECORD_ROUTES("gateways", RECORD_GATEWAY, FOR_USERS, "search", "limit", "cursor"),
    RECORD_ROUTES("devices", RECORD_DEVICE, FOR_USERS, "search", "limit", "cursor", "gateway",
                  "status", "box", "near", "silent", "heard", "sort", "type", "tags"),
    RECORD_ROUTES("alerts", RECORD_ALERT, FOR_ADMINS, "search", "limit", "cursor"),
    RECORD_ROUTES("boards", RECORD_BOARD, FOR_USERS, "search", "limit", "cursor"),
    {"POST", API_ROOT "alert-trial", serve_alert_trial, FOR_ADMINS, CHANGING | NEEDS_TIME,
     TAKES("device", "from")},
    {"GET", API_ROOT "firing", serve_firing, FOR_USERS, NEEDS_LINK,
     TAKES("device", "alert", "limit")},
    {"GET", API_ROOT "alert-history", serve_alert_history, FOR_USERS, NEEDS_LINK,
     TAKES("device", "alert", "limit")},
    {"POST", API_ROOT "users/*/tokens", serve_token_add, FOR_USERS, CHANGING},
    {"DELETE", API_ROOT "users/*/tokens/*", serve_token_remove, FOR_USERS, NEEDS_DATABASE},
    {"POST", API_ROOT "devices/*/resize", serve_resize, FOR_ADMINS, CHANGING,
     TAKES("confirm", "dry_run"), RECORD_DEVICE},
    {"POST", API_ROOT "devices/*/delete", serve_delete, FOR_ADMINS, CHANGING,
     TAKES("confirm", "dry_run"), RECORD_DEVICE},
    {"POST", API_ROOT "devices/*/recalculate", serve_recalculate, FOR_ADMINS, CHANGING, TAKES("confirm", "dry_run"), RECORD_DEVICE},
    {"POST", API_ROOT "devices/*/rename", serve_rename, FOR_ADMINS, CHANGING, TAKES("dry_run"), RECORD_DEVICE},
    {"POST", API_ROOT "devices/*/merge", serve_merge, FOR_ADMINS, CHANGING,
     TAKES("confirm", "dry_run"), RECORD_DEVICE},
    {"GET", API_ROOT "devices/*/usage", serve_usage, FOR_USERS, NEEDS_DATABASE | NEEDS_DEVICE, NULL,
     RECORD_DEVICE},
    {"GET", API_ROOT "devices/*/points", serve_points, FOR_USERS, READING, TAKES(QUESTION)},
    {"POST", API_ROOT "devices/*/points", serve_post_points, FOR_ADMINS, WRITES_POINTS, TAKES("type")},
    {"GET", API_ROOT "points", serve_points, FOR_USERS, NEEDS_LINK | NEEDS_TIME,
     TAKES(QUESTION, "devices", "gateway", "type", "search", "tags", "group_by", "combine",
           "top", "bottom")},
    {"GET", API_ROOT "devices/*/media/*", serve_file, FOR_USERS, READING, TAKES("save_as")},
    {"GET", API_ROOT "devices/*/live", serve_events, FOR_USERS, READING},
};
// clang-format on

static const struct route_entry CONSOLE = {"GET", "", serve_asset};

bool url_decode(char *text) {
    size_t length = MHD_http_unescape(text);
    return bson_utf8_validate(text, length, false);
}

static bool matches(const char *pattern, struct exchange *exchange) {
    const char *path = exchange->path;
    exchange->ids[0][0] = exchange->ids[1][0] = '\0';
    for (size_t count = 0; *pattern; pattern++) {
        if (*pattern != '*') {
            if (*path++ != *pattern)
                return false;
            continue;
        }
        /* No id has a +, so one may go before "." or "..", which a browser would drop. */
        path += *path == '+';
        char id[3 * DEVICE_ID_MAX + 1];
        size_t length = strcspn(path, "/");
        if (length == 0 || text_format(id, sizeof id, "%.*s", (int)length, path) != length ||
            !url_decode(id) || strlen(id) > DEVICE_ID_MAX)
            return false;
        memcpy(exchange->ids[count++], id, strlen(id) + 1);
        path += length;
    }
    return *path == '\0';
}

void routes_find(struct exchange *exchange, const char *method, char allowed[64]) {
    size_t length = 0;
    allowed[0] = '\0';
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (const struct route_entry *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        if (!matches(route->pattern, exchange))
            continue;
        if (strcmp(route->method, method) == 0) {
            exchange->route = route;
            exchange->kind = route->kind;
            exchange->speaks_influx = route->needs & SPEAKS_INFLUX;
            return;
        }
        length +=
            text_format(allowed + length, 64 - length, "%s%s", length ? ", " : "", route->method);
    }
    if (strcmp(method, "GET") == 0 && !text_after(exchange->path, "/api/"))
        exchange->route = &CONSOLE;
}
