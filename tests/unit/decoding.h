/* Types and decoded points, written as JSON with ' for ". */
#pragma once

#include "base/text.h"
#include "schema/decode/decode.h"
#include "schema/values/row.h"
#include "tests/unit/unit.h"

#define ARRIVAL_MS INT64_C(1750000000000)

static inline char *requote(const char *text) {
    char *copy = strdup(text);
    require(copy);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    return copy;
}

static inline struct types *parse_types(const char *text, struct error *error) {
    char *json = requote(text);
    struct types *types = types_parse(
        &(struct types_source){json, strlen(json), .defaults.shape = {200, 1000}}, error);
    free(json);
    return types;
}

/* One type on d/{device}. `settings` is empty, or starts with a comma. */
static inline struct types *one_type(const char *settings, struct error *error) {
    char text[2048];
    text_format(text, sizeof text, "{'types': [{'name': 't', 'topic': 'd/{device}' %s}]}",
                settings);
    return parse_types(text, error);
}

enum { OUTPUT_SIZE = 1024 };

/* Writes each row without its time, spaces and double quotes. */
static inline bool describe_point(void *output, const struct point *point) {
    bson_t row;
    bson_t fields = BSON_INITIALIZER;
    require(bson_init_static(&row, point->row, row_size(point->row)));
    bson_copy_to_excluding_noinit(&row, &fields, "time", NULL);
    char *json = bson_as_relaxed_extended_json(&fields, NULL);
    size_t used = strlen(output);
    for (const char *at = json; *at && used < OUTPUT_SIZE - 1; at++)
        if (*at != ' ')
            ((char *)output)[used++] = (char)(*at == '"' ? '\'' : *at);
    bson_free(json);
    bson_destroy(&fields);
    return true;
}

static inline void check_bytes(const char *settings, const char *bytes, size_t size,
                               const char *points, const char *problem) {
    struct error error;
    struct types *types = one_type(settings, &error);
    require(types);
    char output[OUTPUT_SIZE] = "";
    struct message message = {ARRIVAL_MS, "d/1", "", "", (const uint8_t *)bytes, size, size};
    struct decode_result result;
    require(decode_message(types, &message, &(struct point_sink){describe_point, output}, &result));
    assert_string_equal(output, points);
    assert_int_equal(result.problems.count > 0, problem != NULL);
    if (problem)
        assert_says(result.problems.first.message, problem);
    types_release(types);
}

static inline void check(const char *settings, const char *payload, const char *points,
                         const char *problem) {
    char *bytes = requote(payload);
    check_bytes(settings, bytes, strlen(bytes), points, problem);
    free(bytes);
}
