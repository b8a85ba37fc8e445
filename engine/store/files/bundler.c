#include "engine/store/files/bundler.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/values/document.h"

#include <inttypes.h>

struct gridfs_ids gridfs_ids_of(const bson_oid_t *bundle) {
    struct gridfs_ids ids;
    bson_oid_to_string(bundle, ids.first);
    text_format(ids.past, sizeof ids.past, "%s.", ids.first);
    return ids;
}

static void append_origin(uint64_t id, bson_t *bundle) {
    char journal[JOURNAL_ID_SIZE];
    journal_id_format(id, journal);
    BCON_APPEND(bundle, "format", BCON_INT32(MEDIA_FORMAT), "journal", BCON_UTF8(journal));
}

static void append_facts(bson_t *entry, const struct file_reference *file) {
    BCON_APPEND(entry, "offset", BCON_INT32((int32_t)file->id.offset), "media_type",
                BCON_UTF8(file->media_type), "size", BCON_INT64(file->size), "sha256",
                BCON_UTF8(file->sha256));
}

/* Adds a bundle's files to the stored bundle of that id. It takes the bundle over. */
static bson_t *as_merge(bson_t *bundle) {
    bson_t address = BSON_INITIALIZER;
    bson_t set = BSON_INITIALIZER;
    bson_t files;
    bson_iter_t iter;
    bson_copy_to_excluding_noinit(bundle, &address, "format", "journal", "files", "held", "mark",
                                  "written", NULL);
    BCON_APPEND(&set, "format", BCON_INT32(MEDIA_FORMAT), "journal",
                BCON_UTF8(document_text(bundle, "journal")));
    bool ok = document_child(bundle, "files", &files) && bson_iter_init(&iter, &files);
    while (ok && bson_iter_next(&iter)) {
        char path[16];
        text_format(path, sizeof path, "files.%s", bson_iter_key(&iter));
        ok = bson_append_iter(&set, path, -1, &iter);
    }
    bson_t *merge = BCON_NEW("q", BCON_DOCUMENT(&address), "upsert", BCON_BOOL(true), "u", "{",
                             "$set", BCON_DOCUMENT(&set), "$bit", "{", "held", "{", "or",
                             BCON_INT64(ok ? document_integer(bundle, "held", 0) : 0), "}", "}",
                             "$max", "{", "mark", BCON_INT64(document_integer(bundle, "mark", 0)),
                             "written", BCON_DATE_TIME(clock_wall_ms()), "}", "}");
    bson_destroy(&address);
    bson_destroy(&set);
    bson_destroy(bundle);
    return merge;
}

static bool close_bundle(struct bundler *bundler, struct error *error) {
    if (!bundler->open)
        return true;
    bson_t *bundle = bundler->bundles[bundler->count++].document = bundler->open;
    bundler->open = NULL;
    bool ok = bson_append_document_end(bundle, bundler->files);
    bson_free(bundler->files);
    append_origin(bundler->open_journal, bundle);
    BCON_APPEND(bundle, "held", BCON_INT64(bundler->held), "mark",
                BCON_INT64((int64_t)bundler->mark), "written", BCON_DATE_TIME(clock_wall_ms()));
    return ok || FAIL(error, "cannot build a bundle of files");
}

void bundler_clear(struct bundler *bundler) {
    (void)close_bundle(bundler, &(struct error){""});
    while (bundler->count > 0)
        bson_destroy(bundler->bundles[--bundler->count].document);
    bundler->size = 0;
}

/* Afterwards, the bundler has only the bundles that did not apply. */
static bool send_bundles(struct bundler *bundler, enum mongo_verb verb, struct error *error) {
    bool ok =
        mongo_write(bundler->link, verb, COLLECTION_MEDIA, bundler->bundles, bundler->count, error);
    size_t left = 0;
    for (size_t i = 0; i < bundler->count; i++) {
        if (bundler->bundles[i].outcome == MONGO_APPLIED)
            bson_destroy(bundler->bundles[i].document);
        else
            bundler->bundles[left++] = bundler->bundles[i];
    }
    bundler->count = left;
    return ok;
}

bool bundler_flush(struct bundler *bundler, struct error *error) {
    bool ok = close_bundle(bundler, error) && send_bundles(bundler, MONGO_INSERT, error);
    for (size_t i = 0; ok && i < bundler->count; i++)
        bundler->bundles[i].document = as_merge(bundler->bundles[i].document);
    ok = ok && send_bundles(bundler, MONGO_UPDATE, error) &&
         (bundler->count == 0 ||
          FAIL(error, "MongoDB refuses a file: %s", bundler->bundles[0].cause));
    bundler_clear(bundler);
    return ok;
}

static bool open_bundle(struct bundler *bundler, const char *device, const bson_oid_t *id,
                        struct error *error) {
    if (!close_bundle(bundler, error) ||
        ((bundler->count == BUNDLER_BUNDLES_MAX || bundler->size > bundler->bundle_size / 2) &&
         !bundler_flush(bundler, error)))
        return false;
    bundler->open = BCON_NEW("_id", BCON_OID(id), "device", BCON_UTF8(device));
    bundler->files = bson_aligned_alloc0(BSON_ALIGNOF(bson_t), sizeof(bson_t));
    bundler->open_id = *id;
    bundler->held = 0;
    return BSON_APPEND_DOCUMENT_BEGIN(bundler->open, "files", bundler->files) || FAIL_MEMORY(error);
}

static bool add_small(struct bundler *bundler, const struct file_reference *file,
                      const struct file_source *source, struct error *error) {
    struct buffer copy = {0};
    bson_t entry;
    bool ok = source->bytes || file_source_read(source, 0, (size_t)file->size, &copy, error);
    if (ok && BSON_APPEND_DOCUMENT_BEGIN(bundler->files, INDEX_KEY(file->id.number), &entry)) {
        append_facts(&entry, file);
        BCON_APPEND(&entry, "data",
                    BCON_BIN(BSON_SUBTYPE_BINARY, source->bytes ? source->bytes : copy.data,
                             (uint32_t)file->size));
        ok = bson_append_document_end(bundler->files, &entry) || FAIL_MEMORY(error);
        bundler->held |= file_id_bit(&file->id);
        bundler->size += (size_t)file->size;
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
    bool ok = mongo_try_one(link, MONGO_UPDATE, COLLECTION_MEDIA, &statement, error);
    return ok && (statement.outcome == MONGO_APPLIED ||
                  FAIL(error, "a file was removed while it was being written"));
}

/* The bundle comes first, so that a sweep finds the chunks of a write that was cut off. Each
 * attempt has a greater id in GridFS, so that a late command of an earlier one cannot harm it. */
static bool write_large(struct bundler *bundler, const char *device, uint64_t mark,
                        const struct file_reference *file, const struct file_source *source,
                        struct error *error) {
    struct gridfs_ids ids = gridfs_ids_of(&file->id.bundle);
    char id[64];
    char name[64];
    text_format(id, sizeof id, "%s-%012" PRIx64, ids.first, clock_steady_ms());
    text_format(name, sizeof name, "%s.%s", file->id_text, media_type_extension(file->media_type));
    bson_t *address = BCON_NEW("_id", BCON_OID(&file->id.bundle), "device", BCON_UTF8(device));
    bson_t *set = BCON_NEW("large", BCON_BOOL(true), "mark", BCON_INT64((int64_t)mark));
    bson_t *facts = bson_new();
    append_origin(bundler->journal, set);
    append_facts(facts, file);
    BCON_APPEND(set, "files.0", BCON_DOCUMENT(facts));
    bool is_stored = false;
    bool ok =
        mongo_write_one(bundler->link, MONGO_UPDATE, COLLECTION_MEDIA,
                        BCON_NEW("q", BCON_DOCUMENT(address), "upsert", BCON_BOOL(true), "u", "{",
                                 "$set", BCON_DOCUMENT(set), "$max", "{", "held", BCON_INT64(0),
                                 "written", BCON_DATE_TIME(clock_wall_ms()), "}", "}"),
                        error) &&
        mongo_exists(bundler->link, COLLECTION_MEDIA,
                     BCON_NEW("_id", BCON_OID(&file->id.bundle), "device", BCON_UTF8(device),
                              "held", BCON_INT64(1)),
                     &is_stored, error);
    if (ok && !is_stored)
        ok = gridfs_write(bundler->link, id, name, file->size, source, error) &&
             note_stored(bundler->link, address, id, error) &&
             gridfs_remove(bundler->link, ids.first, id, error);
    bson_destroy(facts);
    bson_destroy(set);
    bson_destroy(address);
    return ok;
}

bool bundler_add(struct bundler *bundler, const char *device, uint64_t mark,
                 const struct file_reference *file, const struct file_source *source,
                 struct error *error) {
    if (file->size > SMALL_FILE_MAX)
        return write_large(bundler, device, mark, file, source, error);
    if (!(bundler->open && bson_oid_equal(&bundler->open_id, &file->id.bundle)) &&
        !open_bundle(bundler, device, &file->id.bundle, error))
        return false;
    bundler->mark = mark;
    bundler->open_journal = bundler->journal;
    return add_small(bundler, file, source, error);
}
