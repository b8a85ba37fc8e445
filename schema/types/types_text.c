#include "schema/types/types_text.h"

#include "schema/values/json_text.h"

#include <string.h>

enum { TYPE_DEPTH = 2 };

static const char *syntax_advice(const char *text, size_t size, const json_error_t *problem) {
    if (json_error_code(problem) == json_error_invalid_utf8 || memchr(text, '\0', size))
        return "save the file as UTF-8";
    if (json_error_code(problem) == json_error_duplicate_key)
        return "remove one of the two";
    return "the file must be strict JSON: double quotes, no comments, no comma before } or ]";
}

json_t *types_text_parse(const char *text, size_t size, struct error *error) {
    if (size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0) {
        text += 3;
        size -= 3;
    }
    json_error_t problem;
    json_t *root = json_text_parse(text, size, JSON_REJECT_DUPLICATES, &problem);
    if (!root)
        error_set(error, "line %d, column %d: %s; %s", problem.line, problem.column, problem.text,
                  syntax_advice(text, size, &problem));
    return root;
}

/* jansson keeps no positions, so this walks the brackets of a text that it has accepted. */
static void find_type(const char *text, size_t size, size_t index, size_t *start, size_t *end) {
    int depth = 0;
    size_t seen = 0;
    *start = 0;
    for (*end = 0; *end < size;
         *end += text[*end] == '"' ? json_string_span(text + *end, size - *end) : 1) {
        char c = text[*end];
        if ((c == '{' || c == '[') && depth++ == TYPE_DEPTH && seen == index)
            *start = *end;
        if ((c == '}' || c == ']') && --depth == TYPE_DEPTH && seen++ == index)
            return;
    }
}

size_t types_text_locate(const char *text, size_t size, size_t index, const char *message) {
    size_t start;
    size_t end;
    find_type(text, size, index, &start, &end);
    const char *advice = message + strcspn(message, ";");
    for (const char *quote = message; (quote = strchr(quote, '"')) && quote < advice;) {
        size_t span = json_string_span(quote, strlen(quote));
        const char *found = memmem(text + start, end - start, quote, span);
        start = found ? (size_t)(found - text) : start;
        quote += span;
    }
    size_t line = 1;
    for (size_t at = 0; at < start; at++)
        line += text[at] == '\n';
    return line;
}
