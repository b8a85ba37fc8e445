/* Points as the API shows them. */
#pragma once

#include "base/buffer.h"

#include <bson/bson.h>
#include <jansson.h>
#include <string.h>

/* json_loadb, but for JSON that is nested at most so deeply. jansson and much of our own code
 * recurse, and its own limit of 2,048 would overflow a small stack. */
enum { JSON_DEPTH_MAX = 128 };
json_t *json_text_parse(const char *text, size_t size, size_t flags, json_error_t *problem);

/* Appends compact JSON. Numbers get their shortest exact digits, which jansson does not give. */
MUST_USE bool json_text_append(struct buffer *out, json_t *value);

/* Appends a member to the object that `out` has begun, after a comma unless it is the first. */
MUST_USE bool json_text_member(struct buffer *out, const char *key, json_t *value);
static inline MUST_USE bool json_text_raw(struct buffer *out, const char *text) {
    return buffer_append(out, text, strlen(text));
}

/* These write what json_text_append would, without a tree. */

/* The text must be UTF-8. */
MUST_USE bool json_text_string(struct buffer *out, const char *text, size_t length);
/* The key of a member, as json_text_member writes it. */
MUST_USE bool json_text_key(struct buffer *out, const char *key, size_t length);
MUST_USE bool json_text_integer(struct buffer *out, int64_t integer);
/* null for what is not finite. */
MUST_USE bool json_text_real(struct buffer *out, double real);
MUST_USE bool json_text_time(struct buffer *out, int64_t ms);
MUST_USE bool json_text_value(struct buffer *out, const bson_iter_t *value);
/* The same as json_from_row gives. */
MUST_USE bool json_text_row(struct buffer *out, const uint8_t *row, int64_t seq, json_t *names);

/* These return new references, or NULL when out of memory. */
json_t *json_from_bson(const bson_iter_t *value);
json_t *json_from_document(const bson_t *document); /* with its keys as they are */
json_t *json_from_time(int64_t ms);

/* A new reference to the value at a dotted path, or NULL if there is none. */
json_t *json_at_path(const bson_t *document, const char *path);

/* {"seq", "time", "_clock", "fields"}, with flat field names. A negative seq is left out. */
json_t *json_from_row(const uint8_t *row, int64_t seq, json_t *names);

/* The bytes of a JSON string that starts at `at`, with both quotes. */
size_t json_string_span(const char *at, size_t size);
