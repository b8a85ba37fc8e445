/* What a viewer may know of a board: not its other viewers, nor others' devices and their tags. */
#include "engine/query/requests/parameters.h"
#include "engine/serve/http/routes.h"
#include "engine/store/registry/devices.h"
#include "schema/values/document.h"
#include "schema/values/tags.h"

struct own {
    json_t *ids;
    json_t *tags; /* for each key, the set of its values */
};

static bool note_device(void *context, const bson_t *record, struct error *error) {
    struct own *own = context;
    const char *id = document_text(record, "_id");
    char tags[TAGS_SIZE];
    struct device_tag tag;
    bool ok = !id || json_object_set_new(own->ids, id, json_true()) == 0;
    tags_read(tags, record, DEVICE_TAGS);
    for (const char *at = tags; ok && tags_next(&at, &tag);)
        ok = (json_object_getn(own->tags, tag.key, tag.key_length) ||
              json_object_setn_new(own->tags, tag.key, tag.key_length, json_object()) == 0) &&
             json_object_setn_new(json_object_getn(own->tags, tag.key, tag.key_length), tag.value,
                                  tag.value_length, json_true()) == 0;
    return ok || FAIL_MEMORY(error);
}

static bool append_escaped(struct buffer *list, const char *text) {
    bool ok = true;
    for (; ok && *text; text++)
        ok = (!strchr("\"\\", *text) || buffer_append(list, "\\", 1)) &&
             buffer_append(list, text, 1);
    return ok;
}

static bool append_pair(struct buffer *list, const char *key, const char *value) {
    return (list->size == 0 || buffer_append(list, ",", 1)) && buffer_append(list, "\"", 1) &&
           append_escaped(list, key) && buffer_append(list, "=", 1) &&
           append_escaped(list, value) && buffer_append(list, "\"", 1);
}

/* Leaves in the "tags" of a board or panel a filter that passes the same of the viewer's devices,
 * and names only tags that they have. */
static bool narrow_filter(json_t *holder, const struct own *own, bool *passes_none) {
    const char *text = json_string_value(json_object_get(holder, "tags"));
    *passes_none = false;
    if (!text || !text[0])
        return true;
    json_t *given = request_value("tags", text);
    json_t *filter = NULL;
    struct buffer kept = {0};
    bool ok = true;
    const char *key;
    json_t *choices;
    *passes_none = !given || !tag_filter_read(given, &filter, &(struct error){""});
    json_object_foreach (filter, key, choices) {
        json_t *known = json_object_get(own->tags, key);
        size_t before = kept.size;
        const char *value;
        json_t *unused;
        json_object_foreach (choices, value, unused)
            if (known && (!value[0] || json_object_get(known, value)))
                ok = ok && append_pair(&kept, key, value);
        *passes_none |= kept.size == before && !json_object_get(choices, "");
    }
    ok = ok && json_object_set_new(holder, "tags",
                                   kept.size > 0 && !*passes_none
                                       ? json_stringn((const char *)kept.data, kept.size)
                                       : json_null()) == 0;
    buffer_free(&kept);
    json_decref(filter);
    json_decref(given);
    return ok;
}

static bool restrict_board(json_t *board, const struct own *own) {
    json_t *ids = json_object_get(board, "devices");
    json_t *panels = json_object_get(board, "panels");
    bool passes_none;
    (void)json_object_del(board, "viewers");
    for (size_t i = json_array_size(ids); i-- > 0;)
        if (!json_is_string(json_array_get(ids, i)) ||
            !json_object_get(own->ids, json_string_value(json_array_get(ids, i))))
            (void)json_array_remove(ids, i);
    for (size_t i = json_array_size(panels); i-- > 0;) {
        json_t *panel = json_array_get(panels, i);
        const char *group = json_string_value(json_object_get(panel, "group_by"));
        if (group && !json_object_get(own->tags, group))
            (void)json_object_del(panel, "group_by");
        if (!narrow_filter(panel, own, &passes_none))
            return false;
        if (passes_none)
            (void)json_array_remove(panels, i);
    }
    return narrow_filter(board, own, &passes_none) &&
           (!passes_none || json_object_set_new(board, "devices", json_array()) == 0);
}

bool restrict_boards(struct exchange *exchange, json_t *boards, struct error *error) {
    if (exchange->kind != RECORD_BOARD || exchange->principal.is_admin)
        return true;
    struct record_search search = principal_search(&exchange->principal, RECORD_DEVICE, NULL);
    struct own own = {json_object(), json_object()};
    bool ok = mongo_find(exchange->link, COLLECTION_DEVICES, record_filter(&search),
                         BCON_NEW("projection", "{", DEVICE_TAGS, BCON_INT32(1), "}"), note_device,
                         &own, error);
    bool is_list = json_is_array(boards);
    for (size_t i = 0; ok && i < (is_list ? json_array_size(boards) : 1); i++)
        ok = restrict_board(is_list ? json_array_get(boards, i) : boards, &own) ||
             FAIL_MEMORY(error);
    json_decref(own.ids);
    json_decref(own.tags);
    return ok;
}
