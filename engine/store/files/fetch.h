/* Reads stored files. A bundle is asked for by its id and its device, so no id reaches the files of
 * another device, and MongoDB sends only the one file. */
#pragma once

#include "base/buffer.h"
#include "base/cache.h"
#include "engine/mongo/mongo.h"
#include "schema/media/file_row.h"

enum { PIECE_MAX = 1024 * 1024 };

/* Set the first four and zero the rest. Free `bytes` afterwards. */
struct file_piece {
    const char *device;
    struct file_id id;
    int64_t offset;
    size_t length; /* at most; a piece ends with its file */

    struct file_facts facts;
    struct buffer bytes;
};

#define NO_SUCH_FILE "the device has no file with this id"

/* Tries the cache first. Either it or `link` may be NULL. */
MUST_USE bool media_fetch(struct mongo_link *link, struct cache *cache, struct file_piece *piece,
                          struct error *error);
/* How many bytes the piece must have, once the facts are known. */
size_t file_piece_size(const struct file_piece *piece);

struct cache_key media_cache_key(const char *device, const struct file_id *id);
