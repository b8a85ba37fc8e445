#include "engine/store/registry/prototypes.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"
#include "schema/values/json_text.h"

#include <assert.h>
#include <pthread.h>
#include <unistd.h>

struct entry {
    struct prototype *prototype;
    UT_hash_handle hh;
    char device[];
};

struct prototypes {
    const struct log *log;
    struct state_file *state;
    uint64_t digest; /* of the records that `entries` were made from */
    bool is_unsaved;
    struct log_limit save_limit;
    _Atomic uint64_t version;
    pthread_rwlock_t lock;
    /* The writer holds it while it waits, so that overlapping readers cannot starve it. */
    pthread_mutex_t entrance;
    _Atomic bool is_wanted;
    struct entry *entries;
};

static void expect_success(int result) {
    assert(result == 0);
    (void)result;
}

static void free_entry(struct entry *entry) {
    prototype_free(entry->prototype);
    free(entry);
}

static bool add_entry(struct entry **entries, const char *device, const bson_t *datatype,
                      struct error *error) {
    size_t length = strlen(device);
    json_t *json = json_from_document(datatype);
    struct entry *entry = calloc(1, sizeof *entry + length + 1);
    bool ok = entry ? prototype_parse(json, &entry->prototype, error) : FAIL_MEMORY(error);
    json_decref(json);
    if (ok) {
        memcpy(entry->device, device, length + 1);
        HASH_ADD_KEYPTR(hh, *entries, entry->device, length, entry);
        ok = HASH_WAS_ADDED(entry) || FAIL_MEMORY(error);
    }
    if (!ok && entry)
        free_entry(entry);
    return ok;
}

/* `records` are `devices` documents, back to back. */
static void adopt(struct prototypes *prototypes, const struct buffer *records) {
    struct entry *entries = NULL;
    bson_reader_t *reader =
        records->size > 0 ? bson_reader_new_from_data(records->data, records->size) : NULL;
    for (const bson_t *record; reader && (record = bson_reader_read(reader, NULL));) {
        const char *device = document_text(record, "_id");
        bson_t datatype;
        struct error error;
        if (device && document_child(record, "datatype", &datatype) &&
            !add_entry(&entries, device, &datatype, &error))
            log_write(prototypes->log, LOG_LEVEL_WARNING,
                      "device %s keeps its type's datatype, because its own is not valid: %s",
                      device, error.message);
    }
    bson_reader_destroy(reader);
    prototypes->digest = XXH3_64bits(records->data, records->size);
    mutex_lock(&prototypes->entrance);
    prototypes->is_wanted = true;
    expect_success(pthread_rwlock_wrlock(&prototypes->lock));
    prototypes->is_wanted = false;
    mutex_unlock(&prototypes->entrance);
    struct entry *outdated = prototypes->entries;
    prototypes->entries = entries;
    prototypes->version++;
    prototypes_release(prototypes);
    HASH_DESTROY(outdated, free_entry);
}

struct prototypes *prototypes_open(struct state_file *state, const struct log *log,
                                   struct error *error) {
    struct prototypes *prototypes = calloc(1, sizeof *prototypes);
    if (!prototypes) {
        (void)FAIL_MEMORY(error);
        return NULL;
    }
    prototypes->log = log;
    prototypes->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    prototypes->entrance = MUTEX_INIT;
    prototypes->state = state;
    struct buffer records = {0};
    if (!state_file_read(state, STATE_DATATYPES, &records, error))
        log_write(log, LOG_LEVEL_WARNING, "%s", error->message);
    adopt(prototypes, &records);
    buffer_free(&records);
    return prototypes;
}

static bool collect(void *records, const bson_t *document, struct error *error) {
    return buffer_append(records, bson_get_data(document), document->len) || FAIL_MEMORY(error);
}

bool prototypes_refresh(struct prototypes *prototypes, struct mongo_link *link,
                        struct error *error) {
    struct buffer records = {0};
    bool ok =
        mongo_find(link, COLLECTION_DEVICES, BCON_NEW("datatype", "{", "$type", "object", "}"),
                   BCON_NEW("projection", "{", "datatype", BCON_INT32(1), "}", "hint",
                            INDEX_OWN_DATATYPE, "sort", "{", "_id", BCON_INT32(1), "}"),
                   collect, &records, error);
    if (ok && XXH3_64bits(records.data, records.size) != prototypes->digest) {
        adopt(prototypes, &records);
        prototypes->is_unsaved = true;
    }
    if (ok && prototypes->is_unsaved &&
        (prototypes->is_unsaved = !state_file_put(prototypes->state, STATE_DATATYPES, records.data,
                                                  records.size, error)))
        log_limited(prototypes->log, &prototypes->save_limit, LOG_LEVEL_WARNING, "%s",
                    error->message);
    buffer_free(&records);
    return ok;
}

void prototypes_close(struct prototypes *prototypes) {
    if (!prototypes)
        return;
    HASH_DESTROY(prototypes->entries, free_entry);
    free(prototypes);
}

uint64_t prototypes_version(const struct prototypes *prototypes) {
    return prototypes->version;
}

void prototypes_hold(struct prototypes *prototypes) {
    if (prototypes->is_wanted) {
        mutex_lock(&prototypes->entrance);
        mutex_unlock(&prototypes->entrance);
    }
    expect_success(pthread_rwlock_rdlock(&prototypes->lock));
}

void prototypes_release(struct prototypes *prototypes) {
    expect_success(pthread_rwlock_unlock(&prototypes->lock));
}

static const struct prototype *find(const void *all, const char *device) {
    const struct prototypes *prototypes = all;
    const struct entry *entry;
    HASH_FIND_STR(prototypes->entries, device, entry);
    return entry ? entry->prototype : NULL;
}

struct own_prototypes prototypes_for_sink(const struct prototypes *prototypes) {
    return (struct own_prototypes){find, prototypes};
}
