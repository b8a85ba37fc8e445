/* Writes files to `media`, as schema/pages/FORMAT.md describes it, gathering small ones into
 * bundles. Writing a file again does no harm. */
#pragma once

#include "engine/mongo/gridfs.h"
#include "schema/media/file_row.h"

enum { MEDIA_FORMAT = 1, BUNDLER_BUNDLES_MAX = 64 };

/* Set the first three, and zero the rest. */
struct bundler {
    struct mongo_link *link;
    uint64_t journal; /* of the next file's point */
    size_t bundle_size;

    struct mongo_statement bundles[BUNDLER_BUNDLES_MAX];
    size_t count;
    size_t size;
    bson_t *open;  /* the bundle being filled, with its `files` unfinished */
    bson_t *files; /* on the heap, for its alignment */
    bson_oid_t open_id;
    int64_t held;
    uint64_t mark;
    uint64_t open_journal; /* that `mark` is of */
};

/* `mark` is that of the file's point. The file is safe only after bundler_flush. */
MUST_USE bool bundler_add(struct bundler *bundler, const char *device, uint64_t mark,
                          const struct file_reference *file, const struct file_source *source,
                          struct error *error);
MUST_USE bool bundler_flush(struct bundler *bundler, struct error *error);

/* Drops what has not been written. */
void bundler_clear(struct bundler *bundler);

/* The ids of all that GridFS holds for a bundle start with `first`, and are below `past`. */
struct gridfs_ids {
    char first[32];
    char past[32];
};

struct gridfs_ids gridfs_ids_of(const bson_oid_t *bundle);
