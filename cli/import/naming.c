#include "cli/import/naming.h"

#include "base/text.h"
#include "cli/import/time/time_keys.h"
#include "schema/decode/identity.h"
#include "schema/types/presets.h"
#include "schema/types/value.h"

#include <string.h>

#define ENTITY "entity_id"
#define MEASUREMENT "_measurement"

static const char *const VALUE_NAMES[] = {"_value", "value", "val", "wert", "reading", NULL};
static const char *const FIELD_NAMES[] = {
    "field", "variable", "metric", "parameter", "param", "measurement", "quantity", "name", "key",
    "tag",   "tagname",  "sensor", "channel",   "item",  "element",     "series",   "type", NULL};

static bool is_home_assistant(const struct device_type *type) {
    return type->preset == presets_find("homeassistant");
}

void naming_open(struct naming *naming, const struct device_type *type) {
    static const char *const USUAL[] = {"device", "device_id", "deviceid", "device id"};
    size_t count = 0;
    naming->type = type;
    naming->is_wide = naming->field_column && strcasecmp(naming->field_column, "none") == 0;
    if (naming->is_wide)
        naming->field_column = NULL;
    naming->field_keys[0] = naming->field_column;
    if (naming->device_column)
        naming->keys[count++] = naming->device_column;
    if (naming->device || naming->device_column)
        return;
    for (size_t i = 0; i < COUNT_OF(USUAL); i++)
        naming->keys[count++] = USUAL[i];
    if (type->id.count == 1 && type->id.parts[0].source == ID_PAYLOAD)
        naming->keys[count++] = type->id.parts[0].path.text;
    if (is_home_assistant(type))
        naming->keys[count] = ENTITY;
}

struct member naming_find(const struct naming *naming, json_t *values) {
    for (const char *const *key = naming->keys; *key; key++) {
        struct member member = member_at_path(values, *key);
        if (member.value)
            return member;
    }
    return member_among(values, naming->keys);
}

static struct column *column_of(const struct table *table, const char *key) {
    return key ? table_column(table, key) : NULL;
}

bool naming_find_columns(struct naming *naming, struct table *table, struct error *error) {
    naming->is_influx_table = table_column(table, "_field") && table_column(table, "_value");
    if (naming->is_influx_table && !naming->field_column && !naming->is_wide)
        naming->field_column = "_field";
    struct column *device = column_of(table, naming_find(naming, table->values).key);
    struct column *field = column_of(table, naming->field_column);
    if (device)
        device->is_verbatim = true;
    if (field)
        field->is_verbatim = true;
    table->device_column = device;
    table->field_column = field;
    if (!naming->field_column)
        return true;
    if (!naming->value_column)
        naming->value_column = member_among(table->values, VALUE_NAMES).key;
    return (field ||
            FAIL(error, "there is no \"%s\", which --field-column names", naming->field_column)) &&
           (column_of(table, naming->value_column) ||
            FAIL(error, "--value-column must name the column with the values"));
}

void naming_survey(struct naming *naming, const struct table *table) {
    if (!naming->is_influx_table)
        return;
    const char *measurement = table_cell(table, table_column(table, MEASUREMENT));
    naming->lacks_memory |= !clashes_note(&naming->clashes, table_cell(table, table->device_column),
                                          measurement, table_cell(table, table->field_column));
    if (!naming->measurement[0])
        text_format(naming->measurement, sizeof naming->measurement, "%s", measurement);
    naming->keeps_measurement =
        naming->keeps_measurement || strcmp(naming->measurement, measurement) != 0;
}

static bool lacks_device(const struct naming *naming, struct error *error) {
    if (naming->device_column)
        return !FAIL(error, "there is no \"%s\", which --device-column names",
                     naming->device_column);
    for (size_t i = 0; i < naming->type->id.count; i++)
        if (naming->type->id.parts[i].source != ID_PAYLOAD)
            return !FAIL(error, "nothing names the device; give --device or --device-column");
    return false;
}

bool naming_check_table(const struct naming *naming, const struct table *table,
                        struct warnings *warnings, struct error *error) {
    const struct column *value = column_of(table, member_among(table->values, VALUE_NAMES).key);
    for (const char *const *name = FIELD_NAMES;
         value && *name && !naming->field_column && !naming->is_wide && !table->is_export; name++) {
        const struct column *column = table_column(table, *name);
        if (column && column != table->device_column && column->kinds.words > 0) {
            warnings_add(warnings,
                         "all values go into the one field \"%.60s\"; if \"%.60s\" names them, "
                         "give --field-column \"%.60s\", or else --field-column none",
                         value->name, column->name, column->name);
            break;
        }
    }
    if (naming->lacks_memory)
        return FAIL_MEMORY(error);
    return table->device_column || naming->device || !lacks_device(naming, error);
}

/* Home Assistant's sensor.loft is what Statestream publishes on sensor/loft. */
static const char *as_published(const struct device_type *type, const char *entity,
                                char room[DEVICE_ID_MAX + 1]) {
    const struct topic_pattern *pattern = &type->topics[type->availability_count];
    const char *dot = strchr(entity, '.');
    size_t levels = 0;
    for (size_t i = 0; i < pattern->count; i++)
        levels += pattern->levels[i].role == LEVEL_DEVICE;
    if (!dot || levels < 2)
        return dot ? dot + 1 : entity;
    text_format(room, DEVICE_ID_MAX + 1, "%.*s/%s", (int)(dot - entity), entity, dot + 1);
    return room;
}

/* Its domain keeps it apart from other entities of that name, as in live messages. */
static bool name_entity(struct naming *naming, const char *entity, char room[DEVICE_ID_MAX + 1],
                        struct error *error) {
    struct id_origin *source = &naming->source;
    const char *id = as_published(naming->type, entity, room);
    if (!device_id_check(id, error))
        return false;
    if (id == room)
        return true;
    text_format(room, DEVICE_ID_MAX + 1, "%s", id);
    if (id == entity)
        return true;
    text_format(source->text, sizeof source->text, "homeassistant/%.*s", (int)(id - 1 - entity),
                entity);
    source->hash = source_hash_of_text(source->text);
    return source_qualify(source, naming->holders, room, error);
}

bool naming_read_device(struct naming *naming, struct member named, char room[DEVICE_ID_MAX + 1],
                        const char **device, struct warnings *warnings, struct error *error) {
    naming->source.text[0] = '\0';
    if (!(*device = naming->device ? naming->device : value_text(named.value, room)))
        return !lacks_device(naming, error);
    if (!device_id_check(*device, error))
        return false;
    if (naming->device || !json_is_string(named.value) || strcasecmp(named.key, ENTITY) != 0)
        return true;
    if (is_home_assistant(naming->type)) {
        *device = room;
        return name_entity(naming, json_string_value(named.value), room, error);
    }
    if (!naming->has_warned_of_entities && strchr(*device, '.'))
        warnings_add(warnings,
                     "the devices get ids such as %.100s; give --preset homeassistant for the ids "
                     "that its live messages have",
                     *device);
    naming->has_warned_of_entities = true;
    return true;
}

const char *naming_read_field(const struct naming *naming, json_t *values,
                              char digits[REAL_TEXT_SIZE], struct error *error) {
    const char *field = value_text(time_find_member(values, naming->field_column).value, digits);
    if (!field || !*field)
        error_set(error, "\"%.100s\" names no field", naming->field_column);
    return field && *field ? field : NULL;
}

bool naming_is_bookkeeping(const struct naming *naming, const char *key) {
    static const char *const NAMES[] = {"result", "table", "_start", "_stop", NULL};
    return naming->is_influx_table &&
           (text_find_word(NAMES, key) >= 0 ||
            (!naming->keeps_measurement && strcmp(key, MEASUREMENT) == 0));
}

json_t *naming_widen(const struct naming *naming, const struct reading *reading,
                     const char *field) {
    struct member name = time_find_member(reading->values, naming->field_column);
    struct member value = naming->value_column
                              ? time_find_member(reading->values, naming->value_column)
                              : member_among(reading->values, VALUE_NAMES);
    char room[CLASH_NAME_SIZE];
    const char *measurement =
        value_text(json_object_get(reading->values, MEASUREMENT), (char[REAL_TEXT_SIZE]){""});
    field = clashes_name(&naming->clashes, measurement ? measurement : "", field, room);
    json_t *wide = json_object();
    bool ok = json_object_set(wide, field, value.value ? value.value : json_null()) == 0;
    const char *key;
    json_t *other;
    json_object_foreach (reading->values, key, other)
        if (key != name.key && key != value.key && !reading_has_used(reading, key) &&
            !naming_is_bookkeeping(naming, key) && strcmp(key, field) != 0)
            ok = ok && json_object_set(wide, key, other) == 0;
    if (!ok)
        json_decref(wide);
    return ok ? wide : NULL;
}
