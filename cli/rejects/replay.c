#include "cli/rejects/replay.h"

#include "base/buffer.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "cli/common/storing.h"
#include "cli/common/terminal.h"
#include "engine/admin/staging/stored.h"
#include "engine/config/catalog.h"
#include "engine/sparkplug/birth_store.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/owners.h"
#include "engine/store/rejects/rejects.h"
#include "schema/pages/collections.h"
#include "schema/types/part.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/row.h"

#include <inttypes.h>

enum { IDS_AT_ONCE = 1000 };

struct replay {
    struct mongo_link *link;
    struct types *types;
    struct staging staging;
    json_t *mended;      /* ids of the rejects that now decode whole, */
    json_t *part_mended; /* and of those that give some points */
    int64_t unmended;
    struct error first_cause;
    struct progress progress;

    struct owners owners;
    struct births births;
    struct message_stamp stamp; /* of the message in hand */
    json_t *homes;              /* device: the id hash of its gateway */

    bool is_foreign;      /* the message in hand has a point for another owner's device */
    bool is_partial;      /* some of the message in hand was stored at the time */
    struct buffer stored; /* fingerprints of the fields stored at the time of its point */
    struct error *error;
};

static bool note_field(void *stored, const char *name, size_t length, const bson_iter_t *value) {
    return buffer_append(stored, &(uint64_t){field_fingerprint(name, length, value)},
                         sizeof(uint64_t));
}

static bool note_row(void *stored, int64_t seq, const uint8_t *row) {
    (void)seq;
    return row_visit(row, note_field, stored);
}

static bool is_stored(const struct replay *replay, const char *name, size_t length,
                      const bson_iter_t *value) {
    uint64_t fingerprint = field_fingerprint(name, length, value);
    for (size_t at = 0; at < replay->stored.size; at += sizeof fingerprint)
        if (memcmp(replay->stored.data + at, &fingerprint, sizeof fingerprint) == 0)
            return true;
    return false;
}

struct remainder {
    const struct replay *replay;
    bool keeps_position;
    const uint8_t *files; /* the bytes of those yet to be looked at */
    struct buffer kept_files;
    size_t count; /* of fields that are not stored */
    char name[FIELD_NAME_MAX + 2];
};

struct file_passage {
    struct remainder *remainder;
    bool is_kept;
};

static bool pass_file(void *context, const struct file_reference *file) {
    struct file_passage *passage = context;
    struct remainder *remainder = passage->remainder;
    remainder->files += file->size;
    return !passage->is_kept ||
           buffer_append(&remainder->kept_files, remainder->files - file->size, (size_t)file->size);
}

/* A file is one field, and is known by its hash. */
static bool is_file_stored(struct remainder *remainder, size_t length, const bson_iter_t *file) {
    char name[FIELD_NAME_MAX + 16];
    bson_iter_t hash;
    length = text_format(name, sizeof name, "%.*s.sha256", (int)length, remainder->name);
    return bson_iter_recurse(file, &hash) && bson_iter_find(&hash, "sha256") &&
           is_stored(remainder->replay, name, length, &hash);
}

/* Copies the fields that are not stored. `prefix` bytes of the name are those of the parents. */
static bool copy_unstored(struct remainder *remainder, bson_iter_t *iter, size_t prefix,
                          bson_t *copy) {
    bool ok = true;
    while (ok && bson_iter_next(iter)) {
        const char *key = bson_iter_key(iter);
        size_t length;
        bson_iter_t inner;
        if (!key_unescape(key, remainder->name + prefix, FIELD_NAME_MAX + 1 - prefix, &length))
            return false;
        bool is_file = file_reference_read(iter, &(struct file_reference){0});
        if (prefix == 0 && key_is_reserved(key)) {
            ok = bson_append_iter(copy, NULL, 0, iter);
        } else if (!is_file && BSON_ITER_HOLDS_DOCUMENT(iter) && bson_iter_recurse(iter, &inner)) {
            bson_t child = BSON_INITIALIZER;
            remainder->name[prefix + length] = '.';
            ok = copy_unstored(remainder, &inner, prefix + length + 1, &child) &&
                 (bson_empty(&child) || BSON_APPEND_DOCUMENT(copy, key, &child));
            bson_destroy(&child);
        } else {
            bool is_new =
                is_file ? !is_file_stored(remainder, prefix + length, iter)
                        : !is_stored(remainder->replay, remainder->name, prefix + length, iter);
            bool is_position = prefix == 0 && remainder->keeps_position &&
                               (strcmp(key, "lat") == 0 || strcmp(key, "lon") == 0);
            remainder->count += is_new;
            ok = (!(is_new || is_position) || bson_append_iter(copy, NULL, 0, iter)) &&
                 value_visit_files(iter, pass_file, &(struct file_passage){remainder, is_new});
        }
    }
    return ok;
}

static bool stage_remainder(struct replay *replay, struct point point) {
    int64_t ms = row_time(point.row);
    replay->stored.size = 0;
    if (!stored_scan(replay->link, point.device, (struct time_bounds){ms, ms}, note_row,
                     &replay->stored, replay->error))
        return false;
    struct remainder remainder = {replay, point.type->kind == KIND_LOCATION, point.files};
    bson_t row = BSON_INITIALIZER;
    bson_iter_t iter;
    bool ok = (bson_iter_init_from_data(&iter, point.row, row_size(point.row)) &&
               copy_unstored(&remainder, &iter, 0, &row)) ||
              FAIL_MEMORY(replay->error);
    point.row = bson_get_data(&row);
    point.files = remainder.kept_files.data;
    ok = ok && (remainder.count == 0 || staging_add(&replay->staging, &point, replay->error));
    bson_destroy(&row);
    buffer_free(&remainder.kept_files);
    return ok;
}

/* A device that is not registered will belong to the gateway of its first point. */
static bool find_home(struct replay *replay, const struct point *point, uint64_t *home) {
    json_t *known = json_object_get(replay->homes, point->device);
    *home = (uint64_t)json_integer_value(known);
    if (known || !replay->owners.has_several)
        return true;
    bson_t *record;
    if (!mongo_find_one(replay->link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(point->device)),
                        NULL, &record, replay->error))
        return false;
    const char *gateway = record ? document_text(record, "gateway") : NULL;
    *home = id_hash(gateway || (record && bson_has_field(record, "collection")) ? gateway
                                                                                : point->gateway);
    bson_destroy(record);
    return json_object_set_new(replay->homes, point->device, json_integer((json_int_t)*home)) ==
               0 ||
           FAIL_MEMORY(replay->error);
}

static bool accept_point(void *context, const struct point *point) {
    struct replay *replay = context;
    uint64_t home;
    if (!find_home(replay, point, &home))
        return false;
    if (owners_differ(&replay->owners, id_hash(point->gateway), home))
        return replay->is_foreign = true;
    return replay->is_partial ? stage_remainder(replay, *point)
                              : staging_add(&replay->staging, point, replay->error);
}

static const struct birth *find_birth(void *context, const struct sparkplug_address *sender) {
    const struct replay *replay = context;
    const struct birth_version *version = births_find(&replay->births, sender, replay->stamp);
    return version ? version->birth : NULL;
}

static const char *text_in(const bson_t *reject, const char *key) {
    const char *text = document_text(reject, key);
    return text ? text : "";
}

static bool take_reject(void *context, const bson_t *reject, struct error *error) {
    struct replay *replay = context;
    bson_iter_t iter;
    size_t size;
    const uint8_t *bytes = document_binary(reject, "payload", &size);
    struct message message = {document_integer(reject, "time", 0),
                              text_in(reject, "topic"),
                              text_in(reject, "client_id"),
                              text_in(reject, "username"),
                              bytes,
                              size,
                              (size_t)document_integer(reject, "size", (int64_t)size)};
    replay->is_partial = bson_iter_init_find(&iter, reject, "partial") && bson_iter_as_bool(&iter);
    replay->is_foreign = false;
    const char *position = strchr(text_in(reject, "_id"), '-');
    replay->stamp =
        (struct message_stamp){message.arrival_ms, position ? strtoull(position + 1, NULL, 16) : 0};
    replay->error = error;
    struct decode_result result;
    if (part_parse(replay->types, message.topic, &(struct part){0})) {
        result = (struct decode_result){0};
        problems_add(&result.problems, "a file that came in parts must be sent again");
    } else if (!decode_message(replay->types, &message,
                               &(struct point_sink){accept_point, replay,
                                                    prototypes_for_sink(replay->staging.prototypes),
                                                    NULL, find_birth,
                                                    .holders = staging_holders(&replay->staging),
                                                    .offsets = OFFSETS_BY_MESSAGE},
                               &result)) {
        return false;
    }
    if (replay->is_foreign)
        problems_add(&result.problems, FOREIGN_GATEWAY);
    if (result.problems.count > 0 && replay->unmended++ == 0)
        error_set(&replay->first_cause, "%.200s: %s", message.topic, result.problems.first.message);
    json_t *list = result.problems.count == 0 ? replay->mended : replay->part_mended;
    progress_show(&replay->progress, "Decoded %" PRId64 " points", replay->staging.count);
    if (interrupt_came())
        return FAIL(error, "interrupted");
    return (result.problems.count > 0 && result.points == 0) ||
           json_array_append_new(list, json_string(text_in(reject, "_id"))) == 0 ||
           FAIL_MEMORY(error);
}

static bool set_flag(struct mongo_link *link, json_t *ids, const char *flag, struct error *error) {
    bool ok = true;
    for (size_t first = 0; ok && first < json_array_size(ids); first += IDS_AT_ONCE) {
        bson_t list = BSON_INITIALIZER;
        for (size_t i = 0; i < IDS_AT_ONCE && first + i < json_array_size(ids); i++)
            BCON_APPEND(&list, INDEX_KEY(i),
                        BCON_UTF8(json_string_value(json_array_get(ids, first + i))));
        ok = mongo_update_all(link, COLLECTION_REJECTS,
                              BCON_NEW("_id", "{", "$in", BCON_ARRAY(&list), "}"),
                              BCON_NEW("$set", "{", flag, BCON_BOOL(true), "}"), error);
        bson_destroy(&list);
    }
    return ok;
}

static bool note_type(void *type, const bson_t *device, struct error *error) {
    (void)error;
    return text_format(type, TYPE_NAME_MAX + 1, "%s", text_in(device, "type")) <= TYPE_NAME_MAX;
}

/* Without the broker's types, whatever they refused would now pass. */
static enum exit_code check_types(const struct replay *replay, const struct options *options,
                                  struct error *error) {
    char other[TYPE_NAME_MAX + 1] = "";
    if (options->types_file || options->preset)
        return EXIT_DONE;
    if (!mongo_find(replay->link, COLLECTION_DEVICES,
                    BCON_NEW("type", "{", "$exists", BCON_BOOL(true), "$ne",
                             BCON_UTF8(types_at(replay->types, 0)->name), "}", "source", "{", "$ne",
                             SERIES_SOURCE, "}", DEVICE_RETYPED, BCON_NULL),
                    BCON_NEW("limit", BCON_INT64(1)), note_type, other, error))
        return EXIT_UNREACHABLE;
    if (other[0])
        error_set(error, "the broker has a type \"%s\"; give its --types-file or --preset", other);
    return other[0] ? EXIT_USAGE : EXIT_DONE;
}

static enum exit_code run(struct replay *replay, const struct options *options, bson_t *filter,
                          struct error *error) {
    replay->staging.types = replay->types;
    /* Most of those are no readings, so the admin must name the device. */
    if (!bson_has_field(filter, "device"))
        BCON_APPEND(filter, "cause", "{", "$ne", EDGE_COPY, "}");
    bool ok = owners_refresh(&replay->owners, replay->link, false, error) &&
              births_fetch(&replay->births, replay->link, error) &&
              mongo_find(replay->link, COLLECTION_REJECTS, bson_copy(filter),
                         BCON_NEW(SORT_BY_TIME(1), "batchSize", BCON_INT32(100)), take_reject,
                         replay, error);
    progress_clear(&replay->progress);
    if (!ok)
        return interrupt_came() ? EXIT_PROBLEM : EXIT_UNREACHABLE;
    struct store_report report;
    enum exit_code code = staging_store(&replay->staging, replay->link, options, &report, error);
    if (code != EXIT_DONE)
        return code;
    if (!set_flag(replay->link, replay->mended, "replayed", error) ||
        !set_flag(replay->link, replay->part_mended, "partial", error))
        return EXIT_UNREACHABLE;
    printf("Messages replayed: %zu\nPoints stored: %" PRId64 "\n", json_array_size(replay->mended),
           report.stored);
    if (replay->unmended > 0)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "still rejected: %" PRId64 ", the first on %s",
                  replay->unmended, replay->first_cause.message);
    return EXIT_DONE;
}

enum exit_code replay_rejects(struct mongo_link *link, const struct options *options,
                              bson_t *filter, bool is_confirmed, struct error *error) {
    /* A broker's share of memory for parsing may be why a message was rejected. */
    struct options unbounded = *options;
    unbounded.memory_max = MIN_OF(16 * GIB, (int64_t)(SIZE_MAX / 2));
    struct replay replay = {link,
                            catalog_load(&unbounded, error),
                            .mended = json_array(),
                            .part_mended = json_array(),
                            .owners.lock = MUTEX_INIT,
                            .births = {MUTEX_INIT, SIZE_MAX, true},
                            .homes = json_object()};
    enum exit_code code = replay.types ? check_types(&replay, options, error) : EXIT_USAGE;
    if (code == EXIT_DONE)
        code = exit_code_of(interrupt_catch(error) &&
                                staging_open(&replay.staging, options, link, &TERMINAL_LOG, error),
                            error);
    replay.staging.is_confirmed = is_confirmed;
    if (code == EXIT_DONE)
        code = run(&replay, options, filter, error);
    bson_destroy(filter);
    staging_close(&replay.staging);
    json_decref(replay.mended);
    json_decref(replay.part_mended);
    json_decref(replay.homes);
    births_free(&replay.births);
    owners_free(&replay.owners);
    types_release(replay.types);
    buffer_free(&replay.stored);
    return code;
}
