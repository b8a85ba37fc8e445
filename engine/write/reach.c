#include "engine/write/reach.h"

#include "engine/write/admission.h"
#include "engine/write/fold_before_overwrite.h"
#include "schema/values/document.h"

#include <string.h>

/* A shard that is down shows only by its silence. */
enum { BATCH_PATIENCE_MS = 500, DEVICE_PATIENCE_MS = 200, SILENCES_MAX = 5 };

/* The jobs that need one collection. */
struct probe {
    struct batch *batch;
    const char *collection;
    const char *key; /* that holds the device's id */
    bool is_doubtful[BATCH_JOBS_MAX];
};

static void clear_doubt(struct probe *probe, const char *device) {
    for (size_t i = 0; i < probe->batch->count; i++)
        if (!device || strcmp(probe->batch->jobs[i].device.id, device) == 0)
            probe->is_doubtful[i] = false;
}

/* The shards that are up return a document for each device that has one. `filter` matches at most
 * one of each, and is taken over. */
static bool ask_for_all(struct probe *probe, bson_t *filter, struct error *error) {
    struct batch *batch = probe->batch;
    bson_t ids = BSON_INITIALIZER;
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (probe->is_doubtful[i])
            BCON_APPEND(&ids, INDEX_KEY(count++), BCON_UTF8(batch->jobs[i].device.id));
    BCON_APPEND(filter, probe->key, "{", "$in", BCON_ARRAY(&ids), "}");
    bson_t *command = BCON_NEW("find", BCON_UTF8(probe->collection), "filter",
                               BCON_DOCUMENT(filter), "projection", "{", probe->key, BCON_INT32(1),
                               "}", "batchSize", BCON_INT32(BATCH_JOBS_MAX + 1), "singleBatch",
                               BCON_BOOL(true), "allowPartialResults", BCON_BOOL(true), "maxTimeMS",
                               BCON_INT32(BATCH_PATIENCE_MS));
    bson_t reply = BSON_INITIALIZER;
    bson_t found;
    bson_t document;
    bson_iter_t iter;
    bool ok = count == 0 || mongo_command(&batch->link, NULL, command, &reply, error);
    if (ok && !bson_has_field(&reply, "cursor.partialResultsReturned"))
        clear_doubt(probe, NULL);
    for (bool more =
             document_child(&reply, "cursor.firstBatch", &found) && bson_iter_init(&iter, &found);
         more && bson_iter_next(&iter) && document_at(&iter, &document);)
        if (document_text(&document, probe->key))
            clear_doubt(probe, document_text(&document, probe->key));
    bson_destroy(&reply);
    bson_destroy(command);
    bson_destroy(filter);
    bson_destroy(&ids);
    /* Older servers time out instead of answering in part. */
    return ok || batch->link.code != 0;
}

static struct job *least_probed(const struct probe *probe) {
    struct job *least = NULL;
    for (struct job *job = probe->batch->jobs; job < probe->batch->jobs + probe->batch->count;
         job++)
        if (probe->is_doubtful[job - probe->batch->jobs] &&
            (!least || job->ring.probes < least->ring.probes))
            least = job;
    return least;
}

/* For devices that have no document yet. Those that miss their turn get it in a later batch. */
static bool ask_for_each(struct probe *probe, struct error *error) {
    struct batch *batch = probe->batch;
    int silences = 0;
    for (struct job *job; (job = least_probed(probe));) {
        bson_t *found = NULL;
        bool is_asked = silences < SILENCES_MAX;
        bool is_reached =
            is_asked && mongo_find_one(&batch->link, probe->collection,
                                       BCON_NEW(probe->key, BCON_UTF8(job->device.id)),
                                       BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}",
                                                "maxTimeMS", BCON_INT32(DEVICE_PATIENCE_MS)),
                                       &found, error);
        bson_destroy(found);
        if (is_asked && !is_reached && batch->link.code == 0)
            return false;
        probe->is_doubtful[job - batch->jobs] = false;
        silences += !is_reached;
        job->ring.probes = is_reached ? 0 : (uint16_t)(job->ring.probes + is_asked);
        job->outcome = is_reached ? job->outcome : JOB_CUT_OFF;
    }
    return true;
}

typedef bool job_test(const struct batch *batch, const struct job *job, const char *collection);

static bool check(struct batch *batch, const char *collection, const char *key, bson_t *filter,
                  job_test *needs, struct error *error) {
    struct probe probe = {.batch = batch, .collection = collection, .key = key};
    for (size_t i = 0; i < batch->count; i++)
        probe.is_doubtful[i] =
            job_is_open(&batch->jobs[i]) && needs(batch, &batch->jobs[i], collection);
    return ask_for_all(&probe, filter, error) && ask_for_each(&probe, error);
}

static bool needs_rollups(const struct batch *batch, const struct job *job,
                          const char *collection) {
    (void)batch, (void)collection;
    return !overwrite_is_folded(job);
}

static bool needs_record(const struct batch *batch, const struct job *job, const char *collection) {
    return admission_needs_record(batch, job) || needs_rollups(batch, job, collection);
}

static bool needs_pages(const struct batch *batch, const struct job *job, const char *collection) {
    char first[COLLECTION_NAME_SIZE];
    page_collection_name(id_ranges_find(&batch->writing->registry->ranges, job->device.id), first);
    return strcmp(job->ring.location.collection[0] ? job->ring.location.collection : first,
                  collection) == 0;
}

static bool needs_files(const struct batch *batch, const struct job *job, const char *collection) {
    (void)job, (void)collection;
    return batch->pool == POOL_FILES;
}

bool reach_check(struct batch *batch, struct error *error) {
    bool ok = check(batch, COLLECTION_DEVICES, "_id", bson_new(), needs_record, error);
    for (size_t range = 0; ok && range < batch->writing->registry->ranges.count; range++) {
        char name[COLLECTION_NAME_SIZE];
        page_collection_name(range, name);
        ok = check(batch, name, "device", BCON_NEW("pn", BCON_INT32(0)), needs_pages, error);
    }
    return ok &&
           check(batch, COLLECTION_ROLLUPS, "device", BCON_NEW("series", BCON_INT32(0)),
                 needs_rollups, error) &&
           check(batch, COLLECTION_MEDIA, "device", BCON_NEW("_id", BCON_NULL), needs_files, error);
}
