/* A growing array of bytes. All zeros is an empty buffer.
 *
 * Errors: when memory runs out the buffer keeps its content and the call returns false. */
#pragma once

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `extra` more bytes. */
MUST_USE bool buffer_reserve(struct buffer *buffer, size_t extra);
MUST_USE bool buffer_append(struct buffer *buffer, const void *bytes, size_t size);

/* Removes the first `size` bytes, and gives back memory that is no longer needed. */
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Keeps the first `size` bytes, and gives back all other memory. */
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
