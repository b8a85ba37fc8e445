/* From rows of cells to records. A first reading surveys the columns and gives every cell as text;
 * once settled, a second gives values. */
#pragma once

#include "cli/import/column.h"
#include "cli/import/header.h"
#include "cli/import/record.h"
#include "schema/types/type.h"

/* Start from all zeros, and set the first group. */
struct table {
    const struct device_type *type;
    const char *given_names; /* with commas between them, or NULL */
    enum decimal_mark given_mark;
    enum decimal_mark presumed_mark;
    struct header header;
    struct record_sink sink;

    struct column *columns;
    size_t count;
    size_t named_count; /* up to the last that the file names */
    json_t *values;
    json_t *numbers;
    struct marks_seen marks;
    bool is_export; /* our own */
    bool is_settled;
    size_t unit_rows_left;
    size_t other_header_line; /* of a header that differs and is in force, or 0 */
};

/* Makes the columns, after the header has been searched for. */
MUST_USE bool table_open(struct table *table, struct error *error);

/* A row_sink's function, with the table as context. */
bool table_take_row(void *context, const struct cell_row *row);

/* The column of this name, in any letter case, or NULL. */
struct column *table_column(const struct table *table, const char *name);

/* Decides the columns' types from the rows so far. False if they leave the decimal mark open. */
MUST_USE bool table_decide(struct table *table, struct error *error);
void table_close(struct table *table);
