#include "engine/store/files/fetch.h"

#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/text.h"
#include "engine/store/files/bundler.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

/* Another broker may reclaim a file without our knowing. */
#define CACHED_MS MINUTE_MS

struct cached_file {
    struct cache_item item;
    struct file_facts facts;
    uint32_t offset;
    uint8_t bytes[];
};

struct search {
    struct file_piece *piece;
    struct cache *cache;
    uint64_t ticket;
    char path[16];
    bool is_found;
    bool is_readable;
    char gridfs[64];
};

struct cache_key media_cache_key(const char *device, const struct file_id *id) {
    const uint8_t *bundle = id->bundle.bytes;
    return (struct cache_key){device,
                              {load_u64(bundle), (uint64_t)load_u32(bundle + 8) << 8 | id->number}};
}

size_t file_piece_size(const struct file_piece *piece) {
    return (size_t)MIN_OF((int64_t)piece->length, MAX_OF(piece->facts.size - piece->offset, 0));
}

static void copy_text(const bson_t *document, const char *key, char *out, size_t size) {
    const char *text = document_text(document, key);
    text_format(out, size, "%s", text ? text : "");
}

static bool take_bundle(void *context, const bson_t *bundle, struct error *error) {
    struct search *search = context;
    struct file_piece *piece = search->piece;
    struct file_facts *facts = &piece->facts;
    bson_t entry;
    if (!(document_integer(bundle, "held", 0) & file_id_bit(&piece->id)) ||
        !document_child(bundle, search->path, &entry) ||
        document_integer(&entry, "offset", -1) != piece->id.offset)
        return true;
    facts->size = document_integer(&entry, "size", 0);
    copy_text(&entry, "media_type", facts->media_type, sizeof facts->media_type);
    copy_text(&entry, "sha256", facts->sha256, sizeof facts->sha256);
    copy_text(bundle, "gridfs", search->gridfs, sizeof search->gridfs);
    search->is_found = true;
    search->is_readable = document_integer(bundle, "format", 0) == MEDIA_FORMAT;
    size_t size;
    const uint8_t *data = document_binary(&entry, "data", &size);
    if (!search->is_readable || (int64_t)size != facts->size)
        return true;
    struct cached_file *file = search->cache ? malloc(sizeof *file + size) : NULL;
    if (file) {
        *file = (struct cached_file){.item = {.size = sizeof *file + size,
                                              .expires_ms = clock_wall_ms() + CACHED_MS,
                                              .ticket = search->ticket},
                                     .facts = *facts,
                                     .offset = piece->id.offset};
        memcpy(file->bytes, data, size);
        cache_put(search->cache, media_cache_key(piece->device, &piece->id), &file->item);
        cache_release(file);
    }
    return buffer_append(&piece->bytes, data + MIN_OF(piece->offset, facts->size),
                         file_piece_size(piece)) ||
           FAIL_MEMORY(error);
}

static bool fetch_cached(struct cache *cache, struct file_piece *piece) {
    struct cached_file *file = cache_get(cache, media_cache_key(piece->device, &piece->id));
    bool found = file && file->offset == piece->id.offset;
    if (found) {
        piece->facts = file->facts;
        found = buffer_append(&piece->bytes, file->bytes + MIN_OF(piece->offset, file->facts.size),
                              file_piece_size(piece));
    }
    cache_release(file);
    return found;
}

bool media_fetch(struct mongo_link *link, struct cache *cache, struct file_piece *piece,
                 struct error *error) {
    piece->bytes.size = 0;
    if (fetch_cached(cache, piece))
        return true;
    if (!link)
        return FAIL_AS(error, ERROR_UNAVAILABLE, "MongoDB does not answer");
    struct search search = {.piece = piece, .cache = cache, .ticket = cache_ticket(cache)};
    text_format(search.path, sizeof search.path, "files.%u", piece->id.number);
    if (!mongo_find(
            link, COLLECTION_MEDIA,
            BCON_NEW("_id", BCON_OID(&piece->id.bundle), "device", BCON_UTF8(piece->device)),
            BCON_NEW("projection", "{", search.path, BCON_INT32(1), "held", BCON_INT32(1), "format",
                     BCON_INT32(1), "gridfs", BCON_INT32(1), "}", "hint", "_id_", "limit",
                     BCON_INT64(1), "singleBatch", BCON_BOOL(true)),
            take_bundle, &search, error) ||
        (search.is_readable && search.gridfs[0] &&
         !gridfs_read(link, search.gridfs, piece->offset, file_piece_size(piece), &piece->bytes,
                      error)))
        return false;
    if (!search.is_found)
        return FAIL_AS(error, ERROR_UNKNOWN_FILE, NO_SUCH_FILE "; its ring may have passed it");
    return (search.is_readable && piece->bytes.size == file_piece_size(piece)) ||
           FAIL_AS(error, ERROR_DAMAGED,
                   "the file is incomplete, or of a format that this version cannot read");
}
