#include "schema/formats/line_protocol.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "schema/values/limits.h"
#include "schema/values/tags.h"

/* The part of one line that is yet to be read. `out` has room for all of it. */
struct cursor {
    const char *at;
    const char *end;
    char *out;
    struct error *error;
};

enum { COMMA = 1, SPACE = 2, EQUALS = 4, QUOTE = 8, BACKSLASH = 16 };
static const uint8_t SIGNS[256] = {
    [','] = COMMA, [' '] = SPACE, ['='] = EQUALS, ['"'] = QUOTE, ['\\'] = BACKSLASH};

static unsigned sign_at(const char *at) {
    return SIGNS[(unsigned char)*at];
}

static bool take(struct cursor *cursor, char wanted) {
    bool is_found = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += is_found;
    return is_found;
}

static void skip_spaces(struct cursor *cursor) {
    while (take(cursor, ' '))
        continue;
}

/* Copies what comes before one of the `stops`, without the backslashes before `escaped` signs. */
static char *scan(struct cursor *cursor, unsigned stops, unsigned escaped, size_t *length) {
    char *text = cursor->out;
    char *out = text;
    const char *at = cursor->at;
    for (; at < cursor->end && !(sign_at(at) & stops); at++) {
        at += *at == '\\' && at + 1 < cursor->end && sign_at(at + 1) & escaped;
        *out++ = *at;
    }
    *length = (size_t)(out - text);
    *out = '\0';
    cursor->out = out + 1;
    cursor->at = at;
    return text;
}

static bool read_integer(char *word, size_t size, struct line_pair *field) {
    size_t sign = *word == '-';
    if (size < 2 + sign || strspn(word + sign, "0123456789") != size - 1 - sign)
        return false;
    word[size - 1] = '\0';
    field->text_length--;
    /* As in any payload, one of more than 64 bits is kept as text. */
    field->kind = parse_integer(word, &field->integer) ? LINE_INTEGER : LINE_TEXT;
    return true;
}

static bool read_bare(char *word, size_t size, struct line_pair *field) {
    if (size == 0 || strlen(word) != size)
        return false;
    if (word[size - 1] == 'i' || word[size - 1] == 'u')
        return read_integer(word, size, field);
    field->kind = LINE_FLOAT;
    if (parse_real(word, &field->real))
        return true;
    int truth = text_find_word((const char *[]){"f", "false", "t", "true", NULL}, word);
    field->integer = truth >= 2;
    field->kind = truth >= 0 ? LINE_BOOLEAN : LINE_NO_VALUE;
    return truth >= 0 ||
           text_find_word((const char *[]){"nan", "-nan", "inf", "-inf", "+inf", NULL}, word) >= 0;
}

static bool scan_value(struct cursor *cursor, struct line_pair *field) {
    if (take(cursor, '"')) {
        field->text = scan(cursor, QUOTE, QUOTE | BACKSLASH, &field->text_length);
        return take(cursor, '"') || FAIL(cursor->error, "a quote is not closed");
    }
    char *word = scan(cursor, COMMA | SPACE, 0, &field->text_length);
    field->text = word;
    return read_bare(word, field->text_length, field) ||
           FAIL(cursor->error, "\"%.40s\" is not a value; text goes in double quotes", word);
}

static bool scan_pair(struct cursor *cursor, struct buffer *pairs, bool is_tag) {
    struct line_pair pair = {.kind = LINE_TEXT};
    const char *what = is_tag ? "tag" : "field";
    if (pairs->size == FIELDS_MAX * sizeof pair)
        return FAIL(cursor->error, "a line has more than %d %ss", FIELDS_MAX, what);
    pair.name = scan(cursor, EQUALS | COMMA | SPACE, EQUALS | COMMA | SPACE, &pair.name_length);
    if (pair.name_length == 0 || !take(cursor, '='))
        return FAIL(cursor->error, "expected a %s as name=value", what);
    if (is_tag)
        pair.text = scan(cursor, COMMA | SPACE, EQUALS | COMMA | SPACE, &pair.text_length);
    return (is_tag || scan_value(cursor, &pair)) &&
           (buffer_append(pairs, &pair, sizeof pair) || FAIL_MEMORY(cursor->error));
}

/* At the first space that has no backslash before it. */
static const char *end_of_key(const char *start, const char *end) {
    const char *at = start;
    while ((at = memchr(at, ' ', (size_t)(end - at))) && at > start && at[-1] == '\\')
        at++;
    return at ? at : end;
}

/* Where a line ends that has quotes in its fields. NULL if one is not closed before `end`. */
static const char *end_after_quotes(const char *fields, const char *end) {
    bool is_quoted = false;
    const char *at = fields;
    for (; at < end && (is_quoted || *at != '\n'); at++) {
        if (*at == '\\' && at + 1 < end && (is_quoted || at[1] == '='))
            at += is_quoted ? 1 : 1 + (at + 2 < end && at[2] == '"');
        else if (*at == '"')
            is_quoted = !is_quoted && at[-1] == '=';
    }
    return is_quoted ? NULL : at;
}

static bool scan_fields(struct line_scanner *scanner, struct line *line, struct error *error) {
    scanner->texts.size = scanner->fields.size = 0;
    if (line->size >= LINE_SIZE_MAX)
        return FAIL(error, "a line is over the limit of 1 MiB");
    if (!buffer_reserve(&scanner->texts, line->size + 4))
        return FAIL_MEMORY(error);
    struct cursor cursor = {.at = line->start + line->key_size,
                            .end = line->start + line->size,
                            .out = (char *)scanner->texts.data + line->key_size + 1,
                            .error = error};
    skip_spaces(&cursor);
    do {
        if (!scan_pair(&cursor, &scanner->fields, false))
            return false;
    } while (take(&cursor, ','));
    line->fields = (struct line_pair *)(void *)scanner->fields.data;
    line->field_count = scanner->fields.size / sizeof *line->fields;
    bool is_apart = cursor.at == cursor.end || *cursor.at == ' ';
    skip_spaces(&cursor);
    size_t length;
    const char *time = scan(&cursor, SPACE, 0, &length);
    line->has_time = length > 0;
    return (is_apart && cursor.at == cursor.end &&
            (!line->has_time || (strlen(time) == length && parse_integer(time, &line->time)))) ||
           FAIL(error, "only a whole number, the time, may follow the fields");
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\0';
}

static void take_line(struct line_scanner *scanner, struct line *line, const char *end) {
    size_t taken = (size_t)(end - scanner->at) + (end < scanner->end);
    scanner->unclosed_size -= MIN_OF(scanner->unclosed_size, taken);
    scanner->at += taken;
    while (end > line->start && is_blank(end[-1]))
        end--;
    line->size = (size_t)(end - line->start);
    line->key_size = MIN_OF(line->key_size, line->size);
}

/* A line with an unclosed quote, or one that is bad when read across line breaks, is bad by itself.
 * Those after it are then read as single lines, which keeps the time linear. */
static bool scan_across_breaks(struct line_scanner *scanner, struct line *line,
                               const char *first_end, struct error *error) {
    const char *limit = line->start + MIN_OF((size_t)(scanner->end - line->start), LINE_SIZE_MAX);
    const char *end = end_after_quotes(line->start + line->key_size, limit);
    struct line_scanner before = *scanner;
    if (end && end > first_end) {
        take_line(scanner, line, end);
        if (scan_fields(scanner, line, error)) {
            for (const char *at = first_end; at && at < end;
                 at = memchr(at + 1, '\n', (size_t)(end - at - 1)))
                scanner->lines_passed++;
            return true;
        }
    }
    scanner->at = before.at;
    scanner->unclosed_size = (size_t)((end ? end : limit) - scanner->at);
    return false;
}

enum line_outcome line_scan(struct line_scanner *scanner, struct line *line, struct error *error) {
    const char *start = scanner->at;
    for (; start < scanner->end && (is_blank(*start) || *start == '\n'); start++)
        scanner->lines_passed += *start == '\n';
    if (start == scanner->end) {
        scanner->at = start;
        return LINES_ENDED;
    }
    const char *end = memchr(start, '\n', (size_t)(scanner->end - start));
    end = end ? end : scanner->end;
    line->number = ++scanner->lines_passed;
    line->start = start;
    line->key_size = (size_t)(end_of_key(start, end) - start);
    if (*start != '#' && scanner->unclosed_size == 0 &&
        memchr(start + line->key_size, '"', (size_t)(end - start) - line->key_size) &&
        scan_across_breaks(scanner, line, end, error))
        return LINE_READ;
    take_line(scanner, line, end);
    if (*start == '#')
        return LINE_REMARK;
    return scan_fields(scanner, line, error) ? LINE_READ : LINE_BAD;
}

bool line_split_key(struct line_scanner *scanner, struct line *line, struct error *error) {
    struct cursor cursor = {.at = line->start,
                            .end = line->start + line->key_size,
                            .out = (char *)scanner->texts.data,
                            .error = error};
    scanner->tags.size = 0;
    line->measurement = scan(&cursor, COMMA, COMMA | SPACE, &line->measurement_length);
    while (take(&cursor, ','))
        if (!scan_pair(&cursor, &scanner->tags, true))
            return false;
    line->tags = (const struct line_pair *)(void *)scanner->tags.data;
    line->tag_count = scanner->tags.size / sizeof *line->tags;
    return line->measurement_length > 0 || FAIL(error, "the measurement is missing");
}

void line_scanner_free(struct line_scanner *scanner) {
    buffer_free(&scanner->texts);
    buffer_free(&scanner->fields);
    buffer_free(&scanner->tags);
}

bool line_append_escaped(struct buffer *out, const char *text, size_t length, const char *escaped) {
    if (!buffer_reserve(out, 2 * length))
        return false;
    for (size_t i = 0; i < length; i++) {
        if (text[i] && strchr(escaped, text[i]))
            out->data[out->size++] = '\\';
        out->data[out->size++] = (uint8_t)text[i];
    }
    return true;
}

bool line_key_write(struct buffer *out, const char *measurement, const char *tags) {
    bool ok = line_append_escaped(out, measurement, strlen(measurement), ", ");
    for (struct device_tag tag; ok && tags_next(&tags, &tag);)
        ok = buffer_append(out, ",", 1) &&
             line_append_escaped(out, tag.key, tag.key_length, ", =") &&
             buffer_append(out, "=", 1) &&
             line_append_escaped(out, tag.value, tag.value_length, ", =");
    return ok && buffer_append(out, "", 1);
}
