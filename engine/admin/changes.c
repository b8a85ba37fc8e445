#include "engine/admin/changes.h"

#include "base/text.h"
#include "engine/admin/alerts/settings.h"
#include "engine/admin/boards.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/secrets.h"
#include "schema/decode/identity.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"
#include "schema/values/settings.h"
#include "schema/values/tags.h"

#include <math.h>
#include <strings.h>

enum { DATATYPE_MAX = 256 * 1024, COMMON_KEYS = 5 };

const char *const CHANGE_NAMES[] = {"add", "change", "remove", NULL};

#define COMMON "add", "change", "remove", "id", "version"
static const char *const KEYS[][32] = {
    [RECORD_USER] = {COMMON, "name", "role", "password"},
    [RECORD_GATEWAY] = {COMMON, "name", "description", "owner", "place", "location"},
    [RECORD_DEVICE] = {COMMON, "name", "description", "gateway", "place", "location", "datatype",
                       "datafifo", "type", "tags"},
    [RECORD_ALERT] = {COMMON, "description", ALERT_KEYS},
    [RECORD_BOARD] = {COMMON, "name", "viewers", "devices", "tags", "range", "panels"},
};

json_t *changes_parse_json(const char *text, size_t size, struct error *error) {
    const char *start = text;
    text_trim(&start, &size);
    json_error_t problem;
    json_t *root = json_text_parse(size > 0 ? start : "", size, JSON_REJECT_DUPLICATES, &problem);
    if (root)
        return root;
    for (; text && text < start; text++)
        problem.line += *text == '\n';
    const char *quote = strstr(problem.text, " near ");
    if (json_error_code(&problem) == json_error_invalid_utf8 ||
        (size > 0 && memchr(start, '\0', size)))
        error_set(error, "line %d: it is not UTF-8; save it as that", problem.line);
    else
        error_set(error, "line %d, column %d: not JSON: %.*s", problem.line, problem.column,
                  quote ? (int)(quote - problem.text) : (int)strlen(problem.text), problem.text);
    return NULL;
}

/* Not bson_new_from_json, which would take some keys for Extended JSON. */
static bool append_json(bson_t *parent, const char *key, json_t *value) {
    if (json_is_string(value))
        return BSON_APPEND_UTF8(parent, key, json_string_value(value));
    if (json_is_integer(value))
        return BSON_APPEND_INT64(parent, key, json_integer_value(value));
    if (json_is_real(value))
        return BSON_APPEND_DOUBLE(parent, key, json_real_value(value));
    if (json_is_boolean(value) || json_is_null(value))
        return json_is_null(value) ? BSON_APPEND_NULL(parent, key)
                                   : BSON_APPEND_BOOL(parent, key, json_is_true(value));
    bson_t child = BSON_INITIALIZER;
    bool ok = true;
    const char *name;
    json_t *member;
    json_object_foreach (value, name, member)
        ok = ok && append_json(&child, name, member);
    for (size_t i = 0; i < json_array_size(value); i++)
        ok = ok && append_json(&child, INDEX_KEY(i), json_array_get(value, i));
    ok = ok &&
         (json_is_array(value) ? bson_append_array : bson_append_document)(parent, key, -1, &child);
    bson_destroy(&child);
    return ok;
}

static bool read_datatype(struct change *change, json_t *datatype, struct error *error) {
    struct prototype *prototype;
    if (!prototype_parse(datatype, &prototype, error))
        return FAIL_AT(error, "\"datatype\"");
    prototype_free(prototype);
    return (append_json(change->set, "datatype", datatype) && change->set->len <= DATATYPE_MAX) ||
           FAIL(error, "\"datatype\" has at most %d bytes", DATATYPE_MAX);
}

static bool read_location(struct change *change, json_t *location, struct error *error) {
    struct place place = {NAN, NAN};
    if (!settings_check_keys(location, (const char *const[]){"lat", "lon", NULL}, error) ||
        !settings_real(location, "lat", &place.lat, error) ||
        !settings_real(location, "lon", &place.lon, error) ||
        !(fabs(place.lat) <= 90 && fabs(place.lon) <= 180))
        return FAIL(error, "\"location\" must be {\"lat\": -90 to 90, \"lon\": -180 to 180}");
    registry_append_place(change->set, "location", place);
    return true;
}

static bool shape_read(struct ring_shape *shape, json_t *datafifo, struct error *error) {
    return settings_check_keys(datafifo, (const char *const[]){"m", "n", NULL}, error) &&
           (!settings_get(datafifo, "m") ||
            settings_integer(datafifo, "m", 1, PAGE_POINTS_MAX, &shape->m, error)) &&
           (!settings_get(datafifo, "n") ||
            settings_integer(datafifo, "n", 0, RING_PAGES_MAX, &shape->n, error));
}

static bool read_text(struct change *change, json_t *fields, const char *key, struct error *error) {
    static const char *const ROLES[] = {"viewer", "admin", NULL};
    static const char *const RANGES[] = {"15m", "1h", "24h", "7d", "30d", "1y", NULL};
    const char *text = "";
    char hash[PASSWORD_HASH_SIZE];
    int choice = 0;
    if (!settings_text(fields, key, &text, error))
        return false;
    if (strlen(text) > RECORD_TEXT_MAX)
        return FAIL(error, "\"%s\" has at most %d bytes", key, RECORD_TEXT_MAX);
    if (strcmp(key, "password") == 0)
        return password_hash(text, hash, error) && BSON_APPEND_UTF8(change->set, key, hash);
    if (strcmp(key, "role") == 0)
        return settings_choice(fields, key, ROLES, &choice, error) &&
               BSON_APPEND_UTF8(change->set, key, ROLES[choice]);
    if (strcmp(key, "range") == 0)
        return settings_choice(fields, key, RANGES, &choice, error) &&
               BSON_APPEND_UTF8(change->set, key, RANGES[choice]);
    if (strcmp(key, "owner") == 0 || strcmp(key, "gateway") == 0)
        change->parent = text;
    return BSON_APPEND_UTF8(change->set, key, text);
}

static bool read_type(struct change *change, json_t *fields, struct error *error) {
    const char *type = "";
    return settings_text(fields, "type", &type, error) &&
           ((type[0] && strlen(type) <= TYPE_NAME_MAX) ||
            FAIL(error, "\"type\" is a name of 1 to %d bytes", TYPE_NAME_MAX)) &&
           BSON_APPEND_UTF8(change->set, "type", type) &&
           BSON_APPEND_BOOL(change->set, DEVICE_RETYPED, true);
}

static bool read_field(struct change *change, json_t *fields, const char *key,
                       struct error *error) {
    json_t *value = settings_get(fields, key);
    if (change->action == CHANGE_REMOVE)
        return FAIL(error, "a removal takes no \"%s\"", key);
    if (strcmp(key, "datafifo") == 0)
        return shape_read(&change->shape, value, error) || FAIL_AT(error, "\"datafifo\"");
    if (change->kind == RECORD_DEVICE && strcmp(key, "type") == 0)
        return read_type(change, fields, error);
    if (change->kind == RECORD_DEVICE && strcmp(key, "tags") == 0 && value)
        return tags_apply((char[TAGS_SIZE]){""}, change->tags = value, error);
    if (!value && strcmp(key, "role") != 0)
        return bson_has_field(change->unset, key) || BSON_APPEND_INT32(change->unset, key, 1);
    if (change->kind == RECORD_ALERT && strcmp(key, "description") != 0)
        return alert_setting_read(change->set, fields, key, error);
    if (text_find_word((const char *const[]){"viewers", "devices", "panels", NULL}, key) >= 0)
        return board_check_list(key, value, error) &&
               (append_json(change->set, key, value) || FAIL_MEMORY(error));
    if (strcmp(key, "datatype") == 0)
        return read_datatype(change, value, error);
    return strcmp(key, "location") == 0 ? read_location(change, value, error)
                                        : read_text(change, fields, key, error);
}

static bool has_key(json_t *fields, const char *key) {
    const char *name;
    json_t *value;
    json_object_foreach (fields, name, value)
        if (strcasecmp(name, key) == 0)
            return true;
    return false;
}

static bool read_change(struct change *change, json_t *fields, struct error *error) {
    const char *const *keys = KEYS[change->kind];
    const char *id = change->id;
    change->set = bson_new();
    change->unset = bson_new();
    change->shape = (struct ring_shape){-1, -1};
    if (change->kind == RECORD_DEVICE && (settings_get(fields, "m") || settings_get(fields, "n")))
        return FAIL(error, "m and n go inside \"datafifo\", as in {\"datafifo\": {\"m\": 200}}");
    if (!settings_check_keys(fields, keys, error) || !settings_text(fields, "id", &id, error))
        return false;
    if (!id || (change->id && strcmp(id, change->id) != 0))
        return FAIL(error, id ? "an \"id\" cannot be changed" : "give the record's \"id\"");
    change->id = id;
    if (!device_id_check(id, error))
        return FAIL(error, "an \"id\" is 1 to %d bytes of text without + # or control characters",
                    DEVICE_ID_MAX);
    if (change->action == CHANGE_ADD && !device_id_check_new(id, error))
        return false;
    if (settings_get(fields, "version") &&
        !settings_integer(fields, "version", 1, INT64_C(1) << 53, &change->version, error))
        return false;
    for (keys += COMMON_KEYS; *keys; keys++)
        if (has_key(fields, *keys) && !read_field(change, fields, *keys, error))
            return false;
    if (change->kind == RECORD_ALERT)
        alert_settings_displace(change->set, change->unset);
    return true;
}

static bool add_change(struct changes *changes, struct change change, json_t *fields,
                       struct error *error) {
    changes->list[changes->count] = change;
    changes->removed_devices += change.action == CHANGE_REMOVE && change.kind == RECORD_DEVICE;
    changes->has_users = changes->has_users || change.kind == RECORD_USER;
    changes->has_alerts = changes->has_alerts || change.kind == RECORD_ALERT;
    return read_change(&changes->list[changes->count++], fields, error);
}

bool changes_read_one(struct changes *changes, struct change change, json_t *fields,
                      struct error *error) {
    return ((changes->list = calloc(1, sizeof *changes->list)) || FAIL_MEMORY(error)) &&
           add_change(changes, change, fields, error);
}

bool changes_read_for_each(struct changes *changes, json_t *ids, json_t *fields,
                           struct error *error) {
    bool ok =
        (changes->list = calloc(json_array_size(ids), sizeof *changes->list)) || FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < json_array_size(ids); i++)
        ok = add_change(changes,
                        (struct change){.action = CHANGE_EDIT,
                                        .kind = RECORD_DEVICE,
                                        .id = json_string_value(json_array_get(ids, i))},
                        fields, error);
    return ok;
}

static bool read_entry(struct changes *changes, json_t *entry, struct error *error) {
    struct change change = {0};
    int count = 0;
    for (int action = 0; CHANGE_NAMES[action]; action++) {
        int kind = -1;
        if (!settings_choice(entry, CHANGE_NAMES[action], RECORD_NAMES, &kind, error))
            return false;
        count += kind >= 0;
        if (kind >= 0)
            change = (struct change){(enum change_action)action, (enum record_kind)kind};
    }
    return count == 1 ? add_change(changes, change, entry, error)
                      : FAIL(error, "give it one of \"add\", \"change\" and \"remove\", as in "
                                    "{\"add\": \"device\", \"id\": \"d1\"}");
}

bool changes_read(struct changes *changes, json_t *root, struct error *error) {
    if (json_is_object(root) &&
        !settings_check_keys(root, (const char *const[]){"changes", "description", NULL}, error))
        return false;
    json_t *list = json_is_object(root) ? settings_get(root, "changes") : root;
    if (json_array_size(list) == 0 || json_array_size(list) > CHANGES_MAX)
        return FAIL(error, "give a list of 1 to %d \"changes\"", CHANGES_MAX);
    if (!(changes->list = calloc(json_array_size(list), sizeof *changes->list)))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!read_entry(changes, json_array_get(list, i), error))
            return FAIL_AT(error, "change %zu", i + 1);
    return true;
}

void changes_free(struct changes *changes) {
    for (size_t i = 0; i < changes->count; i++) {
        bson_destroy(changes->list[i].set);
        bson_destroy(changes->list[i].unset);
    }
    free(changes->list);
    *changes = (struct changes){0};
}
