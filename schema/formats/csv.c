/* Lines of separated values. The type names the columns, or else its prototype or the first line.
 */
#include "schema/formats/payload.h"

#include <csv.h>
#include <string.h>
#include <strings.h>

struct table {
    struct payload *payload;
    json_t *names; /* NULL until the header has come */
    json_t *cells;
    json_t *records;
    size_t line;
    bool ok;
    struct error *error;
};

static void add_cell(void *text, size_t size, void *context) {
    struct table *table = context;
    json_t *cell = table->ok && format_weigh(table->payload, WEIGHT_TEXT + size, table->error)
                       ? format_text(text, size, table->error)
                       : NULL;
    table->ok =
        cell && (json_array_append_new(table->cells, cell) == 0 || FAIL_MEMORY(table->error));
}

static const char *text_at(json_t *list, size_t index) {
    return json_string_value(json_array_get(list, index));
}

static bool repeats_header(const struct table *table) {
    for (size_t i = 0; i < json_array_size(table->names); i++)
        if (*text_at(table->names, i) &&
            strcasecmp(text_at(table->names, i), text_at(table->cells, i)) != 0)
            return false;
    return true;
}

static bool add_record(struct table *table) {
    if (!table->names)
        return (table->names = json_copy(table->cells)) || FAIL_MEMORY(table->error);
    size_t count = json_array_size(table->cells);
    size_t expected = json_array_size(table->names);
    /* A separator at the end of the line is common, and loses nothing. */
    if (count != expected && (count != expected + 1 || *text_at(table->cells, expected)))
        return FAIL(table->error, "line %zu has %zu columns, expected %zu", table->line, count,
                    expected);
    if (repeats_header(table))
        return true;
    json_t *record = json_object();
    size_t weight = WEIGHT_OBJECT;
    bool ok = true;
    for (size_t i = 0; ok && i < expected; i++) {
        const char *name = text_at(table->names, i);
        weight += WEIGHT_KEY + strlen(name);
        ok = !*name || json_object_set(record, name, json_array_get(table->cells, i)) == 0;
    }
    return format_add_reading(table->payload, table->records, format_result(record, ok),
                              table->error) &&
           (table->payload->was_long || format_weigh(table->payload, weight, table->error));
}

static void end_line(int ending, void *context) {
    (void)ending;
    struct table *table = context;
    table->line++;
    table->ok = table->ok && add_record(table) && json_array_clear(table->cells) == 0;
}

static char first_separator(const struct payload *payload) {
    bool quoted = false;
    for (size_t at = 0; at < payload->size && (quoted || payload->bytes[at] != '\n'); at++) {
        quoted ^= payload->bytes[at] == '"';
        if (!quoted && (payload->bytes[at] == ';' || payload->bytes[at] == '\t'))
            return payload->bytes[at];
    }
    return ',';
}

static json_t *declared_names(const struct payload *payload) {
    if (payload->type->columns || !payload->prototype)
        return json_copy(payload->type->columns);
    json_t *names = json_array();
    bool ok = true;
    for (const struct field *field = NULL;
         ok && (field = prototype_next(payload->prototype, field));)
        ok =
            field->type == FIELD_OBJECT ||
            json_array_append_new(names, json_string(field->from ? field->from : field->name)) == 0;
    return format_result(names, ok);
}

static int is_blank(unsigned char c) {
    return c == ' ';
}

static int is_nothing(unsigned char c) {
    (void)c;
    return false;
}

json_t *format_parse_csv(struct payload *payload, struct error *error) {
    char separator =
        (char)(payload->type->separator ? payload->type->separator : first_separator(payload));
    payload->spelling = separator != ',' && memchr(payload->bytes, ',', payload->size)
                            ? SPELLING_COMMA
                            : SPELLING_TEXT;
    struct table table = {payload, declared_names(payload), json_array(), json_array(), 0, true,
                          error};
    struct csv_parser parser;
    if (csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI) == 0) {
        csv_set_delim(&parser, (unsigned char)separator);
        csv_set_space_func(&parser, separator == ' ' ? is_nothing : is_blank);
        csv_set_blk_size(&parser, payload->size + 1);
        if ((csv_parse(&parser, payload->bytes, payload->size, add_cell, end_line, &table) !=
                 payload->size ||
             csv_fini(&parser, add_cell, end_line, &table) != 0) &&
            table.ok)
            table.ok =
                FAIL(error, "line %zu has a quote that is misplaced or not closed", table.line + 1);
        csv_free(&parser);
    } else {
        table.ok = FAIL_MEMORY(error);
    }
    if (table.ok && json_array_size(table.records) == 0 && !payload->was_long &&
        !payload->type->columns && !payload->prototype)
        table.ok =
            FAIL(error, "the only line is taken as the header; name the \"columns\" in the type");
    json_decref(table.names);
    json_decref(table.cells);
    return format_result(table.records, table.ok && (table.records || FAIL_MEMORY(error)));
}
