/* The rows of a full page as compressed columns, and back, bit for bit. schema/packed/FORMAT.md has
 * the format. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Fills an empty buffer. False if memory is short or the rows do not lend themselves to it; the
 * page then stays in rows. */
MUST_USE bool packed_write(const struct buffer *rows, size_t row_count, struct buffer *packed);

/* Appends the rows from `first` on. Any bytes are safe to read. */
MUST_USE bool packed_read(const uint8_t *packed, size_t size, size_t row_count, size_t first,
                          struct buffer *rows, struct error *error);
