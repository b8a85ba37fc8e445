#include "cli/import/renames.h"

#include <string.h>

#include "engine/query/requests/parameters.h"

bool renames_read(struct renames *renames, const char *text, struct error *error) {
    if (!text)
        return true;
    renames->names = tag_pairs_parse(text, '\n', true);
    bool ok = json_object_size(renames->names) > 0 && (renames->used = json_object());
    const char *old;
    json_t *name;
    json_object_foreach (renames->names, old, name)
        ok = ok && *old && json_string_length(name) > 0 &&
             json_string_length(name) <= FIELD_NAME_MAX;
    return ok || FAIL(error, "--rename takes OLD=NEW, once for each field");
}

const char *renames_find(struct renames *renames, const char *field) {
    const char *name =
        renames->names ? json_string_value(json_object_get(renames->names, field)) : NULL;
    /* Without memory, it only seems unused. */
    if (name && !json_object_get(renames->used, field))
        (void)json_object_set_new(renames->used, field, json_true());
    return name;
}

json_t *renames_apply(struct renames *renames, const struct reading *reading, struct error *error) {
    json_t *renamed = json_object();
    const char *key;
    json_t *value;
    bool ok = renamed || FAIL_MEMORY(error);
    json_object_foreach (reading->values, key, value) {
        if (!ok || reading_has_used(reading, key))
            continue;
        const char *name = renames_find(renames, key);
        json_t *other = json_object_get(renamed, name = name ? name : key);
        bool is_empty =
            json_is_null(value) || (json_is_string(value) && json_string_length(value) == 0);
        if (other && !is_empty && !json_is_null(other) &&
            !(json_is_string(other) && json_string_length(other) == 0))
            ok = FAIL(error, RENAME_CLASH, name);
        else if (!other || !is_empty)
            ok = json_object_set(renamed, name, value) == 0 || FAIL_MEMORY(error);
    }
    if (!ok)
        json_decref(renamed);
    return ok ? renamed : NULL;
}

bool renames_check_used(const struct renames *renames, struct error *error) {
    const char *old;
    json_t *name;
    json_object_foreach (renames->names, old, name)
        if (!json_object_get(renames->used, old))
            return FAIL_AS(error, ERROR_BAD_REQUEST,
                           "there is no field \"%.100s\", which --rename names", old);
    return true;
}

void renames_free(struct renames *renames) {
    json_decref(renames->names);
    json_decref(renames->used);
}
