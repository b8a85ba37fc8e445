/* One message in a segment file. Integers are little-endian, and a record starts at a multiple
 * of 8.
 *
 *    0  u32  size of the whole record
 *    4  u32  check of that size: the low half of its XXH3
 *    8  u64  XXH3 of all that follows
 *   16  i64  arrival time, ms since 1970
 *   24  u32  payload size
 *   28  u32  size of the payload as sent; larger if only its start is kept
 *   32  u16  topic length      34  u16  client id length
 *   36  u16  user name length  38  u16  1 is_oversized, 2 is_copy, 4 is_disconnect
 *   40       topic, client id and user name, each with a NUL; the payload; 1 to 8 bytes of 0xA5
 *
 * Both hashes are seeded with journal id XOR position, so bytes inside a payload cannot pass for a
 * record. The first 8 bytes are stored last: while they are zero, nothing was acknowledged.
 * The last byte is never zero, so unused space can be told from records. */
#pragma once

#include "base/macros.h"
#include "schema/values/message.h"

#include <stdbool.h>

enum { RECORD_ALIGNMENT = 8, RECORD_HEADER_SIZE = 40 };

size_t record_size_for(const struct message *message);

/* `out` is aligned, and has record_size_for(message) bytes. */
void record_write(uint8_t *out, size_t size, uint64_t seed, const struct message *message);

/* The size that a record's first 8 bytes give, or 0 if they fail their check. */
size_t record_read_size(const uint8_t *record, uint64_t seed);

/* Checks a whole record. The message borrows from it. */
MUST_USE bool record_read(const uint8_t *record, size_t size, uint64_t seed,
                          struct message *message);
