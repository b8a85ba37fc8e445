#include "cli/common/records.h"

#include "cli/common/terminal.h"
#include "schema/values/json_text.h"

enum { ROWS_AT_ONCE = 1000 };

bool records_open(struct records *records, const struct invocation *invocation,
                  const char *list_name, struct error *error) {
    int format = PRINT_TABLE;
    if (!flag_choice(invocation, "format", (const char *[]){"table", "json", "jsonl", "csv", NULL},
                     &format, error))
        return false;
    *records = (struct records){
        {.out = stdout, .format = (enum print_format)format, .list_name = list_name}, json_array()};
    return true;
}

static bool flush(struct records *records) {
    return printer_print(&records->printer, records->waiting) &&
           json_array_clear(records->waiting) == 0;
}

bool records_add(struct records *records, json_t *fields, struct error *error) {
    bool is_grid = records->printer.format == PRINT_TABLE || records->printer.format == PRINT_CSV;
    return (json_array_append_new(records->waiting,
                                  is_grid ? json_pack("{so}", "fields", fields) : fields) == 0 &&
            (json_array_size(records->waiting) < ROWS_AT_ONCE || flush(records))) ||
           FAIL_MEMORY(error);
}

enum exit_code records_close(struct records *records, enum exit_code code, struct error *error) {
    if (code == EXIT_DONE && !(flush(records) && printer_finish(&records->printer, NULL)))
        code = exit_out_of_memory(error);
    if (code == EXIT_DONE && records->printer.count == 0 && records->printer.format == PRINT_TABLE)
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO, "no %s", records->printer.list_name);
    printer_free(&records->printer);
    json_decref(records->waiting);
    return code;
}

json_t *record_value(const bson_t *document, const char *path) {
    json_t *value = json_at_path(document, path);
    return value ? value : json_string("");
}
