#include "schema/expressions/pattern.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <unicode/uregex.h>

/* ICU reports once for every 10,000 steps of one match. A step can scan the whole text, so the
 * text's length bounds the time between two reports. */
enum {
    EFFORT_MAX = 1000,
    BACKTRACKING_MEMORY = 1024 * 1024,
    TEXT_MAX = 64 * 1024,
    TEXT_AN_EFFORT = 256
};

struct pattern {
    struct pattern *next;
    struct patterns *all;
    json_t *choices;
    URegularExpression *expression;
    int effort_a_report; /* for the text in hand */
};

static json_t *read_choices(const char *text) {
    bool is_list = text[0] == '^' && text[1] == '(';
    const char *end = is_list ? ")$" : "$";
    char *choice = text[0] == '^' ? malloc(strlen(text)) : NULL;
    json_t *choices = choice ? json_object() : NULL;
    size_t length = 0;
    for (const char *at = text + 1 + is_list; choices; at++) {
        bool is_last = strcmp(at, end) == 0;
        if (is_last || (is_list && *at == '|')) {
            choice[length] = '\0';
            length = 0;
            if (json_object_set_new(choices, choice, json_true()) != 0)
                break;
        } else if (*at == '\\' && ispunct((unsigned char)at[1])) {
            choice[length++] = *++at;
        } else if (strchr("\\^$.|?*+()[]{}", *at)) {
            break;
        } else {
            choice[length++] = *at;
        }
        if (is_last) {
            free(choice);
            return choices;
        }
    }
    json_decref(choices);
    free(choice);
    return NULL;
}

static UBool may_go_on(const void *context, int32_t steps) {
    (void)steps;
    const struct pattern *pattern = context;
    return (UBool)((pattern->all->effort += pattern->effort_a_report) <= EFFORT_MAX &&
                   !deadline_has_passed(pattern->all->deadline));
}

static UBool may_search_on(const void *pattern, int64_t index) {
    (void)index;
    return (UBool)!deadline_has_passed(((const struct pattern *)pattern)->all->deadline);
}

/* InfluxDB has none, and ICU does not count the work of comparing one. */
static bool has_back_reference(const char *text) {
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2) {
        if (strchr("123456789k", at[1]))
            return true;
        /* \c takes the next character as its own, even a backslash. */
        if (at[1] == 'c' && at[2] == '\\')
            return true;
    }
    return false;
}

/* As in {2} or {2,5}; 0 if the text does not begin with one. */
static size_t repetition_length(const char *text) {
    size_t length = 1 + strspn(text + 1, "0123456789");
    if (length > 1 && text[length] == ',')
        length += 1 + strspn(text + length + 1, "0123456789");
    return length > 1 && text[length] == '}' ? length + 1 : 0;
}

/* Go takes any other brace as itself, and spells named groups otherwise. `out` has room for twice
 * the text. */
static void translate_from_go(const char *text, char *out) {
    while (*text) {
        size_t length = *text == '{' ? repetition_length(text) : 1;
        if (text_after(text, "(?P<") && strchr(text, '>')) {
            out = stpcpy(out, "(?:");
            text = strchr(text, '>') + 1;
            continue;
        }
        if (*text == '\\' && text[1])
            length = strchr("pPx", text[1]) && text[2] == '{' && strchr(text, '}')
                         ? (size_t)(strchr(text, '}') - text) + 1
                         : 2;
        if (length == 0 || *text == '}')
            *out++ = '\\';
        out = mempcpy(out, text, MAX_OF(length, 1));
        text += MAX_OF(length, 1);
    }
    *out = '\0';
}

static bool open_expression(struct pattern *pattern, const char *text, struct error *error) {
    struct patterns *all = pattern->all;
    for (const char *at = text; *at; at++)
        all->classes += *at == '[' || (at[0] == '\\' && tolower((unsigned char)at[1]) == 'p');
    if (++all->count > PATTERNS_MAX || (all->size += strlen(text)) > PATTERNS_SIZE_MAX ||
        all->classes > CLASSES_MAX)
        return FAIL(error,
                    "a request has at most %d regular expressions, with %d bytes and %d character "
                    "classes together",
                    PATTERNS_MAX, PATTERNS_SIZE_MAX, CLASSES_MAX);
    if (has_back_reference(text))
        return FAIL(error,
                    "the regular expression /%.100s/ has a back reference, which is not supported",
                    text);
    UErrorCode status = U_ZERO_ERROR;
    UText source = UTEXT_INITIALIZER;
    char translated[2 * PATTERNS_SIZE_MAX + 2];
    /* ICU refuses the empty one. */
    translate_from_go(text[0] ? text : "^", translated);
    (void)utext_openUTF8(&source, translated, -1, &status);
    pattern->expression = uregex_openUText(
        &source, UREGEX_UNIX_LINES | UREGEX_ERROR_ON_UNKNOWN_ESCAPES, NULL, &status);
    (void)utext_close(&source);
    uregex_setStackLimit(pattern->expression, BACKTRACKING_MEMORY, &status);
    uregex_setMatchCallback(pattern->expression, may_go_on, pattern, &status);
    uregex_setFindProgressCallback(pattern->expression, may_search_on, pattern, &status);
    return U_SUCCESS(status) || FAIL(error, "the regular expression /%.100s/ is not valid (%s)",
                                     text, u_errorName(status));
}

struct pattern *pattern_compile(struct patterns *patterns, const char *text, struct error *error) {
    struct pattern *pattern = malloc(sizeof *pattern);
    if (!pattern) {
        error_set_memory(error);
        return NULL;
    }
    *pattern = (struct pattern){patterns->list, patterns, read_choices(text)};
    patterns->list = pattern;
    return pattern->choices || open_expression(pattern, text, error) ? pattern : NULL;
}

bool pattern_matches(struct pattern *pattern, const char *text) {
    if (pattern->choices)
        return json_object_get(pattern->choices, text) != NULL;
    size_t length = strlen(text);
    if (length > TEXT_MAX)
        pattern->all->failure =
            "a regular expression cannot be matched against a text of over 64 KiB";
    if (pattern->all->failure)
        return false;
    pattern->effort_a_report = 1 + (int)(length / TEXT_AN_EFFORT);
    UErrorCode status = U_ZERO_ERROR;
    UText subject = UTEXT_INITIALIZER;
    uregex_setUText(pattern->expression, utext_openUTF8(&subject, text, -1, &status), &status);
    bool matches = uregex_find(pattern->expression, 0, &status);
    (void)utext_close(&subject);
    if (U_FAILURE(status))
        pattern->all->failure = "a regular expression takes too many steps; simplify it";
    return matches;
}

json_t *pattern_choices(const struct pattern *pattern) {
    return pattern->choices;
}

void patterns_free(struct patterns *patterns) {
    for (struct pattern *next; patterns->list; patterns->list = next) {
        next = patterns->list->next;
        json_decref(patterns->list->choices);
        uregex_close(patterns->list->expression);
        free(patterns->list);
    }
}
