/* The memory of one statement, within a limit. Small things are freed together, and buffers are
 * only counted. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set the first two, and zero the rest. */
struct arena {
    size_t most;
    struct error *error; /* says why a call has failed */
    size_t used;
    struct arena_piece *pieces;
};

/* Zeroed. These give NULL after a failure. */
MUST_USE void *arena_take(struct arena *arena, size_t size);
MUST_USE char *arena_copy(struct arena *arena, const char *text, size_t length);

/* Counts memory that is held elsewhere. */
MUST_USE bool arena_charge(struct arena *arena, size_t size);
MUST_USE bool arena_append(struct arena *arena, struct buffer *buffer, const void *bytes,
                           size_t size);
/* Shortens such a buffer, and frees it at 0. */
void arena_cut(struct arena *arena, struct buffer *buffer, size_t size);

void arena_free(struct arena *arena);
