#include "cli/import/influx_csv.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"
#include "base/int_map.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/import/table/cells.h"
#include "schema/formats/line_protocol.h"
#include "schema/time/timestamp.h"
#include "schema/values/number_text.h"

enum { NS_DIGITS_MIN = 18, TITLE_LINES_MAX = 10, NUMBER_SIZE = 64 };
enum column_content { HAS_NUMBERS = 1, HAS_TEXTS = 2, WAS_NAMED = 4 };

/* 0 for a row that is no header. */
static size_t time_column_of(const struct cell_row *row) {
    size_t index = strcasecmp(cell_text(row, 1), "tags") == 0 ? 2 : 1;
    return strcasecmp(cell_text(row, 0), "name") == 0 &&
                   strcasecmp(cell_text(row, index), "time") == 0
               ? index
               : 0;
}

struct recognition {
    bool may_be_table;
    size_t time_column;
    bool is_influx;
};

static bool look_at_row(void *context, const struct cell_row *row) {
    struct recognition *recognition = context;
    if (recognition->time_column > 0) {
        recognition->is_influx =
            recognition->is_influx || strspn(cell_text(row, 1), "0123456789") >= NS_DIGITS_MIN;
        return false;
    }
    recognition->time_column = time_column_of(row);
    if (recognition->time_column == 0)
        return row->line <= TITLE_LINES_MAX;
    /* A table with a title or with capitals has been made by someone else. */
    recognition->may_be_table =
        recognition->may_be_table || row->line > 1 || *cell_text(row, 0) != 'n';
    for (size_t i = 2; i < row->count; i++)
        recognition->may_be_table =
            recognition->may_be_table || strncasecmp(cell_text(row, i), "device", 6) == 0;
    recognition->is_influx = recognition->time_column == 2 ||
                             (recognition->time_column == 1 && !recognition->may_be_table);
    return true;
}

char influx_csv_recognise(FILE *file, bool may_be_table) {
    for (const char *separator = ",;\t"; *separator; separator++) {
        struct recognition recognition = {.may_be_table = may_be_table || *separator != ','};
        if (read_separated(file, *separator, (struct row_sink){look_at_row, &recognition},
                           &(struct error){""}) &&
            recognition.is_influx)
            return *separator;
    }
    return 0;
}

struct conversion {
    char separator;
    FILE *to; /* NULL while the columns are looked at */
    const char *tags;
    bool *has_guessed;
    struct warnings *warnings;
    struct error *error;
    bool has_failed;
    struct cell_row header;
    size_t time_column;
    struct int_map contents; /* by measurement and column */
    struct buffer line;
    size_t lines_written;
};

static int64_t *content_of(struct conversion *conversion, const struct cell_row *row,
                           size_t index) {
    const char *measurement = cell_text(row, 0);
    const char *name = cell_text(&conversion->header, index);
    return int_map_at(
        &conversion->contents,
        XXH3_64bits_withSeed(name, strlen(name), XXH3_64bits(measurement, strlen(measurement))));
}

static bool is_bare(const char *cell) {
    return number_from_text(cell, &(double){0}) || strcmp(cell, "true") == 0 ||
           strcmp(cell, "false") == 0 || (strstr(cell, "e+") && parse_real(cell, &(double){0}));
}

/* A spreadsheet that has changed the separator has changed the decimal mark too. */
static const char *value_at(const struct conversion *conversion, const struct cell_row *row,
                            size_t index, char number[NUMBER_SIZE]) {
    const char *cell = cell_text(row, index);
    const char *comma = conversion->separator == ',' ? NULL : strchr(cell, ',');
    if (!comma || strlen(cell) >= NUMBER_SIZE)
        return cell;
    stpcpy(number, cell);
    number[comma - cell] = '.';
    return is_bare(number) ? number : cell;
}

static bool survey_row(struct conversion *conversion, const struct cell_row *row) {
    for (size_t i = conversion->time_column + 1; i < row->count; i++) {
        int64_t *content = content_of(conversion, row, i);
        if (!content)
            return false;
        char number[NUMBER_SIZE];
        if (*cell_text(row, i))
            *content |= is_bare(value_at(conversion, row, i, number)) ? HAS_NUMBERS : HAS_TEXTS;
    }
    return true;
}

static bool append(struct conversion *conversion, const char *before, const char *text,
                   size_t length, const char *escaped) {
    return buffer_append(&conversion->line, before, strlen(before)) &&
           line_append_escaped(&conversion->line, text, length, escaped);
}

static bool append_tag(struct conversion *conversion, const char *key, size_t key_length,
                       const char *value, size_t length) {
    return length == 0 || (append(conversion, ",", key, key_length, ", =") &&
                           append(conversion, "=", value, length, ", ="));
}

/* They are printed without escapes, so a comma begins a tag only if a name and = follow it. */
static bool append_grouped_tags(struct conversion *conversion, const char *tags) {
    bool ok = true;
    for (const char *equals; ok && (equals = strchr(tags, '='));) {
        const char *end = strchrnul(equals, ',');
        while (*end && end[1 + strcspn(end + 1, ",=")] != '=')
            end = strchrnul(end + 1, ',');
        ok = append_tag(conversion, tags, (size_t)(equals - tags), equals + 1,
                        (size_t)(end - equals - 1));
        tags = end + (*end != '\0');
    }
    return ok;
}

static bool is_tag(struct conversion *conversion, const struct cell_row *row, size_t index,
                   int64_t *content) {
    const char *name = cell_text(&conversion->header, index);
    if (conversion->tags || conversion->time_column == 2)
        return text_is_listed(conversion->tags, name);
    *conversion->has_guessed = true;
    if (*content & HAS_TEXTS && !(*content & WAS_NAMED))
        warnings_add(
            conversion->warnings,
            "in %.100s, \"%.100s\" holds text, and is taken as a tag; export with GROUP BY *, "
            "or name the tags with --tags",
            cell_text(row, 0), name);
    *content |= WAS_NAMED;
    return *content & HAS_TEXTS;
}

static bool append_field(struct conversion *conversion, const char *before, const char *name,
                         const char *cell, bool is_text) {
    size_t length = strlen(cell);
    /* Whole floats are printed without a point, so only a very long number is surely an integer. */
    bool is_long = length > 15 && parse_integer(cell, &(int64_t){0});
    return append(conversion, before, name, strlen(name), ", =") &&
           append(conversion, is_text ? "=\"" : "=", cell, length, "\"\\") &&
           append(conversion, is_text ? "\"" : (is_long ? "i" : ""), "", 0, "");
}

/* One that cannot be read stays as it is, for the reader of lines to report. */
static bool append_time(struct conversion *conversion, const char *cell) {
    char digits[32];
    int64_t ms;
    if (parse_integer(cell, &ms) || !timestamp_parse(cell, NULL, 0, &ms) ||
        llabs(ms) > INT64_MAX / 1000000 - 1)
        return append(conversion, " ", cell, strlen(cell), "");
    int64_t ns = ms * 1000000;
    const char *digit = strchr(cell, '.');
    for (int64_t weight = 100000000; digit && *++digit >= '0' && *digit <= '9'; weight /= 10)
        ns += weight < 1000000 ? (*digit - '0') * weight : 0;
    return append(conversion, " ", digits, text_format(digits, sizeof digits, "%" PRId64, ns), "");
}

static bool spell_row(struct conversion *conversion, const struct cell_row *row) {
    const char *before = " ";
    bool ok = append(conversion, "", cell_text(row, 0), strlen(cell_text(row, 0)), ", ") &&
              (conversion->time_column < 2 || append_grouped_tags(conversion, cell_text(row, 1)));
    for (int are_fields = 0; are_fields <= 1; are_fields++) {
        for (size_t i = conversion->time_column + 1; ok && i < row->count; i++) {
            const char *name = cell_text(&conversion->header, i);
            char number[NUMBER_SIZE];
            const char *cell = cell_text(row, i);
            int64_t *content = content_of(conversion, row, i);
            if (!(ok = content != NULL) || !*cell ||
                is_tag(conversion, row, i, content) == are_fields)
                continue;
            if (are_fields && *content == (HAS_NUMBERS | HAS_TEXTS)) {
                warnings_add(
                    conversion->warnings,
                    "in %.100s, \"%.100s\" holds numbers and text, so all of it is stored as text",
                    cell_text(row, 0), name);
                *content |= WAS_NAMED;
            }
            if (are_fields && !(*content & HAS_TEXTS))
                cell = value_at(conversion, row, i, number);
            ok = are_fields ? append_field(conversion, before, name, cell, *content & HAS_TEXTS)
                            : append_tag(conversion, name, strlen(name), cell, strlen(cell));
            before = are_fields ? "," : before;
        }
    }
    /* A window without points is no point, but a row of guessed tags alone has lost its field. */
    bool has_values = row->filled > 2U + (conversion->time_column == 2 && *cell_text(row, 1));
    if (*before == ' ' && has_values && *conversion->has_guessed)
        conversion->has_failed =
            !FAIL(conversion->error,
                  "line %zu has only text, so its tags cannot be told from its "
                  "fields; export with GROUP BY *, or name the tags with --tags",
                  row->line);
    if (*before == ' ')
        conversion->line.size = 0;
    return ok &&
           (*before == ' ' || append_time(conversion, cell_text(row, conversion->time_column)));
}

static bool write_row(struct conversion *conversion, const struct cell_row *row) {
    conversion->line.size = 0;
    if (!spell_row(conversion, row) || !buffer_append(&conversion->line, "\n", 1))
        return false;
    for (; conversion->lines_written + 1 < row->line; conversion->lines_written++)
        (void)fputc('\n', conversion->to);
    for (size_t i = 0; i < conversion->line.size; i++)
        conversion->lines_written += conversion->line.data[i] == '\n';
    (void)fwrite(conversion->line.data, 1, conversion->line.size, conversion->to);
    return true;
}

static bool take_row(void *context, const struct cell_row *row) {
    struct conversion *conversion = context;
    bool ok = true;
    if (time_column_of(row) > 0) {
        conversion->time_column = time_column_of(row);
        cell_row_clear(&conversion->header);
        for (size_t i = 0; ok && i < row->count; i++)
            ok = cell_row_add(&conversion->header, cell_text(row, i), cell_at(row, i)->size, false,
                              conversion->error);
    } else if (conversion->time_column == 0) {
        return true;
    } else if (row->count != conversion->header.count) {
        ok = FAIL(conversion->error, "line %zu has %zu cells, and its header %zu", row->line,
                  row->count, conversion->header.count);
    } else {
        ok = (conversion->to ? write_row : survey_row)(conversion, row) ||
             FAIL_MEMORY(conversion->error);
    }
    conversion->has_failed = conversion->has_failed || !ok;
    return !conversion->has_failed;
}

bool influx_csv_convert(FILE *from, char separator, FILE *to, const char *tags, bool *has_guessed,
                        struct warnings *warnings, struct error *error) {
    struct conversion conversion = {.separator = separator,
                                    .tags = tags,
                                    .has_guessed = has_guessed,
                                    .warnings = warnings,
                                    .error = error};
    struct row_sink sink = {take_row, &conversion};
    bool ok = read_separated(from, separator, sink, error) && !conversion.has_failed;
    conversion.to = to;
    conversion.time_column = 0;
    ok = ok && read_separated(from, separator, sink, error) && !conversion.has_failed &&
         ((fflush(to) == 0 && !ferror(to)) || FAIL_SYSTEM(error, errno, "cannot be copied"));
    cell_row_free(&conversion.header);
    int_map_free(&conversion.contents);
    buffer_free(&conversion.line);
    return ok;
}
