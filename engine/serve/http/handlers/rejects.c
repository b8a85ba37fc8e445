/* The latest rejected messages. */
#include "engine/serve/http/routes.h"
#include "engine/store/rejects/describe.h"
#include "schema/values/document.h"
#include "schema/values/settings.h"

enum { LISTED_DEFAULT = 20, LISTED_MAX = 200, PAYLOAD_SHOWN = 4096 };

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

enum MHD_Result serve_rejects(struct exchange *exchange) {
    const char *device = exchange_parameter(exchange, "device");
    int64_t limit = LISTED_DEFAULT;
    struct error error;
    if (!settings_integer(exchange->parameters, "limit", 1, LISTED_MAX, &limit, &error))
        return reply_error(exchange, 400, error.message);
    bool is_admin = exchange->principal.is_admin;
    json_t *list = json_array();
    bson_t *filter = BCON_NEW("replayed", "{", "$ne", BCON_BOOL(true), "}");
    if (is_admin && device)
        BCON_APPEND(filter, "device", BCON_UTF8(device));
    bool ok = (is_admin || limit_to_own(exchange, device, filter, &error)) &&
              mongo_find(exchange->link, COLLECTION_REJECTS, bson_copy(filter),
                         BCON_NEW("sort", "{", "$natural", BCON_INT32(-1), "}", "limit",
                                  BCON_INT64(limit), "batchSize", BCON_INT32(5)),
                         gather, list, &error);
    bson_destroy(filter);
    json_t *json = json_pack("{so}", "rejects", list);
    if (ok)
        return reply_json(exchange, 200, json, NULL);
    json_decref(json);
    return reply_unavailable(exchange, &error);
}
