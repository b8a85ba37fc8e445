#include "engine/query/requests/parameters.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/values/json_text.h"

#include <string.h>

/* Up to the next comma that is neither in double quotes nor after a backslash. */
static json_t *take_item(const char **text, bool is_number) {
    struct buffer item = {0};
    const char *at = *text + strspn(*text, " ");
    bool is_quoted = *at == '"' && strchr(at + 1, '"');
    bool ok = true;
    for (at += is_quoted; ok && *at && (is_quoted || *at != ','); at++) {
        bool is_escaped = *at == '\\' && at[1] && strchr(",\"\\", at[1]);
        at += is_escaped;
        if (is_quoted && !is_escaped && *at == '"')
            is_quoted = false;
        else
            ok = buffer_append(&item, at, 1);
    }
    *text = *at ? at + 1 : NULL;
    const char *start = ok && buffer_append(&item, "", 1) ? (const char *)item.data : NULL;
    double number;
    json_t *value = NULL;
    if (start) {
        text_trim(&start, &item.size);
        item.data[start - (const char *)item.data + (ptrdiff_t)item.size] = '\0';
        value = is_number && parse_real(start, &number) ? json_real(number) : json_string(start);
    }
    buffer_free(&item);
    return value;
}

static json_t *split(const char *text, bool numbers) {
    json_t *list = json_array();
    while (text)
        if (json_array_append_new(list, take_item(&text, numbers)) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

/* A list of at least `least` items becomes an object with these three keys. */
static json_t *name_items(json_t *list, size_t least, const char *const keys[3]) {
    json_t *object = json_array_size(list) < least || json_array_size(list) > 3
                         ? NULL
                         : json_pack("{sO*sO*sO*}", keys[0], json_array_get(list, 0), keys[1],
                                     json_array_get(list, 1), keys[2], json_array_get(list, 2));
    json_decref(list);
    return object;
}

static json_t *split_lines(const char *text) {
    json_t *list = json_array();
    for (size_t length; list && *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        if (json_array_append_new(list, json_stringn(text, length)) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static bool add_pair(json_t *pairs, const char *text, bool collects) {
    size_t length = strcspn(text, "=");
    if (!text[length])
        return false;
    const char *rest = text + length + 1;
    /* People also type "floor = 2". */
    if (length > 0 && text[length - 1] == ' ') {
        rest += strspn(rest, " ");
        text_trim(&text, &length);
    }
    json_t *known = collects ? json_object_getn(pairs, text, length) : NULL;
    json_t *value = json_string(rest);
    if (json_is_array(known))
        return json_array_append_new(known, value) == 0;
    return json_object_setn_new(pairs, text, length,
                                known ? json_pack("[Oo]", known, value) : value) == 0;
}

json_t *tag_pairs_parse(const char *text, char separator, bool collects) {
    json_t *list = separator == ',' ? split(text, false) : split_lines(text);
    json_t *pairs = list ? json_object() : NULL;
    for (size_t i = 0; pairs && i < json_array_size(list); i++) {
        if (!add_pair(pairs, json_string_value(json_array_get(list, i)), collects)) {
            json_decref(pairs);
            pairs = NULL;
        }
    }
    json_decref(list);
    return pairs;
}

#define IS_ONE_OF(key, ...) (text_find_word((const char *const[]){__VA_ARGS__, NULL}, key) >= 0)

json_t *request_value(const char *key, const char *text) {
    if (IS_ONE_OF(key, "latest", "changed", "combine", "trips", "visits", "paths",
                  "newest_first")) {
        int word = text_find_word((const char *const[]){"false", "0", "true", "1", "", NULL}, text);
        return word < 0 ? NULL : json_boolean(word >= 2);
    }
    if (IS_ONE_OF(key, "tags"))
        return text[0] == '{' ? json_text_parse(text, strlen(text), 0, NULL)
                              : tag_pairs_parse(text, ',', true);
    if (IS_ONE_OF(key, "fields", "stats", "devices", "box", "group_by"))
        return split(text, key[0] == 'b');
    if (IS_ONE_OF(key, "top", "bottom"))
        return text[0] == '{' ? json_text_parse(text, strlen(text), 0, NULL)
                              : name_items(split(text, false), 2,
                                           (const char *const[]){"count", "field", "stat"});
    return IS_ONE_OF(key, "near")
               ? name_items(split(text, true), 3, (const char *const[]){"lat", "lon", "radius"})
               : json_string(text);
}

bool request_chooses_points(json_t *request) {
    const char *key;
    json_t *value;
    json_object_foreach (request, key, value)
        if (!IS_ONE_OF(key, "fields", "zone", "limit", "devices", "gateway", "type", "search",
                       "tags"))
            return true;
    return false;
}

bool request_default_to_all(json_t *request, bool by_time) {
    return request_chooses_points(request) ||
           json_object_set_new(request, by_time ? "from" : "after",
                               by_time ? json_string("0001-01-01") : json_integer(-1)) == 0;
}
