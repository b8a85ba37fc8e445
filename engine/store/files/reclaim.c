#include "engine/store/files/reclaim.h"

#include "base/text.h"
#include "engine/store/files/bundler.h"
#include "schema/pages/collections.h"

enum { BUNDLES_AT_ONCE = 64 };

static struct dead_files *first_of(const struct buffer *list) {
    return (struct dead_files *)(void *)list->data;
}

static size_t count_of(const struct buffer *list) {
    return list->size / sizeof(struct dead_files);
}

bool dead_files_add(struct buffer *list, const char *device, const struct file_reference *file) {
    struct dead_files *last = list->size > 0 ? first_of(list) + count_of(list) - 1 : NULL;
    struct dead_files dead = {device, file->id.bundle, file_id_bit(&file->id),
                              file->size > SMALL_FILE_MAX, INT64_MAX};
    if (!last || last->device != device || !bson_oid_equal(&last->bundle, &dead.bundle))
        return buffer_append(list, &dead, sizeof dead);
    last->bits |= dead.bits;
    return true;
}

int64_t dead_files_count(const struct buffer *list) {
    int64_t count = 0;
    for (size_t i = 0; i < count_of(list); i++)
        count += __builtin_popcountll((uint64_t)first_of(list)[i].bits);
    return count;
}

static bson_t *filter_for(const struct dead_files *dead) {
    return BCON_NEW("_id", BCON_OID(&dead->bundle), "device", BCON_UTF8(dead->device), "written",
                    "{", "$lte", BCON_DATE_TIME(dead->written_ms), "}");
}

static bson_t *removal_of_whole(const struct dead_files *dead, bool large) {
    bson_t *filter = filter_for(dead);
    BCON_APPEND(filter, "held", "{", "$bitsAllClear", BCON_INT64(~dead->bits & INT64_MAX), "}",
                "large", "{", "$exists", BCON_BOOL(large), "}");
    bson_t *statement = BCON_NEW("q", BCON_DOCUMENT(filter), "limit", BCON_INT32(1));
    bson_destroy(filter);
    return statement;
}

static bson_t *removal_of_some(const struct dead_files *dead) {
    bson_t *filter = filter_for(dead);
    bson_t *unset = BCON_NEW("gridfs", BCON_INT32(1));
    for (int number = 0; number < BUNDLE_FILES_MAX; number++) {
        char path[16];
        text_format(path, sizeof path, "files.%d", number);
        if (dead->bits >> number & 1)
            BCON_APPEND(unset, path, BCON_INT32(1));
    }
    bson_t *statement =
        BCON_NEW("q", BCON_DOCUMENT(filter), "u", "{", "$unset", BCON_DOCUMENT(unset), "$bit", "{",
                 "held", "{", "and", BCON_INT64(~dead->bits), "}", "}", "}");
    bson_destroy(unset);
    bson_destroy(filter);
    return statement;
}

static bool send_all(struct mongo_link *link, enum mongo_verb verb, const struct dead_files *dead,
                     size_t count, bool *all_matched, struct error *error) {
    struct mongo_statement statements[BUNDLES_AT_ONCE];
    for (size_t i = 0; i < count; i++)
        statements[i].document =
            verb == MONGO_DELETE ? removal_of_whole(&dead[i], false) : removal_of_some(&dead[i]);
    bool ok = mongo_write(link, verb, COLLECTION_MEDIA, statements, count, error);
    *all_matched = true;
    for (size_t i = 0; i < count; i++) {
        *all_matched = *all_matched && statements[i].outcome == MONGO_APPLIED;
        bson_destroy(statements[i].document);
    }
    return ok;
}

/* The bundle goes last, so that a sweep finds what a failure leaves. */
static bool remove_large(struct mongo_link *link, const struct dead_files *dead,
                         struct error *error) {
    struct gridfs_ids ids = gridfs_ids_of(&dead->bundle);
    bson_t *filter = filter_for(dead);
    BCON_APPEND(filter, "large", BCON_BOOL(true), "held", BCON_INT64(0));
    bool is_large;
    return mongo_exists(link, COLLECTION_MEDIA, filter, &is_large, error) &&
           (!is_large || (gridfs_remove(link, ids.first, ids.past, error) &&
                          mongo_write_one(link, MONGO_DELETE, COLLECTION_MEDIA,
                                          removal_of_whole(dead, true), error)));
}

static void forget(struct cache *cache, const struct dead_files *dead) {
    for (struct file_id id = {dead->bundle}; id.number < BUNDLE_FILES_MAX; id.number++)
        if (dead->bits & file_id_bit(&id))
            cache_replace(cache, media_cache_key(dead->device, &id), NULL);
}

bool media_reclaim(struct mongo_link *link, struct cache *cache, const struct buffer *list,
                   struct error *error) {
    bool ok = true;
    for (size_t first = 0; ok && first < count_of(list); first += BUNDLES_AT_ONCE) {
        const struct dead_files *dead = first_of(list) + first;
        size_t count = MIN_OF(count_of(list) - first, BUNDLES_AT_ONCE);
        bool all_gone;
        bool unused;
        /* Deleting first spares MongoDB from rewriting a bundle that is about to go. */
        ok = send_all(link, MONGO_DELETE, dead, count, &all_gone, error) &&
             (all_gone || send_all(link, MONGO_UPDATE, dead, count, &unused, error));
        for (size_t i = 0; i < count; i++) {
            forget(cache, &dead[i]);
            ok = ok && (all_gone || !dead[i].may_be_large || remove_large(link, &dead[i], error));
        }
    }
    return ok;
}
