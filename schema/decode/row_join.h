/* Joins the lines that have one series and one time into a row. As in InfluxDB, a field's later
 * value replaces its earlier one. */
#pragma once

#include "base/buffer.h"
#include "base/int_map.h"

/* Zero it, and set the first two to hear of values that are replaced by a different one. */
struct row_join {
    void (*note_change)(void *context, const char *key, bool is_of_other_origin);
    void *context;
    struct buffer elements;
    struct int_map places; /* among those, by key; only for a row of many */
};

/* Takes note of what series_append_fields has put into the row, from the offset `from` on. */
MUST_USE bool row_join_add(struct row_join *join, const struct buffer *row, size_t from,
                           uint64_t origin);
/* Removes what was replaced, and returns how many fields are left. Another row may follow. */
size_t row_join_finish(struct row_join *join, struct buffer *row);
void row_join_free(struct row_join *join);
