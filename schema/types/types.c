#include "schema/types/types.h"

#include "base/buffer.h"
#include "base/text.h"
#include "schema/types/presets.h"
#include "schema/types/types_text.h"
#include "schema/values/settings.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct types {
    _Atomic int holders;
    struct buffer list;   /* of pointers */
    json_t *by_name;      /* name: index */
    struct buffer routes; /* by rank */
    struct topic_index *index;
    struct device_type unlisted; /* it has the defaults, and no route */
};

static const char *const FILE_KEYS[] = {"types", "$schema", "description", NULL};

static struct device_type *type_at(const struct types *types, size_t index) {
    struct device_type **list = (struct device_type **)(void *)types->list.data;
    return index < types->list.size / sizeof *list ? list[index] : NULL;
}

const struct device_type *types_at(const struct types *types, size_t index) {
    return type_at(types, index);
}

const struct device_type *types_named(const struct types *types, const char *name) {
    json_t *index = json_object_get(types->by_name, name);
    return index ? type_at(types, (size_t)json_integer_value(index)) : NULL;
}

void types_copy_for_series(const struct types *types, const char *measurement,
                           struct device_type *copy) {
    const struct device_type *named = types_named(types, measurement);
    *copy = named ? *named : types->unlisted;
    *(char *)mempcpy(copy->name, measurement, strnlen(measurement, TYPE_NAME_MAX)) = '\0';
    copy->kind = copy->kind == KIND_MEDIA ? KIND_CUSTOM : copy->kind;
    copy->is_copy = copy->id_needs_payload = true;
}

static bool add_unlisted(struct types *types, const struct type_defaults *defaults,
                         struct error *error) {
    json_t *settings = json_pack("{ssss}", "name", DEFAULT_TYPE, "topic", "{device}");
    bool ok =
        settings ? type_parse(&types->unlisted, settings, defaults, error) : FAIL_MEMORY(error);
    json_decref(settings);
    return ok;
}

static bool add_type(struct types *types, json_t *settings, const struct type_defaults *defaults,
                     struct error *error) {
    size_t index = types->list.size / sizeof(struct device_type *);
    struct device_type *type = calloc(1, sizeof *type);
    if (!type || !buffer_append(&types->list, &type, sizeof type)) {
        free(type);
        return FAIL_MEMORY(error);
    }
    if (!type_parse(type, settings, defaults, error))
        return false;
    if (types_named(types, type->name))
        return FAIL(error, "an earlier type has the same name; rename one");
    bool ok = json_object_set_new(types->by_name, type->name, json_integer((json_int_t)index)) == 0;
    for (size_t i = 0; ok && i < type->topic_count; i++) {
        struct route route = {type, &type->topics[i], i < type->availability_count,
                              device_id_needs_payload(&type->id, &type->topics[i])};
        ok = topic_index_add(&types->index, route.pattern,
                             (int)(types->routes.size / sizeof route)) &&
             buffer_append(&types->routes, &route, sizeof route);
    }
    return ok || FAIL_MEMORY(error);
}

/* An entry that extends a preset can stand for several types. */
static bool add_entry(struct types *types, json_t *entry, bool yields,
                      const struct type_defaults *defaults, struct error *error) {
    json_t *list = presets_expand(entry, error);
    bool ok = list != NULL;
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        json_t *settings = json_array_get(list, i);
        if (!yields || !types_named(types, json_string_value(settings_get(settings, "name"))))
            ok = add_type(types, settings, defaults, error);
    }
    json_decref(list);
    return ok;
}

static bool add_file(struct types *types, const struct types_source *source, struct error *error) {
    json_t *root = types_text_parse(source->text, source->size, error);
    if (!root)
        return false;
    json_t *list = settings_get(root, "types");
    bool ok = json_array_size(list) > 0
                  ? settings_check_keys(root, FILE_KEYS, error)
                  : FAIL(error, "it lists no types; start from {\"types\": [{\"name\": \"sensor\", "
                                "\"topic\": \"devices/{device}/data\"}]}");
    for (size_t i = 0; ok && i < json_array_size(list); i++) {
        json_t *entry = json_array_get(list, i);
        const char *name = json_string_value(settings_get(entry, "name"));
        if (!add_entry(types, entry, false, &source->defaults, error))
            ok = FAIL_AT(error, "line %zu: type %zu (%.64s)",
                         types_text_locate(source->text, source->size, i, error->message), i + 1,
                         name ? name : "no name");
    }
    json_decref(root);
    return ok;
}

/* A type that the file has extended under its own name is not added again. */
static bool add_presets(struct types *types, const struct types_source *source,
                        struct error *error) {
    bool ok = true;
    for (const char *at = source->presets; ok && at && *(at += strspn(at, PRESET_SEPARATORS));) {
        size_t length = strcspn(at, PRESET_SEPARATORS);
        json_t *entry = json_pack("{ss%}", "extends", at, length);
        ok = entry ? add_entry(types, entry, true, &source->defaults, error) : FAIL_MEMORY(error);
        json_decref(entry);
        at += length;
    }
    return ok;
}

struct types *types_parse(const struct types_source *source, struct error *error) {
    static const char DEFAULT[] =
        "{\"types\": [{\"name\": \"" DEFAULT_TYPE "\", \"topic\": \"devices/{device}/data\"}]}";
    struct types_source file = *source;
    if (!file.text) {
        file.text = DEFAULT;
        file.size = strlen(DEFAULT);
    }
    struct types *types = calloc(1, sizeof *types);
    if (types) {
        types->holders = 1;
        types->by_name = json_object();
    }
    if (types && types->by_name
            ? add_file(types, &file, error) && add_presets(types, source, error) &&
                  add_unlisted(types, &source->defaults, error)
            : FAIL_MEMORY(error))
        return types;
    types_release(types);
    return NULL;
}

const struct route *types_route(const struct types *types, const char *topic,
                                const struct route *previous) {
    if (text_after(topic, "ringstore/v1/"))
        return NULL;
    const struct route *routes = (const struct route *)(const void *)types->routes.data;
    int rank = previous ? (int)(previous - routes) : -1;
    while ((rank = topic_index_match(types->index, topic, rank + 1)) != TOPIC_NO_MATCH)
        if (topic_has_named_fields(routes[rank].pattern, topic))
            return &routes[rank];
    return NULL;
}

struct types *types_keep(struct types *types) {
    atomic_fetch_add(&types->holders, 1);
    return types;
}

void types_release(struct types *types) {
    if (!types || atomic_fetch_sub(&types->holders, 1) > 1)
        return;
    topic_index_free(types->index);
    struct device_type *type;
    for (size_t i = 0; (type = type_at(types, i)); i++) {
        type_free(type);
        free(type);
    }
    type_free(&types->unlisted);
    buffer_free(&types->list);
    buffer_free(&types->routes);
    json_decref(types->by_name);
    free(types);
}
