#include "engine/admin/alerts/labels.h"

#include <string.h>

#include "base/text.h"
#include "engine/store/registry/records.h"
#include "schema/pages/collections.h"
#include "schema/types/prototype.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

enum { AT_ONCE = 1000 };

/* A new object of the units in a device's own prototype. NULL if it has none. */
static json_t *own_units(const bson_t *record) {
    json_t *datatype = json_at_path(record, "datatype");
    struct prototype *own = NULL;
    json_t *units = json_is_object(datatype) && prototype_parse(datatype, &own, &(struct error){""})
                        ? json_object()
                        : NULL;
    for (const struct field *field = NULL; units && (field = prototype_next(own, field));)
        (void)json_object_set_new(units, field->name, json_string(field->unit));
    prototype_free(own);
    json_decref(datatype);
    return units;
}

static bool keep_record(void *records, const bson_t *record, struct error *error) {
    json_t *kept = json_pack("{ss*ss*ss*so*}", "name", document_text(record, "name"), "place",
                             document_text(record, "place"), "type", document_text(record, "type"),
                             "units", own_units(record));
    return json_object_set_new(records, document_text(record, "_id"), kept) == 0 ||
           FAIL_MEMORY(error);
}

static const char *text_in(json_t *record, const char *key) {
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : "";
}

/* A device's own prototype stands in for its type's. */
static const char *unit_of(json_t *record, const struct types *types, const char *name) {
    json_t *units = json_object_get(record, "units");
    const struct device_type *type = types_named(types, text_in(record, "type"));
    const struct field *field = type ? prototype_find(type->prototype, name, strlen(name)) : NULL;
    return units || !field ? text_in(units, name) : field->unit;
}

static void label(struct alerts *alerts, struct notification *notification, json_t *record,
                  const struct types *types) {
    const struct rule *rule = rule_index_rule(alerts->table.rules, notification->change.alert);
    const char *field =
        notification->change.field || !rule ? notification->change.field : rule->field;
    struct device_labels labels = {0};
    text_format(labels.name, sizeof labels.name, "%s", text_in(record, "name"));
    text_format(labels.place, sizeof labels.place, "%s", text_in(record, "place"));
    if (field)
        text_format(labels.unit, sizeof labels.unit, "%s", unit_of(record, types, field));
    notifications_label(&alerts->notifications, notification, &labels);
}

bool labels_look_up(struct alerts *alerts, struct catalog *catalog, struct mongo_link *link,
                    struct error *error) {
    json_t *records = json_object();
    struct notification *notification;
    bool ok = records || FAIL_MEMORY(error);
    mutex_lock(&alerts->lock);
    uint64_t last = alerts->labelled;
    for (; ok && json_object_size(records) < AT_ONCE &&
           (notification = notifications_next(&alerts->notifications, CHANNEL_WEBHOOK, &last));
         last++)
        ok = json_object_set_new(records, notification->change.device, json_null()) == 0 ||
             FAIL_MEMORY(error);
    mutex_unlock(&alerts->lock);
    if (ok && json_object_size(records) > 0) {
        bson_t *filter = bson_new();
        append_one_of(filter, "_id", records);
        ok =
            mongo_find(link, COLLECTION_DEVICES, filter,
                       BCON_NEW("batchSize", BCON_INT32(AT_ONCE + 1)), keep_record, records, error);
    }
    struct types *types = catalog_keep(catalog);
    mutex_lock(&alerts->lock);
    for (uint64_t at = alerts->labelled;
         ok && (notification = notifications_next(&alerts->notifications, CHANNEL_WEBHOOK, &at)) &&
         notification->number <= last;
         at++)
        label(alerts, notification, json_object_get(records, notification->change.device), types);
    alerts->labelled = ok ? last : alerts->labelled;
    mutex_unlock(&alerts->lock);
    types_release(types);
    json_decref(records);
    return ok;
}
