#include "schema/values/json_text.h"

#include <math.h>

#include "base/text.h"
#include "schema/time/timestamp.h"
#include "schema/values/key.h"
#include "schema/values/number_text.h"
#include "schema/values/selection.h"

static int append_bytes(const char *bytes, size_t size, void *out) {
    return buffer_append(out, bytes, size) ? 0 : -1;
}

bool json_text_string(struct buffer *out, const char *text, size_t length) {
    bool is_plain = true;
    for (size_t i = 0; i < length; i++)
        is_plain &= (unsigned char)text[i] >= ' ' && text[i] != '"' && text[i] != '\\';
    if (is_plain && buffer_reserve(out, length + 2)) {
        out->data[out->size] = out->data[out->size + length + 1] = '"';
        memcpy(out->data + out->size + 1, text, length);
        out->size += length + 2;
        return true;
    }
    json_t *string = json_stringn_nocheck(text, length);
    bool ok = string && json_dump_callback(string, append_bytes, out, JSON_ENCODE_ANY) == 0;
    json_decref(string);
    return ok;
}

bool json_text_key(struct buffer *out, const char *key, size_t length) {
    return (out->data[out->size - 1] == '{' || json_text_raw(out, ",")) &&
           json_text_string(out, key, length) && json_text_raw(out, ":");
}

bool json_text_member(struct buffer *out, const char *key, json_t *value) {
    return json_text_key(out, key, strlen(key)) && json_text_append(out, value);
}

bool json_text_integer(struct buffer *out, int64_t integer) {
    char text[REAL_TEXT_SIZE];
    char *at = text + sizeof text;
    uint64_t rest = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do
        *--at = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (integer < 0)
        *--at = '-';
    return buffer_append(out, at, (size_t)(text + sizeof text - at));
}

bool json_text_real(struct buffer *out, double real) {
    char text[REAL_TEXT_SIZE];
    if (!isfinite(real))
        return json_text_raw(out, "null");
    number_format(real, text);
    return json_text_raw(out, text) && (strpbrk(text, ".e") || json_text_raw(out, ".0"));
}

bool json_text_time(struct buffer *out, int64_t ms) {
    char text[TIMESTAMP_TEXT_SIZE];
    timestamp_format(ms, text);
    return json_text_string(out, text, strlen(text));
}

bool json_text_value(struct buffer *out, const bson_iter_t *value) {
    if (BSON_ITER_HOLDS_INT(value))
        return json_text_integer(out, bson_iter_as_int64(value));
    if (BSON_ITER_HOLDS_DOUBLE(value))
        return json_text_real(out, bson_iter_double(value));
    json_t *json = json_from_bson(value);
    bool ok = json_text_append(out, json);
    json_decref(json);
    return ok;
}

static bool write_field(void *out, const char *name, size_t length, const bson_iter_t *value) {
    return bson_utf8_validate(name, length, false) && json_text_key(out, name, length) &&
           json_text_value(out, value);
}

bool json_text_row(struct buffer *out, const uint8_t *row, int64_t seq, json_t *names) {
    bson_iter_t sent;
    return (seq < 0 ? json_text_raw(out, "{\"time\":")
                    : json_text_raw(out, "{\"seq\":") && json_text_integer(out, seq) &&
                          json_text_raw(out, ",\"time\":")) &&
           json_text_time(out, row_time(row)) &&
           (!row_clock(row, &sent) ||
            (json_text_raw(out, ",\"" ROW_CLOCK "\":") && json_text_value(out, &sent))) &&
           json_text_raw(out, ",\"fields\":{") &&
           selection_visit_row(
               &(struct selection){.names = names, .visit = write_field, .context = out}, row) &&
           json_text_raw(out, "}}");
}

static bool append_object(struct buffer *out, json_t *object) {
    const char *key;
    json_t *value;
    if (!json_text_raw(out, "{"))
        return false;
    json_object_foreach (object, key, value)
        if (!json_text_member(out, key, value))
            return false;
    return json_text_raw(out, "}");
}

bool json_text_append(struct buffer *out, json_t *value) {
    if (json_is_object(value))
        return append_object(out, value);
    if (json_is_array(value)) {
        bool ok = json_text_raw(out, "[");
        for (size_t i = 0; ok && i < json_array_size(value); i++)
            ok =
                json_text_raw(out, i ? "," : "") && json_text_append(out, json_array_get(value, i));
        return ok && json_text_raw(out, "]");
    }
    if (json_is_string(value))
        return json_text_string(out, json_string_value(value), json_string_length(value));
    if (json_is_number(value))
        return json_is_real(value) ? json_text_real(out, json_real_value(value))
                                   : json_text_integer(out, json_integer_value(value));
    return value && json_dump_callback(value, append_bytes, out, JSON_ENCODE_ANY) == 0;
}

static json_t *convert(const bson_iter_t *value, int depth);

static json_t *convert_children(const bson_iter_t *value, int depth) {
    bson_iter_t child;
    if (depth > NESTING_MAX || !bson_iter_recurse(value, &child))
        return json_null();
    json_t *parent = BSON_ITER_HOLDS_ARRAY(value) ? json_array() : json_object();
    while (parent && bson_iter_next(&child)) {
        char name[FIELD_NAME_MAX + 1];
        size_t length;
        if (!key_unescape(bson_iter_key(&child), name, sizeof name, &length))
            continue;
        json_t *item = convert(&child, depth + 1);
        if ((json_is_array(parent) ? json_array_append_new(parent, item)
                                   : json_object_set_new(parent, name, item)) != 0) {
            json_decref(parent);
            return NULL;
        }
    }
    return parent;
}

/* What ringstore never stores, someone else put there: it shows as null. */
static json_t *convert(const bson_iter_t *value, int depth) {
    json_t *json = NULL;
    if (BSON_ITER_HOLDS_INT(value))
        return json_integer(bson_iter_as_int64(value));
    if (BSON_ITER_HOLDS_BOOL(value))
        return json_boolean(bson_iter_bool(value));
    if (BSON_ITER_HOLDS_ARRAY(value) || BSON_ITER_HOLDS_DOCUMENT(value))
        return convert_children(value, depth);
    if (BSON_ITER_HOLDS_DATE_TIME(value))
        return json_from_time(bson_iter_date_time(value));
    if (BSON_ITER_HOLDS_DOUBLE(value))
        json = json_real(bson_iter_double(value));
    if (BSON_ITER_HOLDS_UTF8(value)) {
        uint32_t length;
        const char *text = bson_iter_utf8(value, &length);
        json = json_stringn(text, length);
    }
    return json ? json : json_null();
}

json_t *json_from_bson(const bson_iter_t *value) {
    return convert(value, 0);
}

json_t *json_at_path(const bson_t *document, const char *path) {
    bson_iter_t iter;
    bson_iter_t found;
    return bson_iter_init(&iter, document) && bson_iter_find_descendant(&iter, path, &found)
               ? json_from_bson(&found)
               : NULL;
}

json_t *json_from_document(const bson_t *document) {
    char *text = bson_as_relaxed_extended_json(document, NULL);
    json_t *json = text ? json_loads(text, 0, NULL) : NULL;
    bson_free(text);
    return json;
}

json_t *json_from_time(int64_t ms) {
    char text[TIMESTAMP_TEXT_SIZE];
    timestamp_format(ms, text);
    return json_string_nocheck(text);
}

static bool add_field(void *fields, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    return json_object_set_new(fields, name, json_from_bson(value)) == 0;
}

json_t *json_from_row(const uint8_t *row, int64_t seq, json_t *names) {
    struct selection selection = {names, false, add_field, json_object()};
    json_t *point = json_object();
    bson_iter_t sent;
    bool ok = (seq < 0 || json_object_set_new(point, "seq", json_integer(seq)) == 0) &&
              json_object_set_new(point, "time", json_from_time(row_time(row))) == 0 &&
              (!row_clock(row, &sent) ||
               json_object_set_new(point, ROW_CLOCK, json_from_bson(&sent)) == 0) &&
              json_object_set(point, "fields", selection.context) == 0 &&
              selection_visit_row(&selection, row);
    json_decref(selection.context);
    if (ok)
        return point;
    json_decref(point);
    return NULL;
}

size_t json_string_span(const char *at, size_t size) {
    size_t span = 1;
    while (span < size && at[span] != '"')
        span += at[span] == '\\' ? 2 : 1;
    return MIN_OF(span + 1, size);
}

json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem) {
    int depth = 0;
    size_t at = 0;
    for (; size > JSON_DEPTH_MAX && at < size && depth >= 0 && depth <= JSON_DEPTH_MAX;
         at += text[at] == '"' ? json_string_span(text + at, size - at) : 1)
        depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
    if (depth <= JSON_DEPTH_MAX)
        return json_loadb(text, size, flags, problem);
    /* The part up to there gives the position, or an earlier mistake. */
    json_t *first = json_loadb(text, at, flags, problem);
    if (!first && problem && json_error_code(problem) == json_error_premature_end_of_input) {
        text_format(problem->text, sizeof problem->text, "more than %d levels are nested",
                    JSON_DEPTH_MAX);
        problem->text[sizeof problem->text - 1] = json_error_stack_overflow;
    }
    return first;
}
