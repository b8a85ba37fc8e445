#include "engine/serve/export/printer.h"

#include "schema/values/json_text.h"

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

bool printer_finish(struct printer *printer, json_t *ending) {
    if (printer->format == PRINT_GEOJSON || printer->format == PRINT_GPX)
        return map_finish(printer);
    if (printer->format != PRINT_JSON)
        return true;
    if (printer->count == 0)
        open_list(printer);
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
    json_decref(printer->track_device);
    json_decref(printer->track);
}
