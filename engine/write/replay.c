#include "engine/write/replay.h"

#include "base/clock.h"
#include "engine/write/batch.h"
#include "engine/write/status.h"

#include <stdlib.h>

/* The other brokers' logs are read for each batch up to the first size, and for a device's first
 * up to the second. In a larger fleet, pages are written so late that the earlier points are there.
 */
enum { LOG_SIZE_ALWAYS = 1024 * 1024, LOG_SIZE_AT_FIRST = 16 * 1024 * 1024 };

/* The registry's copy of a position costs MongoDB more than the page does. In a larger fleet it
 * lags in any case, so a takeover leaves the others to their devices' next points. */
enum { POSITIONS_MAX = 10000 };

struct slot {
    struct log_entries left;
    struct device_identity device;
    struct ring_state ring;
    struct journal_start start;
    struct lineage lineage;
    struct marks done;
    bool has_written;
};

struct replay {
    struct batch batch;
    uint64_t revision; /* of the blocks, when the slots' rings were read */
    size_t positions;  /* that it has written */
    size_t count;
    struct slot slots[BATCH_JOBS_MAX];
    struct slot *of_job[BATCH_JOBS_MAX];
};

struct replay *replay_create(const struct writing *writing) {
    struct replay *replay = calloc(1, sizeof *replay);
    if (replay) {
        batch_init(&replay->batch, writing, POOL_READINGS);
        replay->batch.is_replay = true;
    }
    return replay;
}

static void clear_slots(struct replay *replay) {
    while (replay->count > 0) {
        struct slot *slot = &replay->slots[--replay->count];
        newest_page_free(&slot->ring.newest_page);
        marks_free(&slot->done);
    }
}

void replay_destroy(struct replay *replay) {
    if (!replay)
        return;
    clear_slots(replay);
    mongo_link_close(&replay->batch.link);
    free(replay);
}

bool replay_add(struct replay *replay, struct log_entries entries) {
    if (replay->count == BATCH_JOBS_MAX)
        return false;
    struct slot *slot = &replay->slots[replay->count++];
    *slot = (struct slot){.left = entries, .device = log_point_identity(&entries.list[0]->point)};
    slot->lineage = (struct lineage){.starts = &slot->start, .count = 1};
    slot->ring.location.shape = slot->device.shape;
    return true;
}

/* A job has the next points of one journal, up to a page of them. */
static bool start_job(struct replay *replay, struct slot *slot) {
    struct batch *batch = &replay->batch;
    struct job *job = &batch->jobs[batch->count];
    size_t most = MIN_OF(slot->left.count, (size_t)slot->ring.location.shape.m);
    slot->start =
        (struct journal_start){.id = slot->left.list[0]->point.journal, .end = UINT64_MAX};
    *job = (struct job){.device = slot->device,
                        .ring = slot->ring,
                        .lineage = &slot->lineage,
                        .may_write_partial = true};
    slot->ring.newest_page = (struct newest_page){0};
    replay->of_job[batch->count++] = slot;
    for (size_t i = 0; i < most && slot->left.list[i]->point.journal == slot->start.id &&
                       job->points.size < batch->writing->memory->page;
         i++) {
        const struct log_point *point = &slot->left.list[i]->point;
        if (!pending_append_logged(&job->points, point))
            return false;
    }
    return true;
}

static bool finish_job(struct slot *slot, struct job *job, struct replay_result *result) {
    slot->has_written = slot->has_written || job->ring.is_ours;
    slot->ring = job->ring;
    buffer_free(&job->points);
    uint64_t done = MAX_OF(job->done_mark, marks_get(&slot->done, slot->start.id));
    bool ok = marks_set(&slot->done, slot->start.id, done);
    while (slot->left.count > 0 && slot->left.list[0]->point.mark <=
                                       marks_get(&slot->done, slot->left.list[0]->point.journal)) {
        slot->left.list++;
        slot->left.count--;
    }
    if (job->outcome != JOB_DONE) {
        result->has_held = true;
        slot->left.count = 0;
    }
    return ok;
}

static bool run_round(struct replay *replay, struct replay_result *result, struct error *error) {
    struct batch *batch = &replay->batch;
    uint64_t revision = blocks_revision(batch->writing->blocks);
    size_t size = 0;
    bool ok = true;
    batch->count = 0;
    for (struct slot *slot = replay->slots; slot < replay->slots + replay->count; slot++) {
        if (revision != replay->revision)
            slot->ring.placed = slot->ring.loaded = false;
        if (!ok || slot->left.count == 0 || size >= batch->writing->memory->batch)
            continue;
        ok = start_job(replay, slot) || FAIL_MEMORY(error);
        size += batch->jobs[batch->count - 1].points.size;
    }
    replay->revision = revision;
    ok = ok && (batch->count == 0 || batch_run(batch, error));
    for (size_t i = 0; i < batch->count; i++)
        ok = (finish_job(replay->of_job[i], &batch->jobs[i], result) || FAIL_MEMORY(error)) && ok;
    return ok;
}

static bool write_positions(struct replay *replay, struct error *error) {
    struct mongo_statement *statements = calloc(replay->count + 1, sizeof *statements);
    size_t count = 0;
    if (!statements)
        return FAIL_MEMORY(error);
    for (const struct slot *slot = replay->slots; slot < replay->slots + replay->count; slot++)
        if (slot->has_written && replay->positions + count < POSITIONS_MAX)
            statements[count++].document =
                status_position_update(slot->device.id, &slot->ring, bson_new());
    bool ok = mongo_write(&replay->batch.link, MONGO_UPDATE, COLLECTION_DEVICES, statements, count,
                          error);
    replay->positions += count;
    for (size_t i = 0; i < count; i++)
        bson_destroy(statements[i].document);
    free(statements);
    return ok;
}

bool replay_run(struct replay *replay, bool in_background, struct replay_result *result,
                struct error *error) {
    struct write_lease *write_lease = replay->batch.writing->write_lease;
    bool ok = true;
    do {
        if (in_background)
            write_lease_begin_background_write(write_lease, BACKGROUND_TAKEOVER);
        ok = write_lease_check(write_lease, error) && run_round(replay, result, error);
        if (in_background)
            write_lease_end_background_write(write_lease, BACKGROUND_TAKEOVER);
    } while (ok && replay->batch.count > 0);
    ok = ok && (!in_background || write_positions(replay, error)) &&
         (replay->count == 0 ||
          marks_copy(&result->marks, &replay->slots[replay->count - 1].done) || FAIL_MEMORY(error));
    clear_slots(replay);
    return ok;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static struct log_entries find_earlier(const struct log_window *window, const struct job *job) {
    struct log_entries entries = log_window_find(window, job->device.id);
    int64_t arrival_ms = (int64_t)pending_at(&job->points, 0)->arrival_ms;
    while (entries.count > 0 && entries.list[entries.count - 1]->order > arrival_ms)
        entries.count--;
    for (size_t i = 0; i < entries.count; i++)
        if (entries.list[i]->point.mark >
            marks_get(&job->ring.newest_page.marks, entries.list[i]->point.journal))
            return entries;
    return (struct log_entries){0};
}

void replay_earlier_points(struct replay **replay, struct batch *batch) {
    const struct writing *writing = batch->writing;

    const char *ids[BATCH_JOBS_MAX];
    struct log_window window = {.size_max = writing->memory->batch, .ids = ids};
    struct broker_runs runs = {0};
    struct error error;
    /* Another broker may have opened its log since the lease thread looked. */
    bool has_peers = writing->peers->others > 0 && !batch->jobs->is_retry &&
                     runs_read(&batch->link, RUNS_ACTIVE, &runs, &error);
    uint64_t log_size = has_peers ? peers_keep_open_logs(writing->peers, &runs) : 0;
    for (const struct job *job = batch->jobs; log_size > 0 && job < batch->jobs + batch->count;
         job++)
        if (log_size <= (job->ring.is_ours ? LOG_SIZE_ALWAYS : LOG_SIZE_AT_FIRST))
            ids[window.id_count++] = job->device.id;
    qsort(ids, window.id_count, sizeof *ids, compare_ids);
    struct replay_result result = {0};
    bool ok = window.id_count > 0 && log_window_read(&window, &batch->link, &runs, &error);
    for (struct job *job = batch->jobs; ok && job < batch->jobs + batch->count; job++) {
        struct log_entries earlier = find_earlier(&window, job);
        if (earlier.count > 0 && (ok = *replay || (*replay = replay_create(writing))) &&
            replay_add(*replay, earlier))
            job->ring.loaded = false;
    }
    /* The batch meets the same failure, and reports it. */
    if (*replay)
        (void)!replay_run(*replay, false, &result, &error);
    marks_free(&result.marks);
    log_window_clear(&window);
    runs_free(&runs);
}
