#include "cli/infer/patterns.h"

#include "base/text.h"
#include "schema/formats/payload.h"

#include <string.h>

enum { TOPIC_SIZE = 2048 };

/* Levels that tell the kind of a message, not its sender. */
static const char *const KINDS[] = {
    "data",  "state",  "status",  "telemetry", "sensor", "sensors",  "event",    "events", "up",
    "value", "values", "reading", "readings",  "json",   "position", "location", "",       NULL};

struct levels {
    size_t count;
    const char *text[TOPIC_LEVELS_MAX];
    char storage[TOPIC_SIZE];
};

static void split(const char *topic, struct levels *levels) {
    text_format(levels->storage, sizeof levels->storage, "%s", topic);
    levels->count = 0;
    char *rest = levels->storage;
    do
        levels->text[levels->count++] = strsep(&rest, "/");
    while (rest && levels->count < TOPIC_LEVELS_MAX);
}

bool group_add(json_t *groups, const char *key, json_t *item) {
    return (json_object_get(groups, key) || json_object_set_new(groups, key, json_array()) == 0) &&
           json_array_append(json_object_get(groups, key), item) == 0;
}

/* The last level up to `end` that is not a kind, or else `end - 1`. */
static size_t last_name_before(const struct levels *levels, size_t end) {
    for (size_t i = end; i-- > 1;)
        if (text_find_word(KINDS, levels->text[i]) < 0)
            return i;
    return text_find_word(KINDS, levels->text[0]) < 0 ? 0 : end - 1;
}

static void make_pattern(json_t *group, const char *filter, bool has_bare_values, char *pattern) {
    struct levels first;
    struct levels other;
    bool varies[TOPIC_LEVELS_MAX] = {false};
    split(json_string_value(json_array_get(group, 0)), &first);
    split(filter, &other);
    for (size_t i = 0; i < other.count; i++)
        varies[i] = strcmp(other.text[i], "+") == 0;
    for (size_t k = 1; k < json_array_size(group); k++) {
        split(json_string_value(json_array_get(group, k)), &other);
        for (size_t i = 0; i < MIN_OF(first.count, other.count); i++)
            varies[i] = varies[i] || strcmp(first.text[i], other.text[i]) != 0;
    }
    size_t field =
        varies[first.count - 1] ? first.count - 1 : last_name_before(&first, first.count);
    if (!has_bare_values || field == 0 || (field == 1 && first.count > 2))
        field = first.count;
    bool has_device = false;
    for (size_t i = 0; i < field; i++)
        has_device = has_device || varies[i];
    if (!has_device)
        varies[last_name_before(&first, field)] = true;
    for (size_t i = 0, length = 0; i < first.count; i++) {
        const char *level = strpbrk(first.text[i], "{}") ? "+" : first.text[i];
        if (varies[i])
            level = "{device}";
        length += text_format(pattern + length, TOPIC_SIZE - length, "%s%s", i > 0 ? "/" : "",
                              i == field ? "{field}" : level);
    }
}

/* Topics go together if they start alike and are as deep. A last level that tells a kind parts
 * them. */
static json_t *make_groups(json_t *topics, json_t *endings, bool has_bare_values) {
    json_t *groups = json_object();
    bool ok = true;
    const char *topic;
    json_t *unused;
    json_object_foreach (topics, topic, unused) {
        struct levels levels;
        split(topic, &levels);
        const char *last = levels.text[levels.count - 1];
        bool is_kind = text_find_word(KINDS, last) >= 0 ||
                       (!has_bare_values && json_array_size(json_object_get(endings, last)) > 1);
        char key[TOPIC_SIZE];
        text_format(key, sizeof key, "%zu/%s/%s", levels.count,
                    levels.count > (is_kind ? 2U : 1U) ? levels.text[0] : "", is_kind ? last : "+");
        json_t *item = json_string(topic);
        ok = ok && group_add(groups, key, item);
        json_decref(item);
    }
    return format_result(groups, ok);
}

json_t *patterns_guess(json_t *topics, const char *filter, bool has_bare_values) {
    json_t *endings = json_object();
    json_t *patterns = json_object();
    bool ok = true;
    const char *key;
    json_t *value;
    json_object_foreach (topics, key, value)
        ok = ok && group_add(endings, strrchr(key, '/') ? strrchr(key, '/') + 1 : key, json_true());
    json_t *groups = ok ? make_groups(topics, endings, has_bare_values) : NULL;
    json_object_foreach (groups, key, value) {
        char pattern[TOPIC_SIZE];
        make_pattern(value, filter, has_bare_values, pattern);
        for (size_t i = 0; ok && i < json_array_size(value); i++)
            ok = group_add(patterns, pattern, json_array_get(value, i));
    }
    ok = ok && groups;
    json_decref(endings);
    json_decref(groups);
    return format_result(patterns, ok);
}
