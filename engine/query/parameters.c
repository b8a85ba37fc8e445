#include "engine/query/parameters.h"

#include "base/text.h"
#include "base/units.h"
#include "schema/values/limits.h"

#include <string.h>

static json_t *split(const char *text, bool numbers) {
    json_t *list = json_array();
    for (size_t span; list; text += span + 1) {
        char item[FIELD_NAME_MAX + 1];
        double number;
        span = strcspn(text, ",");
        const char *start = text;
        size_t size = span;
        text_trim(&start, &size);
        text_format(item, sizeof item, "%.*s", (int)size, start);
        if (json_array_append_new(list, numbers && parse_real(item, &number)
                                            ? json_real(number)
                                            : json_string(item)) != 0) {
            json_decref(list);
            return NULL;
        }
        if (text[span] == '\0')
            break;
    }
    return list;
}

json_t *request_value(const char *key, const char *text) {
    if (strcmp(key, "latest") == 0) {
        int word = text_find_word((const char *const[]){"false", "0", "true", "1", "", NULL}, text);
        return word < 0 ? NULL : json_boolean(word >= 2);
    }
    if (strcmp(key, "fields") == 0 || strcmp(key, "box") == 0)
        return split(text, key[0] == 'b');
    if (strcmp(key, "near") != 0)
        return json_string(text);
    json_t *list = split(text, true);
    json_t *near = json_array_size(list) != 3
                       ? NULL
                       : json_pack("{sOsOsO}", "lat", json_array_get(list, 0), "lon",
                                   json_array_get(list, 1), "radius", json_array_get(list, 2));
    json_decref(list);
    return near;
}

bool request_default_to_all(json_t *request) {
    size_t modifiers = 0;
    for (const char *const *key = (const char *const[]){"fields", "zone", "limit", NULL}; *key;
         key++)
        modifiers += json_object_get(request, *key) != NULL;
    return json_object_size(request) > modifiers ||
           json_object_set_new(request, "after", json_integer(-1)) == 0;
}
