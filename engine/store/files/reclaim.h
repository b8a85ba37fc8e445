/* Removes files that no point refers to any more. It may be repeated after a failure. */
#pragma once

#include "engine/store/files/fetch.h"

/* Some of the files of one bundle. */
struct dead_files {
    const char *device;
    bson_oid_t bundle;
    int64_t bits;
    bool may_be_large;
    int64_t written_ms; /* the bundle is spared if it has been written after this */
};

/* Adds a file to a list of struct dead_files. It borrows `device`. */
MUST_USE bool dead_files_add(struct buffer *list, const char *device,
                             const struct file_reference *file);
int64_t dead_files_count(const struct buffer *list);

MUST_USE bool media_reclaim(struct mongo_link *link, struct cache *cache, const struct buffer *list,
                            struct error *error);
