/* Every route, with who may use it. docs/openapi.json says the same, and a test holds it to that.
 */
#pragma once

#include "engine/serve/http/exchange.h"

#define API_ROOT "/api/v1/"

/* The same for one that does not exist and one that is another's. */
#define NO_SUCH_DEVICE "no device that you may see has this id"

/* By these, Grafana and other clients know what they speak to. */
#define VERSION_HEADER "X-Influxdb-Version", "1.8-ringstore", "X-Influxdb-Build", "OSS"

typedef enum MHD_Result route_handler(struct exchange *exchange);

enum audience { FOR_ANYONE, FOR_USERS, FOR_ADMINS };

enum route_needs {
    NEEDS_BODY = 1,
    NEEDS_LINK = 2,     /* exchange->link is set, though MongoDB may be down */
    NEEDS_DATABASE = 4, /* the same, and it is not known to be down */
    NEEDS_DEVICE = 8,   /* the first id is a device that the user may see */
    NEEDS_TIME = 16,    /* it may hold its link for long */
    SPEAKS_INFLUX = 32,
    WRITES_POINTS =
        64, /* so its body may be large or gzipped, and a token for writing may use it */
};

struct route_entry {
    const char *method;
    const char *pattern; /* '*' stands for an id */
    route_handler *handle;
    enum audience audience;
    unsigned needs;
    const char *const *parameters; /* NULL for none */
    enum record_kind kind;
};

/* Sets the route and the ids. If there is no route, `allowed` has the methods that the path takes.
 */
void routes_find(struct exchange *exchange, const char *method, char allowed[64]);

/* In place. False for what is not UTF-8, or holds a NUL. */
MUST_USE bool url_decode(char *text);

/* Takes out of a board, or a list of them, what a viewer may not know. Other records stay whole. */
MUST_USE bool restrict_boards(struct exchange *exchange, json_t *boards, struct error *error);

/* The record of the route's kind that has this id, if the user may see it. */
enum MHD_Result reply_record(struct exchange *exchange, unsigned status, const char *id,
                             json_t *more);

/* Brings a device's description up to what memory knows. Returns the time of its last point. */
int64_t freshen_device(const struct http *http, json_t *device);

route_handler serve_reject_groups, serve_bounds, serve_alert_trial, serve_asset, serve_openapi,
    serve_health, serve_metrics, serve_overview, serve_rejects, serve_login, serve_logout, serve_me,
    serve_password, serve_token_add, serve_token_remove, serve_list, serve_show, serve_add,
    serve_edit, serve_remove, serve_resize, serve_delete, serve_recalculate, serve_rename,
    serve_merge, serve_usage, serve_apply, serve_audit, serve_brokers, serve_broker_forget,
    serve_feed, serve_feed_remove, serve_points, serve_file, serve_events, serve_ping,
    serve_influxql, serve_firing, serve_alert_history, serve_write, serve_post_points;
