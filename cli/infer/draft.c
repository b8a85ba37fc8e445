#include "cli/infer/draft.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/infer/patterns.h"
#include "schema/decode/decode.h"
#include "schema/formats/payload.h"
#include "schema/types/value.h"
#include "schema/values/key.h"
#include "schema/values/row.h"

/* The pickiest first. */
static const char *const TRIED[] = {"senml", "json", "xml", "nmea", "influx", "value", "cbor"};

struct findings {
    json_t *datatype;
    size_t points;
    size_t positions;
};

static struct types *parse_one(json_t *type) {
    json_t *file = json_pack("{s[O]}", "types", type);
    char *text = json_dumps(file, 0);
    struct error unused;
    struct types *types =
        text
            ? types_parse(&(struct types_source){text, strlen(text), NULL, {{1, 1}, NULL}}, &unused)
            : NULL;
    free(text);
    json_decref(file);
    return types;
}

static const char *type_of(const bson_iter_t *value) {
    struct number number;
    if (BSON_ITER_HOLDS_BOOL(value))
        return "boolean";
    if (BSON_ITER_HOLDS_NUMBER(value))
        return "number";
    if (!BSON_ITER_HOLDS_UTF8(value))
        return "any";
    const char *text = bson_iter_utf8(value, NULL);
    return number_parse(text, SPELLING_TEXT, &number) && !number_looks_like_code(text, number)
               ? "number"
               : "string";
}

/* Objects are in the long form, which has no trouble with a field called "type". */
static bool declare(json_t *fields, bson_iter_t *iter, bool is_top) {
    bool ok = true;
    while (ok && bson_iter_next(iter)) {
        char name[FIELD_NAME_MAX + 1];
        size_t length;
        bson_iter_t inner;
        if ((is_top && key_is_reserved(bson_iter_key(iter))) ||
            !key_unescape(bson_iter_key(iter), name, sizeof name, &length) || length == 0)
            continue;
        json_t *earlier = json_object_get(fields, name);
        if (BSON_ITER_HOLDS_DOCUMENT(iter) && !json_is_string(earlier) &&
            bson_iter_recurse(iter, &inner)) {
            ok = (earlier ||
                  json_object_set_new(fields, name,
                                      json_pack("{sss{}}", "type", "object", "fields")) == 0) &&
                 declare(json_object_get(json_object_get(fields, name), "fields"), &inner, false);
        } else {
            bool agrees = !earlier || (json_is_string(earlier) &&
                                       strcmp(json_string_value(earlier), type_of(iter)) == 0);
            ok =
                json_object_set_new(fields, name, json_string(agrees ? type_of(iter) : "any")) == 0;
        }
    }
    return ok;
}

static void shorten(json_t *fields) {
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        json_t *inner = json_object_get(json_object_iter_value(at), "fields");
        shorten(inner);
        if (inner && !member_among(inner, (const char *[]){"type", NULL}).value)
            (void)json_object_iter_set(fields, at, inner);
    }
}

static bool note_point(void *context, const struct point *point) {
    struct findings *findings = context;
    bson_iter_t iter;
    double lat;
    double lon;
    findings->points++;
    findings->positions += row_position(point->row, &lat, &lon);
    return bson_iter_init_from_data(&iter, point->row, row_size(point->row)) &&
           declare(findings->datatype, &iter, true);
}

/* Whether at least half of the payloads give points. */
static bool decode_all(const struct types *types, const char *topic, json_t *payloads,
                       struct findings *findings) {
    size_t good = 0;
    for (size_t i = 0; types && i < json_array_size(payloads); i++) {
        json_t *payload = json_array_get(payloads, i);
        size_t size = json_string_length(payload);
        struct message message = {clock_wall_ms(),
                                  topic,
                                  "",
                                  "",
                                  (const uint8_t *)json_string_value(payload),
                                  size,
                                  size};
        struct decode_result result;
        good +=
            decode_message(types, &message,
                           &(struct point_sink){findings ? note_point : NULL, findings}, &result) &&
            result.points > 0;
    }
    return good > 0 && 2 * good >= json_array_size(payloads);
}

static void make_name(const char *pattern, json_t *types, char name[TYPE_NAME_MAX + 1]) {
    const char *word = pattern;
    while (*word == '{' || *word == '+' || *word == '/')
        word += strcspn(word, "/") + (strchr(word, '/') != NULL);
    int length = (int)MIN_OF(strcspn(word, "/"), 40);
    size_t size =
        text_format(name, 41, "%.*s", length > 0 ? length : 40, length > 0 ? word : "devices");
    for (size_t i = 0; i < json_array_size(types); i++)
        if (strcmp(json_string_value(json_object_get(json_array_get(types, i), "name")), name) == 0)
            text_format(name + size, TYPE_NAME_MAX + 1 - size, "-%zu", json_array_size(types) + 1);
}

static bool add_type(json_t *drafts, const char *format, const char *pattern, json_t *topics,
                     json_t *samples) {
    char name[TYPE_NAME_MAX + 1];
    make_name(pattern, drafts, name);
    json_t *type = json_pack("{ssssss}", "name", name, "topic", pattern, "format", format);
    struct types *types = parse_one(type);
    struct findings findings = {json_object()};
    for (size_t i = 0; i < json_array_size(topics); i++) {
        const char *topic = json_string_value(json_array_get(topics, i));
        (void)decode_all(types, topic, json_object_get(samples, topic), &findings);
    }
    types_release(types);
    shorten(findings.datatype);
    bool ok = (findings.positions < findings.points ||
               json_object_set_new(type, "kind", json_string("location")) == 0) &&
              json_object_set(type, "datatype", findings.datatype) == 0;
    /* Fields that cannot be declared as they are, are still inferred. */
    if (ok && !(types = parse_one(type)))
        (void)json_object_del(type, "datatype");
    if (ok)
        types_release(types);
    ok = ok && (findings.points == 0 || json_array_append(drafts, type) == 0);
    json_decref(findings.datatype);
    json_decref(type);
    return ok;
}

static bool is_structured(json_t *payloads) {
    const char *text = json_string_value(json_array_get(payloads, 0));
    size_t size = json_string_length(json_array_get(payloads, 0));
    text_trim(&text, &size);
    return *text == '{' || *text == '[';
}

/* Moves the topics that this format reads out of `left`, and drafts their types. */
static bool draft_format(json_t *drafts, const char *format, json_t *left, const char *filter) {
    json_t *probe =
        json_pack("{ssssss}", "name", "probe", "topic", "{device...}", "format", format);
    struct types *types = parse_one(probe);
    json_t *samples = json_object();
    bool is_bare = strcmp(format, "value") == 0;
    bool ok = types != NULL;
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(left, next, key, value) {
        bool is_other = is_structured(value) ? is_bare : strcmp(format, "json") == 0;
        if (ok && !is_other && decode_all(types, "probe", value, NULL))
            ok = json_object_set(samples, key, value) == 0 && json_object_del(left, key) == 0;
    }
    json_t *patterns = ok ? patterns_guess(samples, filter, is_bare) : NULL;
    ok = patterns != NULL;
    json_object_foreach (patterns, key, value)
        ok = ok && add_type(drafts, format, key, value, samples);
    json_decref(patterns);
    json_decref(samples);
    json_decref(probe);
    types_release(types);
    return ok;
}

json_t *draft_types(json_t *samples, const char *filter) {
    json_t *drafts = json_array();
    json_t *left = json_copy(samples);
    bool ok = left != NULL;
    for (size_t i = 0; ok && i < COUNT_OF(TRIED); i++)
        ok = draft_format(drafts, TRIED[i], left, filter);
    json_decref(left);
    return format_result(drafts, ok);
}
