/* A growing array of bytes. All zeros is an empty buffer.
 *
 * Errors: when memory runs out the buffer keeps its content and the call returns false. */
#pragma once

#include "base/macros.h"

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
};

/* Makes room for `extra` more bytes. */
MUST_USE bool buffer_reserve(struct buffer *buffer, size_t extra);

MUST_USE static inline bool buffer_append(struct buffer *buffer, const void *bytes, size_t size) {
    if (size > buffer->capacity - buffer->size && !buffer_reserve(buffer, size))
        return false;
    assert(buffer->data || size == 0);
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    buffer->size += size;
    return true;
}

/* Removes the first `size` bytes, and gives back memory that is no longer needed. */
void buffer_drop_front(struct buffer *buffer, size_t size);
/* Keeps the first `size` bytes, and gives back all other memory. */
void buffer_truncate(struct buffer *buffer, size_t size);
/* Gives back the memory that it does not use. */
void buffer_shrink(struct buffer *buffer);

void buffer_free(struct buffer *buffer);
