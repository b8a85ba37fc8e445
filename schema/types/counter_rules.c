#include "schema/types/counter_rules.h"

#include "base/hash.h"
#include "base/thread.h"
#include "schema/values/json_text.h"

#include <stdlib.h>
#include <string.h>

struct counter_rules {
    json_t *fields;
    UT_hash_handle hh;
    char text[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct counter_rules *known;

static struct counter_rules *add(const char *text) {
    size_t length = strlen(text);
    json_t *fields = json_text_parse(text, strlen(text), 0, NULL);
    struct counter_rules *rules =
        json_object_size(fields) > 0 ? calloc(1, sizeof *rules + length + 1) : NULL;
    if (rules) {
        rules->fields = fields;
        memcpy(rules->text, text, length);
        HASH_ADD_KEYPTR(hh, known, rules->text, length, rules);
    }
    if (rules && HASH_WAS_ADDED(rules))
        return rules;
    json_decref(fields);
    free(rules);
    return NULL;
}

const struct counter_rules *counter_rules_from_text(const char *text) {
    if (!text || !*text)
        return NULL;
    struct counter_rules *rules;
    mutex_lock(&lock);
    HASH_FIND_STR(known, text, rules);
    if (!rules)
        rules = add(text);
    mutex_unlock(&lock);
    return rules;
}

bool counter_rules_from_json(json_t *fields, const struct counter_rules **rules) {
    char *text = json_dumps(fields, JSON_COMPACT | JSON_SORT_KEYS);
    *rules = counter_rules_from_text(text);
    free(text);
    return *rules || json_object_size(fields) == 0;
}

const char *counter_rules_text(const struct counter_rules *rules) {
    return rules ? rules->text : "";
}

struct counter_rule counter_rules_find(const struct counter_rules *rules, const char *field) {
    const json_t *declared = rules ? json_object_get(rules->fields, field) : NULL;
    if (json_number_value(declared) > 0)
        return (struct counter_rule){.kind = COUNTER_WRAPPING, .wrap = json_number_value(declared)};
    return (struct counter_rule){.kind = declared ? COUNTER_DAILY : COUNTER_LIFETIME};
}
