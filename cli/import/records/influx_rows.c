#include "cli/import/records/influx_rows.h"

#include "base/text.h"
#include "cli/import/records/line_file.h"
#include "schema/formats/influx.h"

#define MEASUREMENT "measurement"

struct row_reading {
    struct influx_rows *rows;
    struct record_sink sink;
    bool lacks_memory;
};

static const char *find_device(const struct influx_rows *rows, const struct line *line) {
    if (text_find_word(rows->device_keys, MEASUREMENT) >= 0)
        return line->measurement;
    for (size_t i = 0; i < line->tag_count + line->field_count; i++) {
        const struct line_pair *pair =
            i < line->tag_count ? &line->tags[i] : &line->fields[i - line->tag_count];
        if (text_find_word(rows->device_keys, pair->name) >= 0)
            return pair->text;
    }
    return "";
}

static bool note_fields(void *context, struct line_file *file, struct line *line,
                        const char *fault) {
    struct row_reading *reading = context;
    if (fault || !line_split_key(&file->scanner, line, &(struct error){""}))
        return true;
    const char *device = find_device(reading->rows, line);
    for (size_t i = 0; i < line->field_count && !reading->lacks_memory; i++)
        reading->lacks_memory =
            line->fields[i].text != device &&
            !clashes_note(&reading->rows->clashes, device, line->measurement, line->fields[i].name);
    return !reading->lacks_memory;
}

static bool complete(const struct influx_rows *rows, const struct line *line, json_t *wrapped) {
    json_t *values = json_object_get(wrapped, WRAPPED_VALUES);
    for (const struct line_pair *field = line->fields; field < line->fields + line->field_count;
         field++) {
        char room[CLASH_NAME_SIZE];
        const char *name = clashes_name(&rows->clashes, line->measurement, field->name, room);
        json_t *value = name == room ? json_object_get(values, field->name) : NULL;
        if (value && (json_object_set(values, name, value) != 0 ||
                      json_object_del(values, field->name) != 0))
            return false;
    }
    return json_object_set(values, "time", json_object_get(wrapped, WRAPPED_TIME)) == 0 &&
           (text_find_word(rows->device_keys, MEASUREMENT) < 0 ||
            json_object_set(values, MEASUREMENT, json_object_get(wrapped, MEASUREMENT)) == 0);
}

static bool give_line(void *context, struct line_file *file, struct line *line, const char *fault) {
    struct row_reading *reading = context;
    struct error cause;
    json_t *wrapped = !fault && (line->has_time || FAIL(&cause, "it has no time")) &&
                              line_split_key(&file->scanner, line, &cause)
                          ? influx_reading_of(&(struct payload){0}, line, &cause)
                          : NULL;
    struct record record = {.line = line->number, .fault = fault};
    if (wrapped && (complete(reading->rows, line, wrapped) || FAIL_MEMORY(&cause)))
        record.values = json_object_get(wrapped, WRAPPED_VALUES);
    else if (!fault)
        record.fault = cause.message;
    bool goes_on = reading->sink.take(reading->sink.context, &record);
    json_decref(wrapped);
    return goes_on;
}

bool influx_rows_read(struct influx_rows *rows, struct record_sink sink, struct error *error) {
    struct row_reading reading = {.rows = rows, .sink = sink};
    struct line_file file = {.file = rows->file};
    if (!rows->has_clashes_found && !line_file_read(&file, note_fields, &reading, error))
        return false;
    rows->has_clashes_found = true;
    return reading.lacks_memory ? FAIL_MEMORY(error)
                                : line_file_read(&file, give_line, &reading, error);
}
