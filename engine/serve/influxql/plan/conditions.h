/* Applies a planned condition to many points or devices at once. */
#pragma once

#include "schema/expressions/evaluate.h"
#include "schema/pages/column_page.h"

enum { COLUMN_RUN_MAX = 256 };

/* Some points of a page whose fields, as far as the statement names them, hold only numbers and
 * booleans. */
struct column_run {
    const int64_t *times;          /* of the whole page, like the columns */
    const struct column **columns; /* by slot; NULL for a field that the page lacks */
    size_t first_field;
    size_t width;
    size_t page_count;
    size_t first;
    size_t count;
};

/* Sets the fields of the point to those of the run's point at `index`. */
void column_run_read(const struct column_run *run, size_t index, struct value *point);

/* Says for each point of the run whether the condition holds. `point` has the tags, and its fields
 * are overwritten. */
void condition_select(const struct node *condition, const struct column_run *run,
                      struct value *point, uint8_t holds[COLUMN_RUN_MAX]);

/* Whether the condition holds only for some values of the tag. It then has added those as keys. */
bool condition_narrows(const struct node *node, size_t tag, json_t *values);
