/* Reading one record of the registry. */
#include "engine/serve/http/routes.h"
#include "engine/store/rings/rings.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"

static json_t *prototype_of(struct catalog *catalog, json_t *device) {
    json_t *own = json_object_get(device, "datatype");
    const char *name = json_string_value(json_object_get(device, "type"));
    if (json_is_object(own) || !name)
        return json_incref(own);
    struct types *types = catalog_keep(catalog);
    const struct device_type *type = types_named(types, name);
    json_t *copy = type ? json_deep_copy(settings_get(type->settings, "datatype")) : NULL;
    types_release(types);
    return copy ? copy : json_null();
}

/* From the newest page, because the registry's copy of the position lags. */
static bool describe_ring(struct mongo_link *link, const bson_t *record, json_t **ring,
                          struct error *error) {
    struct ring_location location;
    struct newest_page newest_page = {0};
    *ring = json_null();
    if (!ring_location_read(&location, record))
        return true;
    enum ring_reading reading = ring_load_newest(
        &(struct page_reader){link, document_text(record, "_id"), &location, PAGE_READ_SMALL},
        &newest_page, error);
    struct ring_shape shape = location.shape;
    int64_t end = ring_end_after_expiry(&newest_page, shape, location.end_seen);
    newest_page_free(&newest_page);
    if (reading == RING_READ)
        *ring = json_pack("{sIsIsIsIsIsI}", "m", (json_int_t)shape.m, "n", (json_int_t)shape.n,
                          "pj", (json_int_t)ring_page_of(shape, end), "di",
                          (json_int_t)ring_index_of(shape, end), "oldest",
                          (json_int_t)ring_oldest(shape, end), "end", (json_int_t)end);
    return reading != RING_UNREACHABLE;
}

enum MHD_Result reply_record(struct exchange *exchange, unsigned status, const char *id,
                             json_t *more) {
    struct record_search search = principal_search(&exchange->principal, exchange->kind, id);
    bool is_device = exchange->kind == RECORD_DEVICE;
    struct error error;
    bson_t *record;
    json_t *ring = NULL;
    bool ok = mongo_find_one(exchange->link, RECORD_COLLECTIONS[exchange->kind],
                             record_filter(&search), NULL, &record, &error) &&
              (!record || !is_device || describe_ring(exchange->link, record, &ring, &error));
    json_t *json = ok && record ? record_describe(exchange->kind, record) : NULL;
    bson_t own;
    if (json && is_device)
        (void)json_object_set_new(
            json, "datatype",
            document_child(record, "datatype", &own) ? json_from_document(&own) : json_null());
    if (json && is_device)
        freshen_device(exchange->http, json);
    if (json && more)
        (void)json_object_update(json, more);
    bool found = record != NULL;
    bson_destroy(record);
    if (!ok || (json && !restrict_boards(exchange, json, &error))) {
        json_decref(json);
        return reply_unavailable(exchange, &error);
    }
    if (!found) {
        error_set(&error, "no %s that you may see has this id", RECORD_NAMES[exchange->kind]);
        return reply_error(exchange, 404, error.message);
    }
    if (is_device &&
        (json_object_set_new(json, "ring", ring) != 0 ||
         json_object_set_new(json, "prototype",
                             prototype_of(exchange->http->context.catalog, json)) != 0)) {
        json_decref(json);
        return MHD_NO;
    }
    return reply_json(exchange, status, json, NULL);
}

enum MHD_Result serve_show(struct exchange *exchange) {
    return reply_record(exchange, 200, exchange->ids[0], NULL);
}
