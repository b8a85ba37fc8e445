/* Rows in the form that queries scan: an array of times, and an array of numbers for each field.
 *
 * Rows of plain numbers and booleans can be made again from those, byte for byte, and are not kept.
 * Any others are kept beside the columns. */
#pragma once

#include "base/buffer.h"

#include <bson/bson.h>

struct column {
    double *numbers; /* by row; 0 where the value is none, or is neither a number nor a boolean */
    uint8_t *types;  /* the BSON type of each row's value; 0 where it has none */
    const char *name;
    size_t length;
    size_t value_count;
    size_t number_count;
    bool has_arrays;
    bool has_quoted_numbers;
    bool is_plain; /* its name is also its key at the top of a row */
};

/* All zeros has no rows. */
struct column_page {
    size_t count;
    int64_t *times;
    int64_t time_min;
    int64_t time_max;
    bool is_sorted;       /* no time is before the one before it, */
    bool has_equal_times; /* and in that case, whether any is the same */
    bool has_markers;
    bool has_columns; /* false if there are too many fields, or a row cannot be read */
    size_t column_count;
    struct column *columns;
    struct buffer rows;
    uint32_t *offsets; /* into `rows`; NULL if they are not kept */
    size_t memory;
};

/* The rows lie back to back, and have passed row_is_valid. Without `wants_columns` it is only a
 * copy with times. False when out of memory; call column_page_free in any case. */
MUST_USE bool column_page_build(struct column_page *page, const uint8_t *rows, size_t count,
                                bool wants_columns);
void column_page_free(struct column_page *page);

enum { PAGE_COLUMNS_MAX = 256, PLAIN_ROW_SIZE_MAX = 4096 };

/* It lies in the page or in `room`. */
const uint8_t *column_page_row(const struct column_page *page, size_t index,
                               uint8_t room[PLAIN_ROW_SIZE_MAX]);

/* Of a sorted page: the first index from `first` on whose time is not before this, or `past`. */
size_t column_page_seek(const struct column_page *page, size_t first, size_t past, int64_t time);

static inline bool type_is_number(uint8_t type) {
    return type == BSON_TYPE_DOUBLE || type == BSON_TYPE_INT32 || type == BSON_TYPE_INT64;
}
