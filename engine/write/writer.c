#include "engine/write/writer.h"

#include "base/clock.h"
#include "engine/write/batch.h"

enum { FILE_WRITER_COUNT = 2, IDLE_WAIT_MS = 5000, PAUSE_AFTER_FAILURE_MS = 200 };

/* All jobs of a batch wait for all of its files. */
enum { FILE_JOBS_MAX = 32 };

static void pause_until(struct event *wake, int64_t deadline) {
    while (clock_steady_ms() < deadline && event_wait(wake, deadline - clock_steady_ms()))
        continue;
}

/* Returns whether there was work. */
static bool write_batch(struct batch *batch) {
    if (!permit_has_lease(batch->writing->permit))
        return false;
    batch->count = blocks_claim(batch->writing->blocks, batch->lane, batch->jobs,
                                batch->lane == LANE_FILES ? FILE_JOBS_MAX : BATCH_JOBS_MAX,
                                batch->writing->memory->batch, clock_steady_ms());
    if (batch->count == 0) {
        retrieval_clear(&batch->files.retrieval);
        return false;
    }
    struct error error;
    bool ok = batch_run(batch, &error);
    if (!ok)
        health_failed(batch->writing->health, HEALTH_PAGES, &error);
    if (!blocks_finish(batch->writing->blocks, batch->jobs, batch->count, clock_steady_ms()))
        health_worked(batch->writing->health, HEALTH_PAGES);
    if (!ok)
        pause_until(blocks_work(batch->writing->blocks, batch->lane),
                    clock_steady_ms() + PAUSE_AFTER_FAILURE_MS);
    return true;
}

static void *run(void *argument) {
    struct batch *batch = argument;
    thread_give_way();
    while (event_wait(blocks_work(batch->writing->blocks, batch->lane),
                      write_batch(batch) ? 0 : IDLE_WAIT_MS))
        continue;
    retrieval_clear(&batch->files.retrieval);
    mongo_link_close(&batch->link);
    return NULL;
}

static bool start(struct writer *writer, const struct writing *writing, enum lane lane,
                  struct error *error) {
    free(writer->batch);
    struct batch *batch = writer->batch = calloc(1, sizeof *batch);
    if (!batch)
        return FAIL_MEMORY(error);
    batch->writing = writing;
    batch->lane = lane;
    batch->link.mongo = writing->mongo;
    batch->watch = death_watch_open(writing->deaths);
    batch->refusals =
        (struct refusals){writing->rejects, writing->permit, &batch->link, &batch->watch};
    batch->files.bundler =
        (struct bundler){&batch->link, journal_id(writing->journal), writing->memory->file_bundle};
    retrieval_init(&batch->files.retrieval, writing->files);
    journal_reader_init(&batch->refusals.reader, writing->journal, 0, writing->log);
    return thread_start(&writer->thread, lane == LANE_FILES ? "rs-files" : "rs-writer", run, batch,
                        error);
}

bool writers_start(struct writers *writers, enum lane lane, struct error *error) {
    for (size_t i = 0; i < WRITER_COUNT; i++)
        if ((i < FILE_WRITER_COUNT) == (lane == LANE_FILES) && !writers->list[i].thread.started &&
            !start(&writers->list[i], &writers->writing, lane, error))
            return false;
    return true;
}

void writers_stop(struct writers *writers) {
    for (enum lane lane = 0; writers->writing.blocks && lane < LANE_COUNT; lane++)
        event_close(blocks_work(writers->writing.blocks, lane));
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        thread_join(&writers->list[i].thread);
        free(writers->list[i].batch);
    }
}
