/* The latest rejected messages. */
#include "bridge/http/routes.h"
#include "bridge/rejects/describe.h"
#include "schema/document.h"
#include "schema/settings.h"

enum { LISTED_DEFAULT = 20, LISTED_MAX = 200, PAYLOAD_SHOWN = 4096, VIEWED_DEVICES_MAX = 20000 };

struct gathering {
    struct types *types;
    bool is_admin;
    json_t *list;
};

/* Where the payload names the devices, it may hold the readings of other people's. */
static bool may_be_shared(const struct types *types, const char *topic) {
    bool shared = false;
    for (const struct route *route = NULL; topic && (route = types_route(types, topic, route));)
        shared = shared || route->type->id_needs_payload;
    return shared;
}

static bool gather(void *context, const bson_t *reject, struct error *error) {
    struct gathering *gathering = context;
    return (!gathering->is_admin &&
            may_be_shared(gathering->types, document_text(reject, "topic"))) ||
           json_array_append_new(gathering->list, reject_describe(reject, PAYLOAD_SHOWN)) == 0 ||
           FAIL_MEMORY(error);
}

static bool note_id(void *ids, const bson_t *device, struct error *error) {
    return json_array_append_new(ids, json_string(document_text(device, "_id"))) == 0 ||
           FAIL_MEMORY(error);
}

static bool limit_to_own(struct exchange *exchange, const char *device, bson_t *filter,
                         struct error *error) {
    struct record_search search = principal_search(&exchange->principal, RECORD_DEVICE, device);
    json_t *ids = json_array();
    bool ok = mongo_find(exchange->link, COLLECTION_DEVICES, record_filter(&search),
                         BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "limit",
                                  BCON_INT64(VIEWED_DEVICES_MAX)),
                         note_id, ids, error);
    append_one_of(filter, "device", ids);
    json_decref(ids);
    return ok;
}

enum MHD_Result serve_rejects(struct exchange *exchange) {
    const char *device = exchange_parameter(exchange, "device");
    int64_t limit = LISTED_DEFAULT;
    struct error error;
    if (!settings_integer(exchange->parameters, "limit", 1, LISTED_MAX, &limit, &error))
        return reply_error(exchange, 400, error.message);
    struct gathering gathering = {catalog_keep(&exchange->http->services->catalog),
                                  exchange->principal.is_admin, json_array()};
    bson_t *filter = BCON_NEW("replayed", "{", "$ne", BCON_BOOL(true), "}");
    if (gathering.is_admin && device)
        BCON_APPEND(filter, "device", BCON_UTF8(device));
    bool ok = (gathering.is_admin || limit_to_own(exchange, device, filter, &error)) &&
              mongo_find(exchange->link, COLLECTION_REJECTS, bson_copy(filter),
                         BCON_NEW("sort", "{", "$natural", BCON_INT32(-1), "}", "limit",
                                  BCON_INT64(limit), "batchSize", BCON_INT32(5)),
                         gather, &gathering, &error);
    bson_destroy(filter);
    types_release(gathering.types);
    json_t *json = json_pack("{so}", "rejects", gathering.list);
    if (ok)
        return reply_json(exchange, 200, json, NULL);
    json_decref(json);
    return reply_unavailable(exchange, &error);
}
