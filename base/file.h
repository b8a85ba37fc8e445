/* Whole reads and writes. Those that take a descriptor leave the cause in errno. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* Replaces `content` with the file, followed by a NUL that its size does not count. */
MUST_USE bool file_read(const char *path, size_t limit, struct buffer *content,
                        struct error *error);

/* Renames a synced file, and syncs its folder, so that a power cut does not undo that. It leaves
 * the cause in errno. */
MUST_USE bool file_rename(const char *from, const char *to);
/* The same for removing one. */
MUST_USE bool file_remove(const char *path);

/* Returns the bytes read, fewer than `size` only at the end of the file, or -1. */
MUST_USE ssize_t file_read_at(int fd, void *out, size_t size, off_t offset);
MUST_USE bool file_write_at(int fd, const void *bytes, size_t size, off_t offset);

/* Read-ahead makes the kernel cache a file in large units, and write a whole unit for every small
 * change. These two turn it off. The mapping is shared and writable; NULL if it fails. */
void file_avoid_read_ahead(int fd);
MUST_USE void *file_map(int fd, size_t size);

/* For descriptors that were only read, or already synced: a failure would tell nothing new. */
void file_close(int fd);

/* Creates a folder and its missing parents. */
MUST_USE bool file_make_folders(const char *path, struct error *error);
