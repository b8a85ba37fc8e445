/* How a file's bytes travel: as they are, or as base64 with or without a data: prefix. A file may
 * come in pieces, which may be cut anywhere after the prefix. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "schema/media/inspect.h"

enum wrapping_rule {
    WRAPPING_NEVER,
    WRAPPING_IF_IT_LOOKS_SO,
    WRAPPING_ALWAYS, /* a text value can be nothing else */
};

/* All that the next piece needs to know of those before it. */
struct wrapping {
    bool is_base64;
    uint8_t carried;
    char carry[4];
};

/* Looks at the first piece, and returns the size of its prefix. */
size_t wrapping_open(struct wrapping *wrapping, enum wrapping_rule rule, const uint8_t *piece,
                     size_t size, char declared[MEDIA_TYPE_SIZE]);

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* Replaces `piece` with the file's bytes in it. If they had to be decoded, they are in `room`. */
MUST_USE bool wrapping_strip(struct wrapping *wrapping, struct bytes *piece, bool is_last,
                             struct buffer *room, struct error *error);

MUST_USE bool base64_append(struct buffer *out, const uint8_t *bytes, size_t size);

/* Opens, strips and inspects a file in one piece. */
MUST_USE bool file_unwrap(enum wrapping_rule rule, struct bytes *file, struct buffer *room,
                          struct file_facts *facts, struct error *error);
