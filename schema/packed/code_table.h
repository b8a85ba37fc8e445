/* A prefix code that is made for one list of numbers, as schema/packed/FORMAT.md describes it. The
 * code says which bin a number is in, and plain bits say which of that bin it is. */
#pragma once

#include "schema/packed/bits.h"

enum {
    TABLE_BINS = 64,
    TABLE_CODE_BITS = 7,
    TABLE_FINENESS = 2, /* the bits after a number's highest that belong to its bin */
};

struct code_table {
    unsigned bin_count;
    uint8_t lengths[TABLE_BINS + 1]; /* the last, for bits that are no code, is 0 */
    uint8_t codes[TABLE_BINS];
    uint8_t bins[1 << TABLE_CODE_BITS]; /* by the bits that come next; only when read */
};

static inline unsigned plain_bits_of_bin(unsigned bin) {
    return MAX_OF(bin >> TABLE_FINENESS, 1) - 1;
}

/* TABLE_BINS or more if the number is too large for a table. */
static inline unsigned bin_of(uint64_t value) {
    unsigned plain = bit_length(value >> (TABLE_FINENESS + 1));
    return (plain << TABLE_FINENESS) + (unsigned)(value >> plain);
}

/* Returns the bits that the table and the counted numbers will take. */
size_t code_table_design(struct code_table *table, const uint32_t counts[TABLE_BINS]);
void code_table_write(struct bit_writer *writer, const struct code_table *table);
void code_table_read(struct bit_reader *reader, struct code_table *table);

static inline void code_table_put(struct bit_writer *writer, const struct code_table *table,
                                  uint64_t value) {
    unsigned bin = bin_of(value);
    bits_put(writer, table->codes[bin] | value << table->lengths[bin],
             table->lengths[bin] + plain_bits_of_bin(bin));
}

static inline uint64_t code_table_take(struct bit_reader *reader, const struct code_table *table) {
    unsigned bin = table->bins[low_bits(bits_peek(reader), TABLE_CODE_BITS)];
    unsigned length = table->lengths[bin];
    unsigned plain = plain_bits_of_bin(bin);
    reader->failed = reader->failed || length == 0;
    return (uint64_t)(bin - (plain << TABLE_FINENESS)) << plain |
           bits_take_few(reader, length + plain) >> length;
}
