#include "schema/expressions/tokens.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

enum { SHOWN_MAX = 60 };

/* Only those that would be ambiguous as a name. */
static const char *const RESERVED[] = {"AND", "AS",    "FROM",   "GROUP",  "INTO",  "LIMIT",
                                       "OR",  "ORDER", "SELECT", "SLIMIT", "WHERE", "WITH"};

static void give_up(struct parser *parser) {
    parser->has_failed = true;
    parser->kind = TOKEN_END;
}

void parser_fail(struct parser *parser, const char *format, ...) {
    if (parser->has_failed)
        return;
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    text_vformat(cause, sizeof cause, format, arguments);
    va_end(arguments);
    size_t line = 1;
    size_t column = 1;
    for (const char *at = parser->text; at < parser->start; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xC0) != 0x80);
    }
    error_set(parser->arena->error, "%s at line %zu, char %zu", cause, line, column);
    give_up(parser);
}

void parser_expected(struct parser *parser, const char *what) {
    char found[SHOWN_MAX] = "EOF";
    if (parser->kind != TOKEN_END)
        text_format(found, sizeof found, "%.*s", (int)(parser->end - parser->start), parser->start);
    parser_fail(parser, "found %s, expected %s", found, what);
}

static const char *skip_blanks(const char *at) {
    for (const char *end;; at = end) {
        at += strspn(at, " \t\r\n");
        if (text_after(at, "--"))
            end = strchrnul(at, '\n');
        else if (text_after(at, "/*") && (end = strstr(at + 2, "*/")))
            end += 2;
        else
            return at;
    }
}

static const char *end_of_word(const char *at) {
    while (isalnum((unsigned char)*at) || *at == '_')
        at++;
    return at;
}

/* What stands between the mark at `start` and the next one. A pattern keeps its other escapes. */
static const char *read_enclosed(struct parser *parser) {
    char mark = *parser->start;
    const char *end = parser->start + 1;
    while (*end && *end != mark && *end != '\n')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (*end != mark) {
        parser_fail(parser, "this %c is not closed", mark);
        return "";
    }
    parser->end = end + 1;
    char *text = arena_take(parser->arena, (size_t)(end - parser->start));
    if (!text)
        give_up(parser);
    size_t length = 0;
    for (const char *at = parser->start + 1; !parser->has_failed && at < end; at++) {
        bool is_escaped = *at == '\\';
        at += is_escaped;
        if (is_escaped && mark == '/' && *at != '/')
            text[length++] = '\\';
        else if (is_escaped && mark != '/' && !strchr("n\\'\"", *at))
            parser_fail(parser, "a backslash in quotes must come before n, a quote or another one");
        text[length++] = (char)(is_escaped && mark != '/' && *at == 'n' ? '\n' : *at);
    }
    return text ? text : "";
}

static void read_duration(struct parser *parser) {
    static const struct {
        const char *name;
        int64_t ns;
    } UNITS[] = {{"ns", 1},
                 {"u", 1000},
                 {"\u00B5", 1000},
                 {"ms", MS_NS},
                 {"s", SECOND_MS * MS_NS},
                 {"m", MINUTE_MS * MS_NS},
                 {"h", HOUR_MS * MS_NS},
                 {"d", DAY_MS * MS_NS},
                 {"w", 7 * DAY_MS * MS_NS}};
    int64_t sum = 0;
    bool ok = true;
    for (parser->end = parser->start; ok && isdigit((unsigned char)*parser->end);) {
        char *unit;
        int64_t part = strtoll(parser->end, &unit, 10);
        size_t found = 0;
        while (found < COUNT_OF(UNITS) && !(parser->end = text_after(unit, UNITS[found].name)))
            found++;
        ok = parser->end && part < INT64_MAX &&
             !__builtin_mul_overflow(part, UNITS[found].ns, &part) &&
             !__builtin_add_overflow(sum, part, &sum);
    }
    parser->literal = (struct node){NODE_DURATION, .integer = sum};
    if (!ok || isalpha((unsigned char)*parser->end))
        parser_fail(parser, "a duration is a whole number with ns, u, ms, s, m, h, d or w, and "
                            "below 292 years");
}

static void read_number(struct parser *parser) {
    const char *end = parser->start + strspn(parser->start, DIGITS);
    if (isalpha((unsigned char)*end) || text_after(end, "\u00B5")) {
        read_duration(parser);
        return;
    }
    parser->end = *end == '.' ? end + 1 + strspn(end + 1, DIGITS) : end;
    char digits[400];
    size_t length = (size_t)(parser->end - parser->start);
    struct node *node = &parser->literal;
    *node = (struct node){NODE_NUMBER};
    if (text_format(digits, sizeof digits, "%.*s", (int)length, parser->start) != length ||
        !parse_real(digits, &node->number))
        parser_fail(parser, "this number is too long");
    node->is_whole = parse_integer(digits, &node->integer);
}

static void read_parameter(struct parser *parser) {
    char name[SHOWN_MAX];
    parser->end = end_of_word(parser->start + 1);
    text_format(name, sizeof name, "%.*s", (int)(parser->end - parser->start - 1),
                parser->start + 1);
    json_t *value = json_object_get(parser->parameters, name);
    if (json_is_string(value))
        parser->literal = (struct node){NODE_TEXT, .text = json_string_value(value)};
    else if (json_is_boolean(value))
        parser->literal = (struct node){NODE_BOOLEAN, .number = json_is_true(value)};
    else if (json_is_number(value))
        parser->literal =
            (struct node){NODE_NUMBER, .is_whole = json_is_integer(value),
                          .number = json_number_value(value), .integer = json_integer_value(value)};
    else
        parser_fail(parser, "missing parameter: %s", name);
}

static void read_sign(struct parser *parser) {
    static const char *const PAIRS[] = {"::", "=~", "!~", "!=", "<>", "<=", ">="};
    parser->kind = TOKEN_SIGN;
    parser->end = parser->start + 1;
    for (size_t i = 0; i < COUNT_OF(PAIRS); i++)
        parser->end += text_after(parser->start, PAIRS[i]) != NULL;
    while ((*parser->end & 0xC0) == 0x80)
        parser->end++;
}

void parser_advance(struct parser *parser) {
    if (parser->has_failed)
        return;
    const char *at = parser->end = parser->start = skip_blanks(parser->end);
    parser->kind = TOKEN_LITERAL;
    if (!*at) {
        parser->kind = TOKEN_END;
    } else if (isalpha((unsigned char)*at) || *at == '_') {
        parser->kind = TOKEN_WORD;
        parser->end = end_of_word(at);
    } else if (*at == '"' || *at == '\'') {
        parser->kind = *at == '"' ? TOKEN_QUOTED : TOKEN_LITERAL;
        parser->literal = (struct node){NODE_TEXT, .text = read_enclosed(parser)};
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        read_number(parser);
    } else if (*at == '$') {
        read_parameter(parser);
    } else if (text_after(at, "/*")) {
        parser_fail(parser, "this comment is not closed");
    } else {
        read_sign(parser);
    }
}

bool parser_sees(const struct parser *parser, const char *token) {
    return (parser->kind == TOKEN_WORD || parser->kind == TOKEN_SIGN) &&
           strlen(token) == (size_t)(parser->end - parser->start) &&
           strncasecmp(parser->start, token, strlen(token)) == 0;
}

bool parser_takes(struct parser *parser, const char *token) {
    bool is_there = parser_sees(parser, token);
    if (is_there)
        parser_advance(parser);
    return is_there;
}

void parser_needs(struct parser *parser, const char *token) {
    if (!parser_takes(parser, token))
        parser_expected(parser, token);
}

struct node *parser_node(struct parser *parser, struct node node) {
    if (++parser->node_count > NODES_MAX)
        parser_fail(parser, "a request has at most %d names, values and operators", NODES_MAX);
    node.height = node.left ? node.left->height + 1 : 0;
    for (const struct node *more = node.right; more && !parser->has_failed; more = more->next)
        node.height = MAX_OF(node.height, more->height + 1);
    if (node.height > HEIGHT_MAX)
        parser_fail(parser, "at most %d operators may follow each other, apart from AND and OR",
                    HEIGHT_MAX);
    struct node *made = parser->has_failed ? NULL : arena_take(parser->arena, sizeof node);
    if (!made) {
        give_up(parser);
        made = &parser->spare;
    }
    *made = node;
    return made;
}

const char *parser_take_name(struct parser *parser) {
    bool is_name = parser->kind == TOKEN_QUOTED || parser->kind == TOKEN_WORD;
    for (size_t i = 0; i < COUNT_OF(RESERVED); i++)
        is_name = is_name && !parser_sees(parser, RESERVED[i]);
    const char *name = parser->literal.text;
    if (!is_name)
        parser_expected(parser, "a name");
    else if (parser->kind == TOKEN_WORD &&
             !(name =
                   arena_copy(parser->arena, parser->start, (size_t)(parser->end - parser->start))))
        give_up(parser);
    parser_advance(parser);
    return parser->has_failed ? "" : name;
}

struct node *parser_take_pattern(struct parser *parser) {
    struct node node = {NODE_PATTERN};
    struct error error;
    if (!parser->patterns)
        parser_fail(parser, "a value is missing, or a regular expression is where none can be");
    else if (!parser_sees(parser, "/"))
        parser_expected(parser, "a regular expression");
    else
        node.text = read_enclosed(parser);
    if (!parser->has_failed &&
        !(node.pattern = pattern_compile(parser->patterns, node.text, &error)))
        parser_fail(parser, "%s", error.message);
    parser_advance(parser);
    return parser_node(parser, node);
}
