#include "schema/expressions/arena.h"

#include "base/units.h"

#include <stdlib.h>
#include <string.h>

struct arena_piece {
    struct arena_piece *next;
    max_align_t bytes[];
};

bool arena_charge(struct arena *arena, size_t size) {
    if (size <= arena->most - arena->used) {
        arena->used += size;
        return true;
    }
    char most[32];
    format_size((int64_t)arena->most, most, sizeof most);
    return FAIL(arena->error,
                "the statement needs more than %s of memory; ask for a shorter time, a longer "
                "interval or fewer series, or give a LIMIT",
                most);
}

void *arena_take(struct arena *arena, size_t size) {
    if (!arena_charge(arena, 2 * sizeof(struct arena_piece) + size))
        return NULL;
    struct arena_piece *piece = calloc(1, sizeof *piece + size);
    if (!piece) {
        error_set_memory(arena->error);
        return NULL;
    }
    piece->next = arena->pieces;
    arena->pieces = piece;
    return piece->bytes;
}

char *arena_copy(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_take(arena, length + 1);
    return copy ? memcpy(copy, text, length) : NULL;
}

bool arena_append(struct arena *arena, struct buffer *buffer, const void *bytes, size_t size) {
    return arena_charge(arena, size) &&
           (buffer_append(buffer, bytes, size) || FAIL_MEMORY(arena->error));
}

/* Room that has been written to stays resident, so it must go with the charge. */
void arena_cut(struct arena *arena, struct buffer *buffer, size_t size) {
    arena->used -= buffer->size - size;
    buffer_truncate(buffer, size);
}

void arena_free(struct arena *arena) {
    for (struct arena_piece *next; arena->pieces; arena->pieces = next) {
        next = arena->pieces->next;
        free(arena->pieces);
    }
    arena->used = 0;
}
