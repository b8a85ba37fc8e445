#include "cli/import/records/line_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* The scanner always has a whole line of the greatest size before it. */
enum { WINDOW_SIZE = 4 * LINE_SIZE_MAX };

static bool has_autogen(const struct line_file *file) {
    const char *names = (const char *)file->with_autogen.data;
    for (size_t at = 0; at < file->with_autogen.size; at += strlen(names + at) + 1)
        if (strcmp(names + at, file->database) == 0)
            return true;
    return false;
}

static void take_context(struct line_file *file, const char *name,
                         char context[LINE_CONTEXT_SIZE]) {
    if (!name)
        return;
    text_format(context, LINE_CONTEXT_SIZE, "%s", name + strspn(name, " "));
    file->context++;
    file->is_lesser_policy =
        file->policy[0] && strcmp(file->policy, "autogen") != 0 && has_autogen(file);
}

/* As in: CREATE DATABASE farm WITH NAME autogen */
static bool take_definition(struct line_file *file, char *definition) {
    char *policy = strstr(definition, " WITH NAME autogen");
    if (!policy || policy[strlen(" WITH NAME autogen")])
        return true;
    *policy = '\0';
    char *name = text_copy_unquoted(definition);
    bool ok = name && buffer_append(&file->with_autogen, name, strlen(name) + 1);
    free(name);
    return ok;
}

/* Returns whether the line is about the file, and no data. */
static bool take_remark(struct line_file *file, const struct line *line, bool *ok) {
    char text[2 * LINE_CONTEXT_SIZE + 64];
    text_format(text, sizeof text, "%.*s", (int)MIN_OF(line->size, sizeof text), line->start);
    file->is_export = file->is_export || text_after(text, "# INFLUXDB EXPORT");
    take_context(file, text_after(text, "# CONTEXT-DATABASE:"), file->database);
    take_context(file, text_after(text, "# CONTEXT-RETENTION-POLICY:"), file->policy);
    if (text_after(text, "CREATE DATABASE "))
        *ok = take_definition(file, text + strlen("CREATE DATABASE "));
    return *text == '#' || text_after(text, "CREATE ");
}

static bool refill(struct line_file *file, char *window, struct error *error) {
    struct line_scanner *scanner = &file->scanner;
    size_t left = (size_t)(scanner->end - scanner->at);
    if (left > LINE_SIZE_MAX || feof(file->file))
        return true;
    memmove(window, scanner->at, left);
    scanner->at = window;
    size_t size = left + fread(window + left, 1, WINDOW_SIZE - left, file->file);
    scanner->end = window + size;
    if (scanner->lines_passed == 0)
        file->breaks_at_return = !memchr(window, '\n', size);
    for (char *at = window;
         file->breaks_at_return && (at = memchr(at, '\r', (size_t)(scanner->end - at)));)
        *at = '\n';
    return !ferror(file->file) || FAIL_SYSTEM(error, errno, "cannot be read");
}

/* Many empty lines could bring a line close to the window's end. */
static bool skip_to_line(struct line_file *file, char *window, struct error *error) {
    struct line_scanner *scanner = &file->scanner;
    for (; refill(file, window, error); scanner->at++) {
        if (scanner->at == scanner->end || (unsigned char)*scanner->at > ' ' ||
            !strchr(" \t\r\n", *scanner->at))
            return true;
        scanner->lines_passed += *scanner->at == '\n';
    }
    return false;
}

bool line_file_read(struct line_file *file, line_taker *take, void *context, struct error *error) {
    char *window = malloc(WINDOW_SIZE);
    *file = (struct line_file){.file = file->file, .scanner = {.at = window, .end = window}};
    bool ok =
        (window || FAIL_MEMORY(error)) &&
        (fseeko(file->file, 0, SEEK_SET) == 0 || FAIL_SYSTEM(error, errno, "cannot be read")) &&
        refill(file, window, error);
    if (ok && file->scanner.end - window >= 3 && memcmp(window, "\xEF\xBB\xBF", 3) == 0)
        file->scanner.at += 3;
    for (bool goes_on = true; goes_on && ok && (ok = skip_to_line(file, window, error));) {
        struct line line;
        struct error fault;
        enum line_outcome outcome = line_scan(&file->scanner, &line, &fault);
        if (outcome == LINES_ENDED)
            goes_on = !feof(file->file);
        else if (line.size >= LINE_SIZE_MAX)
            ok = FAIL(error, "line %zu is over the limit of 1 MiB", line.number);
        else if (outcome != LINE_READ && take_remark(file, &line, &ok))
            ok = ok || FAIL_MEMORY(error);
        else if (strcmp(file->database, "_internal") == 0)
            file->internal++;
        else
            goes_on = take(context, file, &line, outcome == LINE_BAD ? fault.message : NULL);
    }
    line_scanner_free(&file->scanner);
    buffer_free(&file->with_autogen);
    free(window);
    return ok;
}

bool line_file_time(const struct line_file *file, const struct line *line, int64_t *ns) {
    int64_t unit = 1;
    for (int64_t least = INT64_C(100000000000000000);
         !file->is_export && unit < 1000000000 && line->time < least && line->time > -least;
         least /= 1000)
        unit *= 1000;
    return !__builtin_mul_overflow(line->time, unit, ns);
}
