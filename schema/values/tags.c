#include "schema/values/tags.h"

#include <string.h>

#include "base/text.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/number_text.h"

struct device_tag device_tag_of(const char *key, const char *value) {
    return (struct device_tag){
        .key = key, .key_length = strlen(key), .value = value, .value_length = strlen(value)};
}

static bool is_printable(const char *text, size_t length) {
    bool is_ascii = true;
    for (size_t i = 0; i < length; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == 0x7F)
            return false;
        is_ascii = is_ascii && (unsigned char)text[i] < 0x80;
    }
    return is_ascii || bson_utf8_validate(text, length, false);
}

bool device_tag_check(struct device_tag tag, struct error *error) {
    if (tag.key_length == 0 || tag.key_length > TAG_KEY_MAX ||
        !is_printable(tag.key, tag.key_length))
        return FAIL(error, "a tag's name is 1 to %d bytes of UTF-8 without control characters",
                    TAG_KEY_MAX);
    if (tag.key_length == strlen("time") && memcmp(tag.key, "time", tag.key_length) == 0)
        return FAIL(error, "a tag cannot be called time");
    return (tag.value_length <= TAG_VALUE_MAX && is_printable(tag.value, tag.value_length)) ||
           FAIL(error, "the tag \"%.*s\" takes up to %d bytes of UTF-8 without control characters",
                (int)tag.key_length, tag.key, TAG_VALUE_MAX);
}

bool tags_next(const char **tags, struct device_tag *tag) {
    const char *tab = strchr(*tags, '\t');
    const char *end = tab ? strchr(tab, '\n') : NULL;
    if (!end)
        return false;
    *tag = (struct device_tag){.key = *tags,
                               .key_length = (size_t)(tab - *tags),
                               .value = tab + 1,
                               .value_length = (size_t)(end - tab - 1)};
    *tags = end + 1;
    return true;
}

static int compare_key(struct device_tag tag, const char *key, size_t length) {
    int order = memcmp(tag.key, key, MIN_OF(tag.key_length, length));
    return order ? order : (tag.key_length > length) - (tag.key_length < length);
}

struct device_tag tags_find(const char *tags, const char *key, size_t key_length) {
    for (struct device_tag tag; tags_next(&tags, &tag);)
        if (compare_key(tag, key, key_length) == 0)
            return tag;
    return (struct device_tag){.key = key, .key_length = key_length, .value = ""};
}

bool tags_have(const char *tags, struct device_tag tag) {
    struct device_tag found = tags_find(tags, tag.key, tag.key_length);
    return found.value_length == tag.value_length &&
           memcmp(found.value, tag.value, tag.value_length) == 0;
}

bool tags_include(const char *tags, const char *wanted) {
    if (strcmp(tags, wanted) == 0)
        return true;
    for (struct device_tag tag; tags_next(&wanted, &tag);)
        if (!tags_have(tags, tag))
            return false;
    return true;
}

bool tags_put(char tags[TAGS_SIZE], struct device_tag tag, struct error *error) {
    if (!device_tag_check(tag, error))
        return false;
    size_t start = 0; /* these two enclose what it replaces */
    size_t end = 0;
    size_t others = 0;
    const char *at = tags;
    for (struct device_tag old; tags_next(&at, &old);) {
        int order = compare_key(old, tag.key, tag.key_length);
        start = order < 0 ? (size_t)(at - tags) : start;
        end = order <= 0 ? (size_t)(at - tags) : end;
        others += order != 0;
    }
    size_t rest = (size_t)(at - tags) - end;
    size_t size = tag.value_length > 0 ? tag.key_length + tag.value_length + 2 : 0;
    if (size > 0 && (others >= TAGS_MAX || start + size + rest >= TAGS_SIZE))
        return FAIL(error, "a device has at most %d tags, of %d bytes together", TAGS_MAX,
                    TAGS_SIZE - 2 * TAGS_MAX - 1);
    memmove(tags + start + size, tags + end, rest + 1);
    if (size > 0) {
        char *tab = mempcpy(tags + start, tag.key, tag.key_length);
        *tab = '\t';
        *(char *)mempcpy(tab + 1, tag.value, tag.value_length) = '\n';
    }
    return true;
}

void tags_update(char tags[TAGS_SIZE], const char *more) {
    struct error unused;
    for (struct device_tag tag; tags_next(&more, &tag);)
        (void)!tags_put(tags, tag, &unused);
}

/* People write floor numbers and the like without quotes. */
static bool read_value(const char *key, json_t *value, char digits[REAL_TEXT_SIZE],
                       struct device_tag *tag, struct error *error) {
    const char *text = json_is_null(value) ? "" : json_string_value(value);
    if (json_is_integer(value)) {
        text_format(digits, REAL_TEXT_SIZE, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        text = digits;
    }
    *tag = device_tag_of(key, text ? text : "");
    return device_tag_check(*tag, error) &&
           (text || FAIL(error, "the tag \"%s\" must be a text", key));
}

static bool check_object(json_t *tags, struct error *error) {
    return json_is_object(tags) ||
           FAIL(error, "\"tags\" must be an object, as in {\"building\": \"north\"}");
}

bool tags_apply(char tags[TAGS_SIZE], json_t *changes, struct error *error) {
    const char *key;
    json_t *value;
    char digits[REAL_TEXT_SIZE];
    struct device_tag tag;
    /* Removals come first, as they make room. */
    for (int sets = 0; sets <= 1; sets++)
        json_object_foreach (changes, key, value)
            if (!read_value(key, value, digits, &tag, error) ||
                ((tag.value_length > 0) == sets && !tags_put(tags, tag, error)))
                return false;
    return check_object(changes, error);
}

void tags_spell(char *tags) {
    for (char *at = tags; (at = strpbrk(at, "\t\n"));)
        *at = (char)(*at == '\t' ? '=' : (at[1] ? ',' : '\0'));
}

json_t *tags_describe(const char *tags) {
    json_t *object = json_object();
    for (struct device_tag tag; tags_next(&tags, &tag);) {
        if (json_object_setn_new(object, tag.key, tag.key_length,
                                 json_stringn(tag.value, tag.value_length)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

void tags_read(char tags[TAGS_SIZE], const bson_t *record, const char *member) {
    bson_t document;
    bson_iter_t iter;
    struct error unused;
    char key[TAG_KEY_MAX + 1];
    size_t length;
    tags[0] = '\0';
    if (!document_child(record, member, &document) || !bson_iter_init(&iter, &document))
        return;
    while (bson_iter_next(&iter))
        if (BSON_ITER_HOLDS_UTF8(&iter) &&
            key_unescape(bson_iter_key(&iter), key, sizeof key, &length))
            (void)!tags_put(tags, device_tag_of(key, bson_iter_utf8(&iter, NULL)), &unused);
}

static void escape(struct device_tag tag, char escaped[KEY_SIZE]) {
    char key[TAG_KEY_MAX + 1];
    *(char *)mempcpy(key, tag.key, MIN_OF(tag.key_length, TAG_KEY_MAX)) = '\0';
    (void)key_escape(key, false, escaped);
}

void tags_append(bson_t *record, const char *member, const char *tags) {
    bson_t document = BSON_INITIALIZER;
    char key[KEY_SIZE];
    for (struct device_tag tag; tags_next(&tags, &tag);) {
        escape(tag, key);
        /* It fails only at 2 GiB. */
        (void)bson_append_utf8(&document, key, -1, tag.value, (int)tag.value_length);
    }
    BCON_APPEND(record, member, BCON_DOCUMENT(&document));
    bson_destroy(&document);
}

void tag_path_format(const char *member, struct device_tag tag, char path[TAG_PATH_SIZE]) {
    char key[KEY_SIZE];
    escape(tag, key);
    text_format(path, TAG_PATH_SIZE, "%s.%s", member, key);
}

static bool add_choices(json_t *choices, const char *key, json_t *given, struct error *error) {
    char digits[REAL_TEXT_SIZE];
    struct device_tag tag;
    size_t count = json_array_size(given);
    for (size_t i = 0; i < MAX_OF(count, 1); i++)
        if (!read_value(key, count > 0 ? json_array_get(given, i) : given, digits, &tag, error) ||
            !(json_object_set_new(choices, tag.value, json_true()) == 0 || FAIL_MEMORY(error)))
            return false;
    return true;
}

bool tag_filter_read(json_t *given, json_t **filter, struct error *error) {
    const char *key;
    json_t *values;
    if (!check_object(given, error) || !((*filter = json_object()) || FAIL_MEMORY(error)))
        return false;
    json_object_foreach (given, key, values)
        if (!(json_object_set_new(*filter, key, json_object()) == 0 || FAIL_MEMORY(error)) ||
            !add_choices(json_object_get(*filter, key), key, values, error))
            return false;
    return json_object_size(given) <= TAGS_MAX || FAIL(error, "give at most %d tags", TAGS_MAX);
}

bool tag_filter_passes(json_t *filter, const char *tags) {
    const char *key;
    json_t *choices;
    json_object_foreach (filter, key, choices) {
        struct device_tag tag = tags_find(tags, key, strlen(key));
        if (json_is_true(choices) ? tag.value_length == 0
                                  : !json_object_getn(choices, tag.value, tag.value_length))
            return false;
    }
    return true;
}
