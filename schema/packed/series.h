/* A series of integers in few bits, as schema/packed/FORMAT.md describes it. Its length is not part
 * of it.
 */
#pragma once

#include "schema/packed/bits.h"

/* `scratch` has room for SERIES_SCRATCH times as many integers as the series. */
enum { SERIES_SCRATCH = 3 };
void series_write(struct bit_writer *writer, const int64_t *values, size_t count, int64_t *scratch);
void series_read(struct bit_reader *reader, int64_t *values, size_t count, int64_t *scratch);

/* One number of any size. */
void wide_write(struct bit_writer *writer, uint64_t value);
uint64_t wide_read(struct bit_reader *reader);
