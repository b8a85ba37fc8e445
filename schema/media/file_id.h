/* The id of a stored file: its bundle, its number in that bundle, and the bytes of the files before
 * it there, as in 6764e1f0a3b9c2d4e5f60718-02-08f3a0. All ids have the same length. */
#pragma once

#include "base/macros.h"

#include <bson/bson.h>
#include <stdbool.h>

enum {
    FILE_ID_LENGTH = 34,
    BUNDLE_FILES_MAX = 63,        /* each has a bit in a positive int64 */
    SMALL_FILE_MAX = 1024 * 1024, /* a larger one has a bundle to itself, and its bytes in GridFS */
    FILE_BUNDLE_SIZE = 2 * 1024 * 1024, /* schema/pages/FORMAT.md says why */
};

struct file_id {
    bson_oid_t bundle;
    uint32_t number;
    uint32_t offset;
};

void file_id_format(const struct file_id *id, char text[FILE_ID_LENGTH + 1]);
MUST_USE bool file_id_parse(const char *text, struct file_id *id);

static inline int64_t file_id_bit(const struct file_id *id) {
    return INT64_C(1) << id->number;
}

/* Gives a file the id that follows in the bundle being filled, or the first of a new one.
 * `next` starts as all zeros, and setting it to that closes the bundle. */
struct file_id file_id_draw(struct file_id *next, int64_t size, size_t bundle_size);
