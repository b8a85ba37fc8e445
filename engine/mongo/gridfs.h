/* Files in GridFS, a chunk at a time. Their ids are texts. */
#pragma once

#include "base/buffer.h"
#include "engine/mongo/mongo.h"

enum { GRIDFS_CHUNK = 1024 * 1024 };

/* A file's bytes: in memory, or else through `read`. */
struct file_source {
    const uint8_t *bytes;
    /* Appends exactly `size` bytes. */
    bool (*read)(void *context, int64_t offset, size_t size, struct buffer *out,
                 struct error *error);
    void *context;
};

MUST_USE bool file_source_read(const struct file_source *source, int64_t offset, size_t size,
                               struct buffer *out, struct error *error);

/* A failure may leave chunks behind. */
MUST_USE bool gridfs_write(struct mongo_link *link, const char *id, const char *name, int64_t size,
                           const struct file_source *source, struct error *error);

/* Appends the range, or less if a chunk is missing. */
MUST_USE bool gridfs_read(struct mongo_link *link, const char *id, int64_t offset, size_t size,
                          struct buffer *out, struct error *error);

/* Removes the files with from <= id < to, finished or not. */
MUST_USE bool gridfs_remove(struct mongo_link *link, const char *from, const char *to,
                            struct error *error);
