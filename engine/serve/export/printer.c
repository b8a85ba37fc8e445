#include "engine/serve/export/printer.h"

#include "schema/values/json_text.h"

#include <math.h>

const char *const PRINT_FORMATS[] = {"table", "json", "jsonl", "csv", "geojson", "gpx", NULL};

bool print_json(FILE *out, json_t *value) {
    struct buffer text = {0};
    bool ok = json_text_append(&text, value);
    if (ok)
        fwrite(text.data, 1, text.size, out);
    buffer_free(&text);
    return ok;
}

static void open_list(const struct printer *printer) {
    fprintf(printer->out, "{\"%s\":[", printer->list_name);
}

static bool print_record(struct printer *printer, json_t *record) {
    if (printer->format == PRINT_GEOJSON || printer->format == PRINT_GPX)
        return map_print(printer, record);
    if (printer->format == PRINT_JSON && printer->count == 0)
        open_list(printer);
    if (printer->format == PRINT_JSON)
        fputs(printer->count > 0 ? ",\n" : "\n", printer->out);
    printer->count++;
    bool ok = print_json(printer->out, record);
    if (printer->format == PRINT_JSONL)
        fputc('\n', printer->out);
    return ok;
}

bool printer_print(struct printer *printer, json_t *records) {
    if (printer->format == PRINT_TABLE || printer->format == PRINT_CSV)
        return grid_print(printer, records);
    for (size_t i = 0; i < json_array_size(records); i++)
        if (!print_record(printer, json_array_get(records, i)))
            return false;
    return true;
}

static bool close_device(struct printer *printer) {
    json_t *entry = printer->open_device;
    json_t *value = json_object_get(entry, "value");
    json_t *distance = json_object_get(entry, "distance") || printer->open_distance > 0
                           ? json_real(round(printer->open_distance * 100) / 100)
                           : NULL;
    if (entry && json_is_array(json_object_get(entry, "items")))
        fputc(']', printer->out);
    bool ok =
        (!distance ||
         (fputs(",\"distance\":", printer->out) >= 0 && print_json(printer->out, distance))) &&
        (!value || (fputs(",\"value\":", printer->out) >= 0 && print_json(printer->out, value)));
    if (entry)
        fputc('}', printer->out);
    json_decref(distance);
    json_decref(entry);
    printer->open_device = NULL;
    printer->open_distance = 0;
    printer->open_count = 0;
    return ok;
}

bool printer_print_device(struct printer *printer, json_t *entry) {
    bool is_group = json_object_get(entry, "tags") != NULL;
    const char *key = is_group ? "tags" : "device";
    json_t *device = json_object_get(entry, key);
    json_t *items = json_object_get(entry, "items");
    bool ok = true;
    if (!json_equal(device, json_object_get(printer->open_device, key))) {
        ok = close_device(printer);
        if (printer->count++ == 0)
            fprintf(printer->out, "{\"%s\":[", is_group ? "groups" : "devices");
        fprintf(printer->out, "%s\n{\"%s\":", printer->count > 1 ? "," : "", key);
        ok = print_json(printer->out, device) && ok;
        fprintf(printer->out, ",\"%s\":%s", printer->list_name, json_is_array(items) ? "[" : "");
        printer->open_device = json_incref(entry);
        ok = ok && (json_is_array(items) || print_json(printer->out, items));
    }
    printer->open_distance += json_number_value(json_object_get(entry, "distance"));
    for (size_t i = 0; ok && i < json_array_size(items); i++) {
        fputs(printer->open_count++ > 0 ? ",\n" : "\n", printer->out);
        ok = print_json(printer->out, json_array_get(items, i));
    }
    return ok;
}

bool printer_finish(struct printer *printer, json_t *ending) {
    if (printer->format == PRINT_GEOJSON || printer->format == PRINT_GPX)
        return map_finish(printer);
    if (printer->format != PRINT_JSON)
        return true;
    if (printer->count == 0)
        open_list(printer);
    if (!close_device(printer))
        return false;
    fputs("\n]", printer->out);
    const char *key;
    json_t *value;
    json_object_foreach (ending, key, value) {
        fprintf(printer->out, ",\"%s\":", key);
        if (!print_json(printer->out, value))
            return false;
    }
    fputs("}\n", printer->out);
    return true;
}

void printer_free(struct printer *printer) {
    json_decref(printer->columns);
    json_decref(printer->open_device);
    json_decref(printer->track_device);
    json_decref(printer->track);
}
