#include "schema/types/tag_rules.h"

#include "base/text.h"
#include "schema/values/settings.h"

const char *tag_rule_path(json_t *rule) {
    return json_is_string(rule) ? text_after(json_string_value(rule), "payload.") : NULL;
}

bool tag_rules_read(json_t *settings, json_t **rules, struct error *error) {
    const char *key;
    json_t *rule;
    *rules = settings_get(settings, "tags");
    if (*rules && (!json_is_object(*rules) || json_object_size(*rules) > TAGS_MAX))
        return FAIL(error,
                    "\"tags\" must be an object of up to %d paths, as in {\"site\": "
                    "\"payload.site\"}",
                    TAGS_MAX);
    json_object_foreach (*rules, key, rule) {
        if (!device_tag_check(device_tag_of(key, ""), error))
            return FAIL_AT(error, "\"tags\"");
        /* With null, a type leaves out a tag of its preset. */
        if (!json_is_null(rule) && !(tag_rule_path(rule) && *tag_rule_path(rule)))
            return FAIL(error,
                        "\"tags\": \"%s\" must be a path such as \"payload.site\"; a level of the "
                        "topic is written there, as {tag:%s}",
                        key, key);
    }
    return true;
}
