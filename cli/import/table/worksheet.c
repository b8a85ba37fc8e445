/* The cells of a workbook's sheet. */
#include "cli/import/table/worksheet.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/time/timestamp.h"

#include <math.h>

#define SHEET_MAX (16 * GIB)
enum { DAYS_FROM_1900 = 25569, DAYS_FROM_1904 = 24107, DAYS_MAX = 2958465, SHEET_DATA_DEPTH = 2 };

struct sheet {
    const struct workbook *workbook;
    struct row_sink sink;
    struct cell_row row;
    struct buffer text;
    bool ended;
};

static bool fetch_string(struct sheet *sheet, const char *number) {
    int64_t index;
    int64_t place[2];
    if (!parse_integer(number, &index) || index < 0 || index > INT32_MAX ||
        file_read_at(fileno(sheet->workbook->string_offsets), place, sizeof place,
                     index * (off_t)sizeof place) != sizeof place ||
        !buffer_reserve(&sheet->text, (size_t)place[1]))
        return false;
    sheet->text.size = (size_t)place[1];
    return file_read_at(fileno(sheet->workbook->strings), sheet->text.data, sheet->text.size,
                        place[0]) == place[1];
}

static bool add_number(struct sheet *sheet, json_t *cell, struct error *error) {
    const struct buffer *styles = &sheet->workbook->styles;
    const char *value = xml_text(cell, "v");
    int64_t style;
    double days;
    if (!parse_integer(xml_text(cell, "s"), &style))
        style = 0;
    if ((uint64_t)style >= styles->size || styles->data[style] == STYLE_NUMBER ||
        !parse_real(value, &days) || days < 0 || days > DAYS_MAX)
        return cell_row_add(&sheet->row, value, strlen(value), *value != '\0', error);
    int64_t ms = llround(days * DAY_MS);
    char text[TIMESTAMP_TEXT_SIZE];
    timestamp_format(
        ms - (sheet->workbook->counts_from_1904 ? DAYS_FROM_1904 : DAYS_FROM_1900) * DAY_MS, text);
    size_t date_size = strlen("2025-05-17");
    size_t start = days < 1 ? date_size + 1 : 0;
    size_t end = strlen(text) - strlen(ms % SECOND_MS == 0 ? ".000Z" : "Z");
    if (start == 0 && ms % DAY_MS == 0 && styles->data[style] == STYLE_DATE)
        end = date_size;
    return cell_row_add(&sheet->row, text + start, end - start, false, error);
}

static bool add_cell(struct sheet *sheet, json_t *cell, struct error *error) {
    size_t column = 0;
    for (const char *at = xml_text(cell, "r"); *at >= 'A' && *at <= 'Z' && column <= COLUMNS_MAX;
         at++)
        column = column * 26 + (size_t)(*at - 'A' + 1);
    while (sheet->row.count + 1 < column)
        if (!cell_row_add(&sheet->row, "", 0, false, error))
            return false;
    const char *type = xml_text(cell, "t");
    const char *value = xml_text(cell, "v");
    if (!*type || strcmp(type, "n") == 0)
        return add_number(sheet, cell, error);
    if (strcmp(type, "b") == 0)
        value = strcmp(value, "1") == 0 ? "true" : "false";
    if (strcmp(type, "e") == 0)
        value = "#N/A";
    sheet->text.size = 0;
    bool ok = strcmp(type, "s") == 0
                  ? fetch_string(sheet, value)
                  : buffer_append(&sheet->text, value, strlen(value)) &&
                        workbook_join_runs(json_object_get(cell, "is"), &sheet->text);
    if (!ok)
        return FAIL(error, "the text of cell %s cannot be read", xml_text(cell, "r"));
    return cell_row_add(&sheet->row, sheet->text.size > 0 ? (const char *)sheet->text.data : "",
                        sheet->text.size, false, error);
}

static void end_row(struct sheet *sheet, json_t *row) {
    int64_t number;
    if (parse_integer(xml_text(row, "r"), &number) && number > 0)
        sheet->row.line = (size_t)number;
    sheet->ended = sheet->row.filled > 0 && !sheet->sink.take(sheet->sink.context, &sheet->row);
    sheet->row.line++;
    cell_row_clear(&sheet->row);
}

static bool take(struct xml_tree *tree, const char *name, json_t *element, size_t line) {
    (void)line;
    struct sheet *sheet = tree->context;
    bool is_cell = strcmp(name, "c") == 0;
    if (!sheet->ended && is_cell && !add_cell(sheet, element, &tree->error))
        xml_tree_stop(tree);
    if (!sheet->ended && strcmp(name, "row") == 0)
        end_row(sheet, element);
    return is_cell || tree->depth <= SHEET_DATA_DEPTH;
}

bool workbook_read(struct workbook *workbook, struct row_sink sink, struct error *error) {
    struct sheet sheet = {workbook, sink, .row = {.line = 1, .is_sparse = true}};
    struct xml_tree tree = {.take = take, .context = &sheet};
    bool ok =
        workbook_parse_part(workbook, workbook->sheet_path, SHEET_MAX, &tree, &sheet.ended, error);
    xml_tree_close(&tree);
    cell_row_free(&sheet.row);
    buffer_free(&sheet.text);
    return ok;
}
