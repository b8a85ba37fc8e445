/* A small file of little-endian u64 in the journal's folder. What is put there survives the death
 * of the process. It is never synced, so it holds only what may be lost in a power cut.
 *
 * Threads: any may put and get. */
#pragma once

#include "engine/journal/folder.h"

/* All zeros is closed. */
struct words {
    int fd;
    size_t count;
    _Atomic uint64_t *map; /* NULL where the folder cannot be mapped safely */
};

/* A new file holds zeros. */
MUST_USE bool words_open(struct words *words, const struct folder *folder, const char *name,
                         size_t count, struct error *error);
void words_close(struct words *words);

/* A failing disk loses the word, or gives 0. The journal reports such a disk. */
void words_put(struct words *words, size_t index, uint64_t value);
uint64_t words_get(const struct words *words, size_t index);
