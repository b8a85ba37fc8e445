#include "bridge/filters.h"

#include "base/buffer.h"
#include "base/text.h"
#include "schema/types/part.h"

#include <mosquitto.h>
#include <string.h>

static bool is_level(const char *at, char wildcard) {
    return at && at[0] == wildcard;
}

static const char *next_level(const char *at) {
    const char *slash = strchr(at, '/');
    return slash ? slash + 1 : NULL;
}

static bool same_level(const char *a, const char *b) {
    size_t length = strcspn(a, "/");
    return length == strcspn(b, "/") && memcmp(a, b, length) == 0;
}

static bool overlap(const char *a, const char *b) {
    /* No wildcard matches a leading $. */
    if ((a[0] == '$') != (b[0] == '$'))
        return false;
    for (; !is_level(a, '#') && !is_level(b, '#'); a = next_level(a), b = next_level(b)) {
        if (!a || !b)
            return a == b;
        if (!is_level(a, '+') && !is_level(b, '+') && !same_level(a, b))
            return false;
    }
    return true;
}

static bool add_level(struct buffer *filter, const char *level) {
    return buffer_append(filter, "/", 1) && buffer_append(filter, level, strcspn(level, "/"));
}

/* Frees what add_level has built. */
static json_t *finish(struct buffer *filter, bool ok) {
    json_t *text =
        ok && filter->data ? json_stringn((char *)filter->data + 1, filter->size - 1) : NULL;
    buffer_free(filter);
    return text;
}

/* The narrowest filter that covers two that overlap. */
static json_t *widen(const char *a, const char *b) {
    struct buffer wider = {0};
    bool ok = true;
    for (; a && b && !is_level(a, '#') && !is_level(b, '#'); a = next_level(a), b = next_level(b))
        ok = ok && add_level(&wider, same_level(a, b) ? a : "+");
    return finish(&wider, ok && ((!a && !b) || add_level(&wider, "#")));
}

/* Takes `filter` over. */
static bool merge_in(json_t *filters, json_t *filter) {
    for (size_t i = 0; filter && i < json_array_size(filters);) {
        const char *other = json_string_value(json_array_get(filters, i++));
        if (!overlap(other, json_string_value(filter)))
            continue;
        json_t *wider = widen(other, json_string_value(filter));
        json_decref(filter);
        filter = wider;
        (void)json_array_remove(filters, i - 1);
        i = 0;
    }
    return json_array_append_new(filters, filter) == 0;
}

static json_t *filter_of(const struct topic_pattern *pattern) {
    struct buffer filter = {0};
    bool ok = true;
    for (const struct topic_level *level = pattern->levels;
         level < pattern->levels + pattern->count; level++) {
        const char *wildcard = level->takes_rest ? "#" : "+";
        ok = ok && add_level(&filter, level->role == LEVEL_LITERAL ? level->text : wildcard);
    }
    return finish(&filter, ok);
}

static bool add_pattern(json_t *filters, const struct device_type *type,
                        const struct topic_pattern *pattern) {
    json_t *filter = filter_of(pattern);
    bool has_parts =
        filter && type->format->is_file && !pattern->levels[pattern->count - 1].takes_rest;
    bool ok =
        !has_parts || merge_in(filters, json_sprintf("%s" PART_FILTER, json_string_value(filter)));
    return merge_in(filters, filter) && ok;
}

json_t *filters_for_types(const struct types *types) {
    json_t *filters = json_array();
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        for (size_t topic = 0; topic < type->topic_count; topic++)
            if (!add_pattern(filters, type, &type->topics[topic])) {
                json_decref(filters);
                return NULL;
            }
    return filters;
}

static bool add_typed(json_t *filters, const char *filter, struct error *error) {
    if (!filter[0] || mosquitto_sub_topic_check(filter) != MOSQ_ERR_SUCCESS ||
        mosquitto_validate_utf8(filter, (int)strlen(filter)) != MOSQ_ERR_SUCCESS ||
        strpbrk(filter, "{}"))
        return FAIL(error, "\"%s\" is not a topic filter such as farm/north/+/data or farm/#",
                    filter);
    if (text_after(filter, "$share/"))
        return FAIL(error, "a shared subscription would put each device's readings out of order; "
                           "give each bridge topics of its own");
    for (size_t i = 0; i < json_array_size(filters); i++) {
        const char *other = json_string_value(json_array_get(filters, i));
        if (overlap(other, filter))
            return FAIL(error,
                        "%s and %s overlap, so messages could come twice; use one that covers both",
                        other, filter);
    }
    return json_array_append_new(filters, json_string(filter)) == 0 || FAIL_MEMORY(error);
}

json_t *filters_parse(const char *list, struct error *error) {
    json_t *filters = json_array();
    char *copy = strdup(list);
    bool ok = copy || FAIL_MEMORY(error);
    for (char *rest = copy; ok && rest;) {
        char *filter = text_copy_unquoted(strsep(&rest, ","));
        ok = filter ? add_typed(filters, filter, error) : FAIL_MEMORY(error);
        free(filter);
    }
    free(copy);
    if (!ok)
        json_decref(filters);
    return ok ? filters : NULL;
}

bool filters_ensure(json_t *filters, const char *filter) {
    bool covered = false;
    for (size_t i = 0; !covered && i < json_array_size(filters); i++) {
        json_t *other = json_array_get(filters, i);
        json_t *wider = overlap(json_string_value(other), filter)
                            ? widen(json_string_value(other), filter)
                            : NULL;
        covered = json_equal(wider, other);
        json_decref(wider);
    }
    return covered || json_array_append_new(filters, json_string(filter)) == 0;
}

bool filters_match(const json_t *filters, const char *topic) {
    for (size_t i = 0; i < json_array_size(filters); i++)
        if (overlap(json_string_value(json_array_get(filters, i)), topic))
            return true;
    return false;
}
