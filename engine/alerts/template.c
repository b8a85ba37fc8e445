#include "engine/alerts/template.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "schema/values/json_text.h"

enum { NAME_SIZE = 64 };

static const char *const OF_ALL[] = {"text", "title", "link", "count", "alerts", NULL};
static const char *const OF_ONE[] = {"id",   "alert", "device", "name", "place",  "field", "value",
                                     "unit", "state", "time",   "end",  "reason", NULL};

/* The start of the next name's braces, or NULL. Other braces are the template's own text. */
static const char *find_name(const char *text, char name[NAME_SIZE], const char **past) {
    for (; (text = strstr(text, "{{")); text++) {
        const char *start = text + 2 + strspn(text + 2, " ");
        size_t length = 0;
        while (length + 1 < NAME_SIZE && (isalnum((unsigned char)start[length]) ||
                                          start[length] == '.' || start[length] == '_')) {
            name[length] = start[length];
            length++;
        }
        name[length] = '\0';
        if (length > 0 && (*past = text_after(start + length + strspn(start + length, " "), "}}")))
            return text;
    }
    return NULL;
}

static bool is_among(const char *const *names, const char *name) {
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

bool template_is_of_one_change(const char *template) {
    char name[NAME_SIZE];
    while (find_name(template, name, &template))
        if (is_among(OF_ONE, name))
            return true;
    return false;
}

static bool needs_escape(unsigned char byte, enum escaping escaping) {
    if (escaping == ESCAPE_JSON)
        return byte < ' ' || byte == '"' || byte == '\\';
    if (escaping == ESCAPE_URL)
        return byte > 0x7F || !isalnum(byte);
    return escaping == ESCAPE_XML && strchr("<>&\"'", byte);
}

static bool append_escaped(struct buffer *out, const char *text, enum escaping escaping) {
    bool ok = true;
    for (const unsigned char *at = (const unsigned char *)text; ok && *at; at++) {
        char escaped[8] = {(char)*at};
        if (needs_escape(*at, escaping))
            text_format(escaped, sizeof escaped,
                        escaping == ESCAPE_JSON ? "\\u%04x"
                                                : (escaping == ESCAPE_URL ? "%%%02X" : "&#%d;"),
                        *at);
        ok = json_text_raw(out, escaped);
    }
    return ok;
}

bool template_fill(const char *template, json_t *values, enum escaping escaping,
                   struct buffer *out) {
    char name[NAME_SIZE];
    const char *past;
    for (const char *start; (start = find_name(template, name, &past)); template = past) {
        const char *value = json_string_value(json_object_get(values, name));
        bool is_raw = escaping == ESCAPE_JSON && strcmp(name, "alerts") == 0;
        if (!buffer_append(out, template, (size_t)(start - template)) ||
            !append_escaped(out, value ? value : "", is_raw ? ESCAPE_NOTHING : escaping))
            return false;
    }
    return json_text_raw(out, template);
}

/* A text outside quotes would let a device write JSON of its own. */
static bool check_json(const char *template, struct error *error) {
    struct buffer filled = {0};
    json_t *values = json_pack("{ssss}", "alerts", "[]", "count", "1");
    char name[NAME_SIZE];
    bool ok = values != NULL;
    for (const char *at = template; ok && find_name(at, name, &at);)
        ok = json_object_get(values, name) ||
             json_object_set_new(values, name, json_string("x")) == 0;
    ok = (ok && template_fill(template, values, ESCAPE_JSON, &filled)) || FAIL_MEMORY(error);
    json_t *parsed = ok ? json_text_parse((const char *)filled.data, filled.size, 0, NULL) : NULL;
    ok = ok && (parsed ||
                FAIL(error, "\"body\" is no valid JSON; put names such as {{value}} in quotes"));
    json_decref(parsed);
    json_decref(values);
    buffer_free(&filled);
    return ok;
}

bool template_check(const char *template, json_t *parameters, enum escaping escaping,
                    struct error *error) {
    char name[NAME_SIZE];
    for (const char *at = template; find_name(at, name, &at);) {
        if (text_after(name, "url.") && !json_object_get(parameters, name))
            return FAIL(error, "the URL of \"webhook\" needs the parameter %s",
                        name + strlen("url."));
        if (!text_after(name, "url.") && !is_among(OF_ALL, name) && !is_among(OF_ONE, name))
            return FAIL(error,
                        "\"body\" has {{%s}}; use text, title, link, count, alerts, id, alert, "
                        "device, name, place, field, value, unit, state, time, end or reason",
                        name);
    }
    return escaping != ESCAPE_JSON || check_json(template, error);
}
