/* The latest rejected messages, one by one or by device and cause. */
#include "engine/serve/http/routes.h"
#include "engine/store/rejects/describe.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"

enum { LISTED_DEFAULT = 20, LISTED_MAX = 200, PAYLOAD_SHOWN = 4096, GROUPING_PATIENCE_MS = 8000 };

static bool gather(void *list, const bson_t *reject, struct error *error) {
    return json_array_append_new(list, reject_describe(reject, PAYLOAD_SHOWN)) == 0 ||
           FAIL_MEMORY(error);
}

static bool note_gateway(void *ids, const bson_t *record, struct error *error) {
    const char *id = document_text(record, "_id");
    return !id || json_object_set_new(ids, id, json_true()) == 0 || FAIL_MEMORY(error);
}

/* Another owner's gateway may have sent the same device id. */
static bool leave_out_foreign(struct exchange *exchange, bson_t *filter, struct error *error) {
    json_t *ids = json_object();
    bool ok = mongo_find(
        exchange->link, COLLECTION_GATEWAYS,
        BCON_NEW("owner", "{", "$gt", "", "$ne", BCON_UTF8(exchange->principal.user), "}"),
        BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}"), note_gateway, ids, error);
    bson_t foreign = BSON_INITIALIZER;
    append_one_of(&foreign, "gateway", ids);
    BCON_APPEND(filter, "$nor", "[", BCON_DOCUMENT(&foreign), "]");
    bson_destroy(&foreign);
    json_decref(ids);
    return ok;
}

static bool limit_to_own(struct exchange *exchange, const char *device, bson_t *filter,
                         struct error *error) {
    json_t *ids = principal_devices(&exchange->principal, exchange->link, device, error);
    append_one_of(filter, "device", ids);
    BCON_APPEND(filter, "shared", BCON_BOOL(false));
    json_decref(ids);
    return ids && leave_out_foreign(exchange, filter, error);
}

static bool choose(struct exchange *exchange, bson_t *filter, struct error *error) {
    const char *device = exchange_parameter(exchange, "device");
    const char *text = exchange_parameter(exchange, "search");
    BCON_APPEND(filter, "replayed", "{", "$ne", BCON_BOOL(true), "}");
    if (text)
        append_holding_text(filter, (const char *const[]){"device", "topic", "cause", NULL}, text,
                            NULL);
    if (exchange->principal.is_admin && device)
        BCON_APPEND(filter, "device", BCON_UTF8(device));
    return exchange->principal.is_admin || limit_to_own(exchange, device, filter, error);
}

typedef bool rejects_finder(struct mongo_link *link, const bson_t *filter, int64_t limit,
                            json_t *list, struct error *error);

static bool find_latest(struct mongo_link *link, const bson_t *filter, int64_t limit, json_t *list,
                        struct error *error) {
    return mongo_find(
        link, COLLECTION_REJECTS, bson_copy(filter),
        BCON_NEW(SORT_BY_TIME(-1), "limit", BCON_INT64(limit), "batchSize", BCON_INT32(5)), gather,
        list, error);
}

static bool add_group(struct mongo_link *link, const bson_t *group, json_t *list,
                      struct error *error) {
    const char *id = document_text(group, "latest");
    bson_t *reject = NULL;
    bool ok =
        !id ||
        (mongo_find_one(link, COLLECTION_REJECTS, BCON_NEW("_id", BCON_UTF8(id)), NULL, &reject,
                        error) &&
         (!reject ||
          json_array_append_new(
              list, json_pack("{sIsoso}", "count", (json_int_t)document_integer(group, "count", 0),
                              "since", json_from_time(document_integer(group, "since", 0)),
                              "latest", reject_describe(reject, PAYLOAD_SHOWN))) == 0 ||
          FAIL_MEMORY(error)));
    bson_destroy(reject);
    return ok;
}

/* Causes are alike if they name the same field, or agree up to the first thing that they quote. */
static bool find_groups(struct mongo_link *link, const bson_t *filter, int64_t limit, json_t *list,
                        struct error *error) {
    bson_t *kind =
        BCON_NEW("sender", "{", "$cond", "[", "{", "$gt", "[", "$device", "", "]", "}", "$device",
                 "$topic", "]", "}", "cause", "{", "$regexFind", "{", "input", "$cause", "regex",
                 BCON_UTF8("^(?:field|metric) \"[^\"]*\"|^[^0-9:\"]*"), "}", "}");
    bson_t *command = BCON_NEW(
        "aggregate", COLLECTION_REJECTS, "cursor", "{", "batchSize", BCON_INT64(limit + 1), "}",
        "maxTimeMS", BCON_INT32(GROUPING_PATIENCE_MS), "pipeline", "[", "{", "$match",
        BCON_DOCUMENT(filter), "}", "{", "$sort", "{", "time", BCON_INT32(1), "_id", BCON_INT32(1),
        "}", "}", "{", "$group", "{", "_id", BCON_DOCUMENT(kind), "count", "{", "$sum",
        BCON_INT32(1), "}", "since", "{", "$min", "$time", "}", "until", "{", "$max", "$time", "}",
        "latest", "{", "$last", "$_id", "}", "}", "}", "{", "$sort", "{", "until", BCON_INT32(-1),
        "latest", BCON_INT32(-1), "}", "}", "{", "$limit", BCON_INT64(limit), "}", "]");
    bson_t reply;
    bson_t groups;
    bson_t group;
    bson_iter_t iter;
    bool ok = mongo_command(link, NULL, command, &reply, error);
    for (bool has_some =
             document_child(&reply, "cursor.firstBatch", &groups) && bson_iter_init(&iter, &groups);
         ok && has_some && bson_iter_next(&iter);)
        ok = !document_at(&iter, &group) || add_group(link, &group, list, error);
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(kind);
    return ok;
}

static enum MHD_Result serve_found(struct exchange *exchange, rejects_finder *find,
                                   const char *key) {
    int64_t limit = LISTED_DEFAULT;
    struct error error;
    if (!settings_integer(exchange->parameters, "limit", 1, LISTED_MAX, &limit, &error) ||
        !search_check(exchange_parameter(exchange, "search"), &error))
        return reply_error(exchange, 400, error.message);
    json_t *list = json_array();
    bson_t filter = BSON_INITIALIZER;
    bool ok =
        choose(exchange, &filter, &error) && find(exchange->link, &filter, limit, list, &error);
    bson_destroy(&filter);
    json_t *json = json_pack("{so}", key, list);
    if (ok)
        return reply_json(exchange, 200, json, NULL);
    json_decref(json);
    return reply_unavailable(exchange, &error);
}

enum MHD_Result serve_rejects(struct exchange *exchange) {
    return serve_found(exchange, find_latest, "rejects");
}

enum MHD_Result serve_reject_groups(struct exchange *exchange) {
    return serve_found(exchange, find_groups, "groups");
}
