#include "engine/store/files/depot.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/values/document.h"

#include <inttypes.h>

struct gridfs_ids gridfs_ids_of(const bson_oid_t *block) {
    struct gridfs_ids ids;
    bson_oid_to_string(block, ids.first);
    text_format(ids.past, sizeof ids.past, "%s.", ids.first);
    return ids;
}

static void append_origin(uint64_t id, bson_t *block) {
    char journal[JOURNAL_ID_SIZE];
    journal_id_format(id, journal);
    BCON_APPEND(block, "format", BCON_INT32(MEDIA_FORMAT), "journal", BCON_UTF8(journal));
}

static void append_facts(bson_t *entry, const struct file_reference *file) {
    BCON_APPEND(entry, "offset", BCON_INT32((int32_t)file->id.offset), "media_type",
                BCON_UTF8(file->media_type), "size", BCON_INT64(file->size), "sha256",
                BCON_UTF8(file->sha256));
}

/* Adds a block's files to the stored block of that id. It takes the block over. */
static bson_t *as_merge(bson_t *block) {
    bson_t address = BSON_INITIALIZER;
    bson_t set = BSON_INITIALIZER;
    bson_t files;
    bson_iter_t iter;
    bson_copy_to_excluding_noinit(block, &address, "format", "journal", "files", "held", "mark",
                                  "written", NULL);
    BCON_APPEND(&set, "format", BCON_INT32(MEDIA_FORMAT), "journal",
                BCON_UTF8(document_text(block, "journal")));
    bool ok = document_child(block, "files", &files) && bson_iter_init(&iter, &files);
    while (ok && bson_iter_next(&iter)) {
        char path[16];
        text_format(path, sizeof path, "files.%s", bson_iter_key(&iter));
        ok = bson_append_iter(&set, path, -1, &iter);
    }
    bson_t *merge = BCON_NEW("q", BCON_DOCUMENT(&address), "upsert", BCON_BOOL(true), "u", "{",
                             "$set", BCON_DOCUMENT(&set), "$bit", "{", "held", "{", "or",
                             BCON_INT64(ok ? document_integer(block, "held", 0) : 0), "}", "}",
                             "$max", "{", "mark", BCON_INT64(document_integer(block, "mark", 0)),
                             "written", BCON_DATE_TIME(clock_wall_ms()), "}", "}");
    bson_destroy(&address);
    bson_destroy(&set);
    bson_destroy(block);
    return merge;
}

static bool close_block(struct depot *depot, struct error *error) {
    if (!depot->open)
        return true;
    bson_t *block = depot->blocks[depot->count++].document = depot->open;
    depot->open = NULL;
    bool ok = bson_append_document_end(block, depot->files);
    bson_free(depot->files);
    append_origin(depot->open_journal, block);
    BCON_APPEND(block, "held", BCON_INT64(depot->held), "mark", BCON_INT64((int64_t)depot->mark),
                "written", BCON_DATE_TIME(clock_wall_ms()));
    return ok || FAIL(error, "cannot build a block of files");
}

void depot_clear(struct depot *depot) {
    (void)close_block(depot, &(struct error){""});
    while (depot->count > 0)
        bson_destroy(depot->blocks[--depot->count].document);
    depot->size = 0;
}

/* Afterwards, the depot has only the blocks that did not apply. */
static bool send_blocks(struct depot *depot, enum mongo_verb verb, struct error *error) {
    bool ok = mongo_write(depot->link, verb, COLLECTION_MEDIA, depot->blocks, depot->count, error);
    size_t left = 0;
    for (size_t i = 0; i < depot->count; i++) {
        if (depot->blocks[i].outcome == MONGO_APPLIED)
            bson_destroy(depot->blocks[i].document);
        else
            depot->blocks[left++] = depot->blocks[i];
    }
    depot->count = left;
    return ok;
}

bool depot_flush(struct depot *depot, struct error *error) {
    bool ok = close_block(depot, error) && send_blocks(depot, MONGO_INSERT, error);
    for (size_t i = 0; ok && i < depot->count; i++)
        depot->blocks[i].document = as_merge(depot->blocks[i].document);
    ok = ok && send_blocks(depot, MONGO_UPDATE, error) &&
         (depot->count == 0 || FAIL(error, "MongoDB refuses a file: %s", depot->blocks[0].cause));
    depot_clear(depot);
    return ok;
}

static bool open_block(struct depot *depot, const char *device, const bson_oid_t *id,
                       struct error *error) {
    if (!close_block(depot, error) ||
        ((depot->count == DEPOT_BLOCKS_MAX || depot->size > depot->block_size / 2) &&
         !depot_flush(depot, error)))
        return false;
    depot->open = BCON_NEW("_id", BCON_OID(id), "device", BCON_UTF8(device));
    depot->files = bson_aligned_alloc0(BSON_ALIGNOF(bson_t), sizeof(bson_t));
    depot->open_id = *id;
    depot->held = 0;
    return BSON_APPEND_DOCUMENT_BEGIN(depot->open, "files", depot->files) || FAIL_MEMORY(error);
}

static bool add_small(struct depot *depot, const struct file_reference *file,
                      const struct file_source *source, struct error *error) {
    struct buffer copy = {0};
    bson_t entry;
    bool ok = source->bytes || file_source_read(source, 0, (size_t)file->size, &copy, error);
    if (ok && BSON_APPEND_DOCUMENT_BEGIN(depot->files, INDEX_KEY(file->id.number), &entry)) {
        append_facts(&entry, file);
        BCON_APPEND(&entry, "data",
                    BCON_BIN(BSON_SUBTYPE_BINARY, source->bytes ? source->bytes : copy.data,
                             (uint32_t)file->size));
        ok = bson_append_document_end(depot->files, &entry) || FAIL_MEMORY(error);
        depot->held |= file_id_bit(&file->id);
        depot->size += (size_t)file->size;
    } else if (ok) {
        ok = FAIL_MEMORY(error);
    }
    buffer_free(&copy);
    return ok;
}

static bool note_stored(struct mongo_link *link, const bson_t *address, const char *id,
                        struct error *error) {
    struct mongo_statement statement = {BCON_NEW("q", BCON_DOCUMENT(address), "u", "{", "$max", "{",
                                                 "held", BCON_INT64(1), "gridfs", BCON_UTF8(id),
                                                 "}", "}")};
    bool ok = mongo_write(link, MONGO_UPDATE, COLLECTION_MEDIA, &statement, 1, error);
    bson_destroy(statement.document);
    return ok && (statement.outcome == MONGO_APPLIED ||
                  FAIL(error, "a file was removed while it was being written"));
}

/* The block comes first, so that a sweep finds the chunks of a write that was cut off. Each attempt
 * has a greater id in GridFS, so that a late command of an earlier one cannot harm it. */
static bool write_large(struct depot *depot, const char *device, uint64_t mark,
                        const struct file_reference *file, const struct file_source *source,
                        struct error *error) {
    struct gridfs_ids ids = gridfs_ids_of(&file->id.block);
    char id[64];
    char name[64];
    text_format(id, sizeof id, "%s-%012" PRIx64, ids.first, clock_steady_ms());
    text_format(name, sizeof name, "%s.%s", file->id_text, media_type_extension(file->media_type));
    bson_t *address = BCON_NEW("_id", BCON_OID(&file->id.block), "device", BCON_UTF8(device));
    bson_t *set = BCON_NEW("large", BCON_BOOL(true), "mark", BCON_INT64((int64_t)mark));
    bson_t *facts = bson_new();
    append_origin(depot->journal, set);
    append_facts(facts, file);
    BCON_APPEND(set, "files.0", BCON_DOCUMENT(facts));
    bool is_stored = false;
    bool ok =
        mongo_write_one(depot->link, MONGO_UPDATE, COLLECTION_MEDIA,
                        BCON_NEW("q", BCON_DOCUMENT(address), "upsert", BCON_BOOL(true), "u", "{",
                                 "$set", BCON_DOCUMENT(set), "$max", "{", "held", BCON_INT64(0),
                                 "written", BCON_DATE_TIME(clock_wall_ms()), "}", "}"),
                        error) &&
        mongo_exists(depot->link, COLLECTION_MEDIA,
                     BCON_NEW("_id", BCON_OID(&file->id.block), "device", BCON_UTF8(device), "held",
                              BCON_INT64(1)),
                     &is_stored, error);
    if (ok && !is_stored)
        ok = gridfs_write(depot->link, id, name, file->size, source, error) &&
             note_stored(depot->link, address, id, error) &&
             gridfs_remove(depot->link, ids.first, id, error);
    bson_destroy(facts);
    bson_destroy(set);
    bson_destroy(address);
    return ok;
}

bool depot_add(struct depot *depot, const char *device, uint64_t mark,
               const struct file_reference *file, const struct file_source *source,
               struct error *error) {
    if (file->size > SMALL_FILE_MAX)
        return write_large(depot, device, mark, file, source, error);
    if (!(depot->open && bson_oid_equal(&depot->open_id, &file->id.block)) &&
        !open_block(depot, device, &file->id.block, error))
        return false;
    depot->mark = mark;
    depot->open_journal = depot->journal;
    return add_small(depot, file, source, error);
}
