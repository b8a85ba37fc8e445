/* media URI DATABASE WAY COUNT PICTURE...: writes COUNT pictures, each one of those given with a
 * number of its own behind it, and reads them all in random order with no cache of ours. It prints
 * the seconds of both. Writes wait for the majority's journal. The ways:
 *
 *   gridfs       a GridFS file for each, with the driver's defaults
 *   unsynced     the same, but waiting for no journal
 *   engine=DIR   all of ringstore but MQTT: journal, hashing, bundles and pages; DIR has types.json
 *   bundles=SIZE  bundles alone, of this size */
#include "base/bytes.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/terminal.h"
#include "engine/engine.h"
#include "engine/mongo/driver.h"
#include "engine/mongo/setup.h"
#include "engine/store/files/bundler.h"
#include "engine/store/files/fetch.h"
#include "engine/store/rings/ring_files.h"

#include <unistd.h>

#define DEVICE "camera"

enum { SOURCES_MOST = 16, COUNT_MOST = 100000 };

static struct error error;
static struct mongo_link link_to_database;
static struct buffer sources[SOURCES_MOST];
static size_t source_count;
static size_t count;
static struct file_id ids[COUNT_MOST];

static void require(bool ok) {
    if (!ok) {
        fprintf(stderr, "media: %s\n", error.message);
        exit(1);
    }
}

static const struct buffer *picture(size_t number) {
    struct buffer *source = &sources[number % source_count];
    store_u64(source->data + source->size - sizeof(uint64_t), number);
    return source;
}

static mongoc_gridfs_bucket_t *open_bucket(bool synced) {
    mongoc_database_t *database = mongoc_client_get_database(
        link_to_database.client, mongo_database_name(link_to_database.mongo));
    bson_t *options =
        synced ? BCON_NEW("writeConcern", "{", "w", "majority", "j", BCON_BOOL(true), "}")
               : BCON_NEW("writeConcern", "{", "w", BCON_INT32(1), "}");
    mongoc_gridfs_bucket_t *bucket = mongoc_gridfs_bucket_new(database, options, NULL, NULL);
    bson_destroy(options);
    mongoc_database_destroy(database);
    require(bucket);
    return bucket;
}

static void write_gridfs(mongoc_gridfs_bucket_t *bucket) {
    for (size_t i = 0; i < count; i++) {
        bson_value_t id;
        const struct buffer *bytes = picture(i);
        mongoc_stream_t *stream =
            mongoc_gridfs_bucket_open_upload_stream(bucket, "p", NULL, &id, NULL);
        require(stream && mongoc_stream_write(stream, bytes->data, bytes->size, 0) > 0 &&
                mongoc_stream_close(stream) == 0);
        mongoc_stream_destroy(stream);
        ids[i].bundle = id.value.v_oid;
    }
}

static void read_gridfs(mongoc_gridfs_bucket_t *bucket, size_t number, struct buffer *out) {
    bson_value_t id = {BSON_TYPE_OID, .value.v_oid = ids[number].bundle};
    mongoc_stream_t *stream = mongoc_gridfs_bucket_open_download_stream(bucket, &id, NULL);
    out->size = 0;
    require(stream && buffer_reserve(out, PIECE_MAX));
    out->size = (size_t)mongoc_stream_read(stream, out->data, PIECE_MAX, 1, 0);
    mongoc_stream_destroy(stream);
}

static void write_bundles(const char *size) {
    int64_t bundle_size;
    require(parse_size(size, &bundle_size));
    struct bundler bundler = {&link_to_database, 1, (size_t)bundle_size};
    struct file_id next = {0};
    for (size_t i = 0; i < count; i++) {
        const struct buffer *bytes = picture(i);
        ids[i] = file_id_draw(&next, (int64_t)bytes->size, bundler.bundle_size);
        struct file_reference file = {ids[i], "", "image/jpeg", (int64_t)bytes->size, ""};
        require(
            bundler_add(&bundler, DEVICE, 1, &file, &(struct file_source){bytes->data}, &error));
    }
    require(bundler_flush(&bundler, &error));
}

static struct engine *start_engine(const char *uri, const char *folder) {
    struct options options;
    require(
        chdir(folder) == 0 && options_init(&options, &error) &&
        options_set(&options, "mongodb_uri", uri, &error) &&
        options_set(&options, "database", mongo_database_name(link_to_database.mongo), &error) &&
        options_set(&options, "journal_dir", "journal", &error) &&
        options_set(&options, "types_file", "types.json", &error));
    struct engine *engine = engine_start(&options, INPUT_MESSAGES, &TERMINAL_LOG, &error);
    options_free(&options);
    require(engine);
    return engine;
}

static void write_engine(struct engine *engine) {
    for (size_t i = 0; i < count; i++) {
        const struct buffer *bytes = picture(i);
        require(engine_submit(engine,
                              &(struct message){0, DEVICE, "", "", bytes->data, bytes->size},
                              1) == VERDICT_PASS);
    }
    while (counter_get(engine_counters(engine), COUNTER_FILES_STORED) < (int64_t)count)
        usleep(1000);
}

static bool note_id(void *context, int64_t seq, const struct file_reference *file,
                    struct error *unused) {
    (void)context, (void)unused;
    ids[seq] = file->id;
    return true;
}

static void read_all(mongoc_gridfs_bucket_t *bucket) {
    struct file_piece piece = {DEVICE, .length = PIECE_MAX};
    for (size_t i = 0; i < count; i++) {
        /* A prime above the count gives each number once. */
        size_t number = i * 2654435761U % count;
        piece.id = ids[number];
        if (bucket)
            read_gridfs(bucket, number, &piece.bytes);
        else
            require(media_fetch(&link_to_database, NULL, &piece, &error));
        require(piece.bytes.size == picture(number)->size &&
                memcmp(piece.bytes.data, picture(number)->data, piece.bytes.size) == 0);
    }
    buffer_free(&piece.bytes);
}

int main(int argument_count, char **arguments) {
    int64_t wanted = 0;
    error_set(&error, "wrong usage, or a picture came back changed");
    require(argument_count > 5 && argument_count <= 5 + SOURCES_MOST &&
            parse_integer(arguments[4], &wanted) && wanted > 0 && wanted <= COUNT_MOST);
    count = (size_t)wanted;
    for (; arguments[5 + source_count]; source_count++)
        require(file_read(arguments[5 + source_count], SMALL_FILE_MAX, &sources[source_count],
                          &error) &&
                buffer_append(&sources[source_count], &wanted, sizeof wanted));
    require((link_to_database.mongo = mongo_open(arguments[1], arguments[2], &error)) &&
            setup_database(&link_to_database, 1, &(bool){false}, &error));
    const char *folder = text_after(arguments[3], "engine=");
    const char *size = text_after(arguments[3], "bundles=");
    struct engine *engine = folder ? start_engine(arguments[1], folder) : NULL;
    mongoc_gridfs_bucket_t *bucket =
        folder || size ? NULL : open_bucket(strcmp(arguments[3], "unsynced") != 0);

    int64_t start = clock_steady_ms();
    if (engine)
        write_engine(engine);
    else if (size)
        write_bundles(size);
    else
        write_gridfs(bucket);
    int64_t write_ms = clock_steady_ms() - start;
    struct ring_files ring = {DEVICE, {{200, 1000}, COLLECTION_PAGES}, 100, note_id};
    require(!engine || (engine_stop(engine) && ring_files_visit(&link_to_database, &ring, &error)));
    start = clock_steady_ms();
    read_all(bucket);
    printf("%.3f %.3f\n", (double)write_ms / SECOND_MS,
           (double)(clock_steady_ms() - start) / SECOND_MS);
    return 0;
}
