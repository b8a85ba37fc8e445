#include "base/buffer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static bool resize(struct buffer *buffer, size_t capacity) {
    uint8_t *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool buffer_reserve(struct buffer *buffer, size_t extra) {
    if (extra <= buffer->capacity - buffer->size)
        return true;
    if (extra > SIZE_MAX / 2 - buffer->size)
        return false;
    return resize(buffer, MAX_OF(buffer->size + extra, buffer->capacity + buffer->capacity / 2));
}

void buffer_drop_front(struct buffer *buffer, size_t size) {
    assert(size <= buffer->size);
    if (size == buffer->size) {
        buffer_free(buffer);
        return;
    }
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
    /* If shrinking fails the larger allocation stays valid. */
    if (buffer->size <= buffer->capacity / 2)
        (void)resize(buffer, buffer->size);
}

void buffer_truncate(struct buffer *buffer, size_t size) {
    assert(size <= buffer->size);
    if (size == 0)
        buffer_free(buffer);
    else if (size < buffer->size)
        (void)resize(buffer, size);
    buffer->size = size;
}

void buffer_shrink(struct buffer *buffer) {
    if (buffer->size > 0 && buffer->size < buffer->capacity)
        (void)resize(buffer, buffer->size);
}

void buffer_free(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}
