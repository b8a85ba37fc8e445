/* A writer thread: claims jobs, runs them as a batch and hands them back. */
#include "base/clock.h"
#include "engine/write/batch.h"

enum { POLL_MS = 50, PAUSE_AFTER_FAILURE_MS = 200 };

/* All jobs of a batch wait for all of its files. */
enum { FILE_JOBS_MAX = 32 };

static void pause_until(struct event *wake, int64_t deadline) {
    while (clock_steady_ms() < deadline && event_wait(wake, deadline - clock_steady_ms()))
        continue;
}

/* Returns whether there was work. */
static bool write_batch(struct batch *batch) {
    struct services *services = batch->services;
    if (!services_may_write(services))
        return false;
    batch->count = blocks_claim(services->blocks, batch->lane, batch->jobs,
                                batch->lane == LANE_FILES ? FILE_JOBS_MAX : BATCH_JOBS_MAX,
                                services->memory.batch, clock_steady_ms());
    if (batch->count == 0) {
        retrieval_clear(&batch->files.retrieval);
        return false;
    }
    struct error error;
    bool ok = batch_run(batch, &error);
    if (!ok)
        health_failed(&services->health, HEALTH_PAGES, &error);
    if (!blocks_finish(services->blocks, batch->jobs, batch->count, clock_steady_ms()))
        health_worked(&services->health, HEALTH_PAGES);
    if (!ok)
        pause_until(&services->writers_wake[batch->lane],
                    clock_steady_ms() + PAUSE_AFTER_FAILURE_MS);
    return true;
}

static void *write_lane(struct services *services, enum lane lane) {
    struct event *wake = &services->writers_wake[lane];
    struct batch *batch;
    thread_give_way();
    while (!(batch = calloc(1, sizeof *batch)))
        if (!event_wait(wake, POLL_MS))
            return NULL;
    batch->services = services;
    batch->lane = lane;
    batch->link =
        (struct mongo_link){services->mongo, .patience_ms = mongo_patience_ms(services->mongo)};
    batch->watch = death_watch_open(&services->deaths);
    batch->refusals = (struct refusals){services, &batch->link, &batch->watch};
    batch->files.bundler =
        (struct bundler){&batch->link, services->journal_id, services->memory.file_bundle};
    retrieval_init(&batch->files.retrieval, services);
    journal_reader_init(&batch->refusals.reader, services->journal, 0, &services->log);
    while (event_wait(wake, write_batch(batch) ? 0 : POLL_MS))
        continue;
    retrieval_clear(&batch->files.retrieval);
    mongo_link_close(&batch->link);
    free(batch);
    return NULL;
}

void *writer_run(void *argument) {
    return write_lane(argument, LANE_READINGS);
}

void *file_writer_run(void *argument) {
    return write_lane(argument, LANE_FILES);
}
