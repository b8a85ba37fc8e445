/* A small file of little-endian u64 in the journal's folder. What is put there survives the crash
 * of the process. It is never synced, so it holds only what may be lost in a power cut.
 *
 * Threads: any may put and get. */
#pragma once

#include "engine/journal/folder.h"

/* All zeros is closed. */
struct counter_file {
    int fd;
    size_t count;
    _Atomic uint64_t *map; /* NULL where the folder cannot be mapped safely */
};

/* A new file holds zeros. */
MUST_USE bool counter_file_open(struct counter_file *counter_file, const struct folder *folder,
                                const char *name, size_t count, struct error *error);
void counter_file_close(struct counter_file *counter_file);

/* A failing disk loses the word, or gives 0. The journal reports such a disk. */
void counter_file_put(struct counter_file *counter_file, size_t index, uint64_t value);
uint64_t counter_file_get(const struct counter_file *counter_file, size_t index);
