#include "engine/admin/boards.h"

#include "base/text.h"
#include "engine/store/registry/records.h"
#include "schema/pages/collections.h"

enum { PANELS_MAX = 48, IDS_MAX = 200 };

static bool is_short_text(json_t *value) {
    return json_is_string(value) && json_string_length(value) <= RECORD_TEXT_MAX;
}

static bool check_panel(json_t *panel, struct error *error) {
    static const char *const KINDS[] = {"tiles", "chart",  "bars", "timeline",
                                        "map",   "firing", NULL};
    static const char *const KEYS[] = {"kind", "title", "field", "unit", "tags", "group_by", NULL};
    const char *key;
    json_t *value;
    json_object_foreach (panel, key, value)
        if (text_find_word(KEYS, key) < 0 || !is_short_text(value))
            return FAIL(error, "a panel has the texts kind, title, field, unit, tags and group_by");
    const char *kind = json_string_value(json_object_get(panel, "kind"));
    return (kind && text_find_word(KINDS, kind) >= 0) ||
           FAIL(error, "a panel's \"kind\" is tiles, chart, bars, timeline, map or firing");
}

bool board_check_list(const char *key, json_t *list, struct error *error) {
    bool has_panels = strcmp(key, "panels") == 0;
    size_t most = has_panels ? PANELS_MAX : IDS_MAX;
    if (!json_is_array(list) || json_array_size(list) > most)
        return FAIL(error, "\"%s\" is a list of up to %zu", key, most);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!(has_panels ? check_panel(json_array_get(list, i), error)
                         : is_short_text(json_array_get(list, i)) ||
                               FAIL(error, "\"%s\" is a list of ids", key)))
            return false;
    return true;
}

bool boards_forget_viewer(struct mongo_link *link, const char *user, struct error *error) {
    return mongo_update_all(link, COLLECTION_BOARDS, BCON_NEW("viewers", BCON_UTF8(user)),
                            BCON_NEW("$pull", "{", "viewers", BCON_UTF8(user), "}", "$inc", "{",
                                     "version", BCON_INT64(1), "}"),
                            error);
}

bool boards_move_device(struct mongo_link *link, const char *device, const char *new_device,
                        struct error *error) {
    return mongo_update_all(link, COLLECTION_BOARDS,
                            BCON_NEW("devices", "{", "$all", "[", BCON_UTF8(device),
                                     BCON_UTF8(new_device), "]", "}"),
                            BCON_NEW("$pull", "{", "devices", BCON_UTF8(device), "}", "$inc", "{",
                                     "version", BCON_INT64(1), "}"),
                            error) &&
           mongo_update_all(link, COLLECTION_BOARDS, BCON_NEW("devices", BCON_UTF8(device)),
                            BCON_NEW("$set", "{", "devices.$", BCON_UTF8(new_device), "}", "$inc",
                                     "{", "version", BCON_INT64(1), "}"),
                            error);
}
