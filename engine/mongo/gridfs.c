#include "engine/mongo/gridfs.h"

#include "engine/mongo/driver.h"
#include "engine/mongo/mongo.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

/* A longer delete could outlast the driver's patience. */
enum { REMOVED_AT_ONCE = 128 };

bool file_source_read(const struct file_source *source, int64_t offset, size_t size,
                      struct buffer *out, struct error *error) {
    if (!source->bytes)
        return source->read(source->context, offset, size, out, error);
    return buffer_append(out, source->bytes + offset, size) || FAIL_MEMORY(error);
}

static bool write_stream(struct mongo_link *link, mongoc_stream_t *stream, int64_t size,
                         const struct file_source *source, struct error *error) {
    struct buffer chunk = {0};
    bson_error_t problem = {0};
    bool ok = true;
    for (int64_t offset = 0; ok && offset < size; offset += GRIDFS_CHUNK) {
        chunk.size = 0;
        ok = file_source_read(source, offset, (size_t)MIN_OF(size - offset, GRIDFS_CHUNK), &chunk,
                              error);
        if (ok && mongoc_stream_write(stream, chunk.data, chunk.size, 0) != (ssize_t)chunk.size)
            break;
    }
    buffer_free(&chunk);
    /* Closing would record the file as complete. */
    if (!ok)
        (void)mongoc_gridfs_bucket_abort_upload(stream);
    bool closed = ok && mongoc_stream_close(stream) == 0;
    return ok && ((!mongoc_gridfs_bucket_stream_error(stream, &problem) && closed) ||
                  mongo_fail(link, &problem, error));
}

bool gridfs_write(struct mongo_link *link, const char *id, const char *name, int64_t size,
                  const struct file_source *source, struct error *error) {
    if (!mongo_connect(link, error))
        return false;
    mongoc_database_t *database =
        mongoc_client_get_database(link->client, mongo_database_name(link->mongo));
    bson_t *options = BCON_NEW("bucketName", GRIDFS_BUCKET, "chunkSizeBytes",
                               BCON_INT32(GRIDFS_CHUNK), "writeConcern", "{", "w", "majority", "j",
                               BCON_BOOL(true), "wtimeout", BCON_INT32(MAJORITY_TIMEOUT_MS), "}");
    bson_value_t value = {BSON_TYPE_UTF8,
                          .value.v_utf8 = {.str = (char *)id, .len = (uint32_t)strlen(id)}};
    bson_error_t problem;
    mongoc_gridfs_bucket_t *bucket = mongoc_gridfs_bucket_new(database, options, NULL, &problem);
    mongoc_stream_t *stream =
        bucket
            ? mongoc_gridfs_bucket_open_upload_stream_with_id(bucket, &value, name, NULL, &problem)
            : NULL;
    bool ok = stream ? write_stream(link, stream, size, source, error)
                     : mongo_fail(link, &problem, error);
    mongoc_stream_destroy(stream);
    mongoc_gridfs_bucket_destroy(bucket);
    bson_destroy(options);
    mongoc_database_destroy(database);
    return ok;
}

struct range_read {
    int64_t offset;
    int64_t end;
    struct buffer *out;
};

static bool take_chunk(void *context, const bson_t *chunk, struct error *error) {
    struct range_read *read = context;
    size_t size;
    const uint8_t *data = document_binary(chunk, "data", &size);
    size_t skipped = (size_t)(read->offset % GRIDFS_CHUNK);
    if (document_integer(chunk, "n", -1) != read->offset / GRIDFS_CHUNK || size <= skipped)
        return true;
    size = MIN_OF(size - skipped, (size_t)(read->end - read->offset));
    read->offset += (int64_t)size;
    return buffer_append(read->out, data + skipped, size) || FAIL_MEMORY(error);
}

/* The driver's download stream cannot seek, so the chunks are asked for by number. */
bool gridfs_read(struct mongo_link *link, const char *id, int64_t offset, size_t size,
                 struct buffer *out, struct error *error) {
    struct range_read read = {offset, offset + (int64_t)size, out};
    return size == 0 ||
           mongo_find(link, COLLECTION_GRIDFS_CHUNKS,
                      BCON_NEW("files_id", BCON_UTF8(id), "n", "{", "$gte",
                               BCON_INT64(offset / GRIDFS_CHUNK), "$lte",
                               BCON_INT64((read.end - 1) / GRIDFS_CHUNK), "}"),
                      BCON_NEW("sort", "{", "n", BCON_INT32(1), "}"), take_chunk, &read, error);
}

bool gridfs_remove(struct mongo_link *link, const char *from, const char *to, struct error *error) {
    bson_t *ids = BCON_NEW("$gte", BCON_UTF8(from), "$lt", BCON_UTF8(to));
    bool ok =
        mongo_delete_all(link, COLLECTION_GRIDFS_FILES, BCON_NEW("_id", BCON_DOCUMENT(ids)), error);
    bool remains = true;
    for (int64_t below = REMOVED_AT_ONCE; ok && remains; below += REMOVED_AT_ONCE)
        ok = mongo_delete_all(
                 link, COLLECTION_GRIDFS_CHUNKS,
                 BCON_NEW("files_id", BCON_DOCUMENT(ids), "n", "{", "$lt", BCON_INT64(below), "}"),
                 error) &&
             mongo_exists(
                 link, COLLECTION_GRIDFS_CHUNKS,
                 BCON_NEW("files_id", BCON_DOCUMENT(ids), "n", "{", "$gte", BCON_INT64(below), "}"),
                 &remains, error);
    bson_destroy(ids);
    return ok;
}
