#include "schema/values/settings.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

json_t *settings_get(json_t *object, const char *key) {
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value)
        if (strcasecmp(name, key) == 0 && !json_is_null(value))
            return value;
    return NULL;
}

bool settings_check_keys(json_t *object, const char *const *known, struct error *error) {
    if (!json_is_object(object))
        return FAIL(error, "must be an object in braces");
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        if (text_find_word(known, name) >= 0) {
            if (!json_is_null(value) && settings_get(object, name) != value)
                return FAIL(error, "\"%s\" is given twice; remove one", name);
            continue;
        }
        for (const char *const *near = known; *near; near++)
            if (text_distance(name, *near) <= strlen(*near) / 3)
                return FAIL(error, "unknown key \"%s\"; did you mean \"%s\"?", name, *near);
        char list[384];
        text_list_words(known, list, sizeof list);
        return FAIL(error, "unknown key \"%s\"; use %s", name, list);
    }
    return true;
}

bool settings_text(json_t *object, const char *key, const char **value, struct error *error) {
    json_t *found = settings_get(object, key);
    if (found && !json_is_string(found))
        return FAIL(error, "\"%s\" must be text in double quotes", key);
    if (found)
        *value = json_string_value(found);
    return true;
}

bool settings_texts(json_t *object, const char *key, json_t **list, struct error *error) {
    json_t *found = settings_get(object, key);
    if (!found)
        return true;
    *list = json_is_array(found) ? json_copy(found) : json_pack("[O]", found);
    if (!*list)
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < json_array_size(*list); i++)
        if (!json_is_string(json_array_get(*list, i)))
            return FAIL(error, "\"%s\" must be text in double quotes, or a list of such", key);
    return true;
}

bool settings_boolean(json_t *object, const char *key, bool *value, struct error *error) {
    json_t *found = settings_get(object, key);
    if (found && !json_is_boolean(found))
        return FAIL(error, "\"%s\" must be true or false, without quotes", key);
    if (found)
        *value = json_is_true(found);
    return true;
}

bool settings_real(json_t *object, const char *key, double *value, struct error *error) {
    json_t *found = settings_get(object, key);
    if (json_is_number(found))
        *value = json_number_value(found);
    else if (found && !(json_is_string(found) && parse_real(json_string_value(found), value)))
        return FAIL(error, "\"%s\" must be a number such as 12.5", key);
    return true;
}

bool settings_integer(json_t *object, const char *key, int64_t least, int64_t most, int64_t *value,
                      struct error *error) {
    double number = (double)*value;
    if (!settings_real(object, key, &number, error) || number != floor(number) ||
        number < (double)least || number > (double)most)
        return FAIL(error, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, key, least,
                    most);
    *value = (int64_t)number;
    return true;
}

bool settings_duration(json_t *object, const char *key, int64_t *ms, struct error *error) {
    const int64_t longest = 36500 * DAY_MS;
    const char *text = json_string_value(settings_get(object, key));
    if (text && parse_duration(text, ms) && *ms <= longest)
        return true;
    if (!settings_integer(object, key, 0, longest, ms, error))
        return FAIL(error,
                    "\"%s\" must be milliseconds or a duration such as \"10s\", up to 100 years",
                    key);
    return true;
}

bool settings_choice(json_t *object, const char *key, const char *const *choices, int *value,
                     struct error *error) {
    const char *text = NULL;
    if (!settings_text(object, key, &text, error))
        return false;
    if (text)
        *value = text_find_word(choices, text);
    if (!text || *value >= 0)
        return true;
    char list[256];
    text_list_words(choices, list, sizeof list);
    return FAIL(error, "\"%s\" cannot be \"%s\"; use %s", key, text, list);
}
