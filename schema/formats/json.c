/* JSON, with the two faults of firmware that have only one reading mended. */
#include "schema/formats/payload.h"

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/values/json_text.h"

#include <ctype.h>
#include <string.h>

enum { FLAGS = JSON_DECODE_ANY | JSON_ALLOW_NUL, WORD_SIZE = 400 };

static size_t word_span(const char *at, size_t size) {
    size_t span = 0;
    while (span < size && (isalnum((unsigned char)at[span]) || at[span] == '+' || at[span] == '-' ||
                           at[span] == '.'))
        span++;
    return span;
}

static bool append_mended_word(struct buffer *out, const char *at, size_t span) {
    static const char *const NOT_FINITE[] = {"nan", "inf", "infinity", "ovf", NULL};
    char word[WORD_SIZE];
    if (text_format(word, sizeof word, "%.*s", (int)span, at) != span)
        return buffer_append(out, at, span);
    const char *digits = word + (word[0] == '-' || word[0] == '+');
    int64_t integer;
    if (text_find_word(NOT_FINITE, digits) >= 0)
        return buffer_append(out, "null", 4);
    if (*digits && digits[strspn(digits, "0123456789")] == '\0' && !parse_integer(word, &integer))
        return buffer_append(out, "\"", 1) && buffer_append(out, at, span) &&
               buffer_append(out, "\"", 1);
    return buffer_append(out, at, span);
}

/* Bare nan, inf and Arduino's ovf become null, and integers beyond int64 become text. */
static bool mend(const char *text, size_t size, struct buffer *out) {
    for (size_t at = 0, span; at < size; at += span) {
        bool ok;
        if ((span = word_span(text + at, size - at)) > 0) {
            ok = append_mended_word(out, text + at, span);
        } else {
            span = text[at] == '"' ? json_string_span(text + at, size - at) : 1;
            ok = buffer_append(out, text + at, span);
        }
        if (!ok)
            return false;
    }
    return true;
}

/* A value that is not JSON, such as ON or +07.5. A word is a reading only if it is expected. */
static json_t *parse_bare(const struct payload *payload) {
    if (payload->bytes[0] == '{' || payload->bytes[0] == '[')
        return NULL;
    if (payload->takes_words ||
        prototype_find(payload->prototype, payload->field, strlen(payload->field)))
        return json_stringn(payload->bytes, payload->size);
    char word[WORD_SIZE];
    int64_t integer;
    double real;
    if (payload->size >= sizeof word ||
        text_format(word, sizeof word, "%.*s", (int)payload->size, payload->bytes) != payload->size)
        return NULL;
    if (parse_integer(word, &integer))
        return json_integer(integer);
    return parse_real(word, &real) ? json_real(real) : NULL;
}

static void describe(const json_error_t *problem, size_t offset, struct error *error) {
    if (json_error_code(problem) == json_error_invalid_utf8)
        error_set(error, "the payload is not UTF-8; set \"charset\" in its type");
    else if (json_error_code(problem) == json_error_premature_end_of_input)
        error_set(error, "the JSON ends early: %s", problem->text);
    else
        error_set(error, "not JSON: %s, at byte %zu", problem->text,
                  offset + (size_t)problem->position);
}

static json_t *parse(const struct payload *payload, size_t offset, size_t size,
                     struct error *error) {
    json_error_t problem;
    json_t *root = json_text_parse(payload->bytes + offset, size, FLAGS, &problem);
    if (root)
        return root;
    struct buffer mended = {0};
    if (size > 0 && mend(payload->bytes + offset, size, &mended))
        root = json_text_parse((const char *)mended.data, mended.size, FLAGS, &problem);
    buffer_free(&mended);
    if (!root)
        describe(&problem, offset, error);
    return root;
}

/* Weighs a value before jansson builds it. Returns where it ends: at the comma or bracket that
 * follows it, or at the end of the payload. */
static size_t survey(const struct payload *payload, size_t at, size_t *weight) {
    *weight = WEIGHT_NUMBER;
    for (size_t depth = 0; at < payload->size; at++) {
        char c = payload->bytes[at];
        if (depth == 0 && (c == ',' || c == ']' || c == '}'))
            break;
        if (c == '"') {
            at += json_string_span(payload->bytes + at, payload->size - at) - 1;
            *weight += WEIGHT_TEXT;
        } else if (c == '[' || c == '{') {
            depth++;
            *weight += c == '[' ? WEIGHT_ARRAY : WEIGHT_OBJECT;
        } else {
            depth -= c == ']' || c == '}';
            *weight += c == ',' ? WEIGHT_NUMBER : 0;
        }
    }
    return at;
}

static json_t *parse_long_batch(struct payload *payload, struct error *error) {
    json_t *list = json_array();
    bool ok = list || FAIL_MEMORY(error);
    size_t end = 0;
    payload->was_long = true;
    do {
        size_t weight;
        size_t start = end + 1;
        end = survey(payload, start, &weight);
        json_t *item = ok && format_weigh(payload, weight, error)
                           ? parse(payload, start, end - start, error)
                           : NULL;
        ok = item && format_add_reading(payload, list, item, error);
    } while (ok && end < payload->size && payload->bytes[end] == ',');
    if (ok && end == payload->size)
        ok = FAIL(error, "the JSON ends early: ']' expected");
    else if (ok && (payload->bytes[end] != ']' || end + 1 < payload->size))
        ok = FAIL(error, "not JSON: the list must end with the payload, at byte %zu", end + 1);
    return format_result(list, ok);
}

json_t *format_parse_json(struct payload *payload, struct error *error) {
    size_t weight = 0;
    if (payload->size > WEIGHT_LONG_BATCH / WEIGHT_ARRAY)
        (void)survey(payload, 0, &weight);
    if (payload->is_batch && payload->bytes[0] == '[' && weight > WEIGHT_LONG_BATCH)
        return parse_long_batch(payload, error);
    if (!format_weigh(payload, weight, error))
        return NULL;
    json_t *root = parse(payload, 0, payload->size, error);
    return root ? root : parse_bare(payload);
}
