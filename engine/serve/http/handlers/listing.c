/* Lists of users, gateways, devices and alerts. */
#include "base/clock.h"
#include "base/units.h"
#include "engine/query/requests/parameters.h"
#include "engine/query/requests/request.h"
#include "engine/serve/http/routes.h"
#include "schema/pages/collections.h"
#include "schema/time/timestamp.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"
#include "schema/values/tags.h"

#include <inttypes.h>
#include <string.h>

enum { LISTED_DEFAULT = 100, LISTED_MAX = 2000, SKIPPED_MAX = 1000000, BOUNDS_PATIENCE_MS = 8000 };

static const char *const ORDERS[] = {"id", "newest", "oldest", NULL};

/* In a large fleet the registry's copy lags by minutes, and memory knows better. */
int64_t freshen_device(const struct http *http, json_t *device) {
    const char *id = json_string_value(json_object_get(device, "id"));
    json_t *datafifo = json_object_get(device, "datafifo");
    const char *text = json_string_value(json_object_get(datafifo, "time"));
    int64_t known_ms;
    if (!text || !timestamp_parse(text, NULL, 0, &known_ms))
        known_ms = INT64_MIN;
    struct block_news news =
        id ? blocks_find_news(http->context.sources->blocks, id) : (struct block_news){0};
    if (news.latest_ms == 0 || news.latest_ms <= known_ms)
        return known_ms;
    /* Without memory, the older ones stay. */
    (void)json_object_set_new(datafifo, "time", json_from_time(news.latest_ms));
    (void)json_object_set_new(
        device, "status",
        json_string(presence_is_on(http->context.presence, id, news.interval_ms) ? "on" : "off"));
    return news.latest_ms;
}

static bool read_area(const struct exchange *exchange, struct record_search *search,
                      struct error *error) {
    struct request request = {.root = json_object()};
    bool ok = true;
    for (const char *const *key = (const char *const[]){"box", "near", NULL}; ok && *key; key++) {
        const char *text = exchange_parameter(exchange, *key);
        ok = !text || json_object_set_new(request.root, *key, request_value(*key, text)) == 0 ||
             FAIL(error, "near is LAT,LON,METRES");
    }
    ok = ok && request_read_area(&request, error);
    search->has_area = request.has_area;
    search->box = request.box;
    search->centre = request.centre;
    search->radius = request.radius;
    request_free(&request);
    return ok;
}

static bool read_since(const struct exchange *exchange, const char *key, int64_t *since,
                       struct error *error) {
    const char *text = exchange_parameter(exchange, key);
    int64_t ms;
    if (text && !parse_duration(text, &ms))
        return FAIL(error, "%s is a duration such as 1h or 7d", key);
    *since = text ? MAX_OF(1, clock_wall_ms() - ms) : 0;
    return true;
}

static bool read_tags(const struct exchange *exchange, struct record_search *search,
                      struct error *error) {
    const char *text = exchange_parameter(exchange, "tags");
    json_t *given = text ? request_value("tags", text) : NULL;
    bool ok = !text || ((given || FAIL(error, "tags are NAME=VALUE, with commas between them")) &&
                        tag_filter_read(given, &search->tags, error));
    json_decref(given);
    return ok;
}

static bool read_search(const struct exchange *exchange, struct record_search *search,
                        struct error *error) {
    search->text = exchange_parameter(exchange, "search");
    search->looks_widely = true;
    search->gateway = exchange_parameter(exchange, "gateway");
    search->type = exchange_parameter(exchange, "type");
    search->status = exchange_parameter(exchange, "status");
    if (search->status && strcmp(search->status, "on") != 0 && strcmp(search->status, "off") != 0)
        return FAIL(error, "status is on or off");
    return search_check(search->text, error) &&
           read_since(exchange, "silent", &search->silent_since, error) &&
           read_since(exchange, "heard", &search->heard_since, error) &&
           read_area(exchange, search, error);
}

/* By id, a cursor is the last one; otherwise it is a count. */
static bool read_page(const struct exchange *exchange, struct record_search *search,
                      struct record_page *page, struct error *error) {
    int order = BY_ID;
    if (!settings_choice(exchange->parameters, "sort", ORDERS, &order, error))
        return false;
    *page = (struct record_page){LISTED_DEFAULT, (enum record_order)order};
    search->after = order == BY_ID ? exchange_parameter(exchange, "cursor") : NULL;
    return settings_integer(exchange->parameters, "limit", 1, LISTED_MAX, &page->limit, error) &&
           (order == BY_ID ||
            settings_integer(exchange->parameters, "cursor", 0, SKIPPED_MAX, &page->skip, error));
}

static bool note_gateway(void *ids, const bson_t *record, struct error *error) {
    const char *id = document_text(record, "_id");
    return !id || json_object_set_new(ids, id, json_true()) == 0 || FAIL_MEMORY(error);
}

/* A device's owner is that of its gateway. Free `gateways_found` afterwards. */
static bool find_by_owner(struct exchange *exchange, struct record_search *search,
                          struct error *error) {
    if (!search->text || search->kind != RECORD_DEVICE)
        return true;
    bson_t *filter = bson_new();
    append_holding_text(filter, (const char *const[]){"owner", NULL}, search->text, NULL);
    search->gateways_found = json_object();
    return mongo_find(
        exchange->link, COLLECTION_GATEWAYS, filter,
        BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "limit", BCON_INT32(10000)),
        note_gateway, search->gateways_found, error);
}

/* Leaves out those that were chosen only because the registry lags. */
static void freshen_all(const struct http *http, const struct record_search *search, json_t *list) {
    for (size_t i = json_array_size(list); i-- > 0;) {
        json_t *device = json_array_get(list, i);
        int64_t latest_ms = freshen_device(http, device);
        const char *status = json_string_value(json_object_get(device, "status"));
        if ((search->silent_since && latest_ms >= search->silent_since) ||
            (search->status && status && strcmp(status, search->status) != 0))
            (void)json_array_remove(list, i);
    }
}

enum MHD_Result serve_list(struct exchange *exchange) {
    struct record_search search = principal_search(&exchange->principal, exchange->kind, NULL);
    struct record_page page;
    struct error error;
    if (!read_search(exchange, &search, &error) || !read_page(exchange, &search, &page, &error) ||
        !read_tags(exchange, &search, &error)) {
        json_decref(search.tags);
        return reply_error(exchange, 400, error.message);
    }
    json_t *list = json_array();
    bool ok =
        find_by_owner(exchange, &search, &error) &&
        records_find(exchange->link, &search,
                     (struct record_page){page.limit + 1, page.order, page.skip}, list, &error) &&
        restrict_boards(exchange, list, &error);
    json_decref(search.gateways_found);
    json_decref(search.tags);
    if (!ok) {
        json_decref(list);
        return reply_unavailable(exchange, &error);
    }
    json_t *next = NULL;
    if (json_array_remove(list, (size_t)page.limit) == 0)
        next =
            page.order == BY_ID
                ? json_incref(json_object_get(json_array_get(list, (size_t)page.limit - 1), "id"))
                : json_sprintf("%" PRId64, page.skip + page.limit);
    if (exchange->kind == RECORD_DEVICE)
        freshen_all(exchange->http, &search, list);
    return reply_json(exchange, 200,
                      json_pack("{soso?}", RECORD_COLLECTIONS[exchange->kind], list, "next", next),
                      NULL);
}

#define EXTREME(name, which, axis)                                                                 \
    name, "{", which, "{", "$ifNull", "[", "$position." axis, "$location." axis, "]", "}", "}"

enum MHD_Result serve_bounds(struct exchange *exchange) {
    struct record_search search = principal_search(&exchange->principal, RECORD_DEVICE, NULL);
    struct error error;
    if (!read_search(exchange, &search, &error))
        return reply_error(exchange, 400, error.message);
    bool ok = find_by_owner(exchange, &search, &error);
    bson_t *filter = record_filter(&search);
    bson_t *command =
        BCON_NEW("aggregate", COLLECTION_DEVICES, "cursor", "{", "}", "maxTimeMS",
                 BCON_INT32(BOUNDS_PATIENCE_MS), "pipeline", "[", "{", "$match",
                 BCON_DOCUMENT(filter), "}", "{", "$group", "{", "_id", BCON_NULL,
                 EXTREME("west", "$min", "lon"), EXTREME("south", "$min", "lat"),
                 EXTREME("east", "$max", "lon"), EXTREME("north", "$max", "lat"), "}", "}", "]");
    bson_t reply = BSON_INITIALIZER;
    ok = ok && mongo_command(exchange->link, NULL, command, &reply, &error);
    json_t *found = json_at_path(&reply, "cursor.firstBatch.0");
    json_t *box =
        json_is_number(json_object_get(found, "west"))
            ? json_pack("[OOOO]", json_object_get(found, "west"), json_object_get(found, "south"),
                        json_object_get(found, "east"), json_object_get(found, "north"))
            : NULL;
    json_decref(found);
    json_decref(search.gateways_found);
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(filter);
    return ok ? reply_json(exchange, 200, json_pack("{so?}", "box", box), NULL)
              : reply_unavailable(exchange, &error);
}
