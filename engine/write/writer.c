#include "engine/write/writer.h"

#include "base/clock.h"
#include "engine/write/batch.h"
#include "engine/write/replay.h"

enum { FILE_WRITER_COUNT = 2, IDLE_WAIT_MS = 5000, PAUSE_AFTER_FAILURE_MS = 200 };

/* All jobs of a batch wait for all of its files. */
enum { FILE_JOBS_MAX = 32 };

static void pause_until(struct event *wake, int64_t deadline) {
    while (clock_steady_ms() < deadline && event_wait(wake, deadline - clock_steady_ms()))
        continue;
}

/* Returns whether there was work. */
static bool write_batch(struct writer *writer) {
    struct batch *batch = writer->batch;
    if (!write_lease_has_lease(batch->writing->write_lease) ||
        batch->writing->peers->awaits_takeover)
        return false;
    batch->count = blocks_claim(batch->writing->blocks, batch->pool, batch->jobs,
                                batch->pool == POOL_FILES ? FILE_JOBS_MAX : BATCH_JOBS_MAX,
                                batch->writing->memory->batch, clock_steady_ms());
    if (batch->count == 0) {
        retrieval_clear(&batch->files.retrieval);
        return false;
    }
    for (size_t i = 0; i < batch->count; i++)
        batch->jobs[i].lineage = journal_lineage(batch->writing->journal);
    replay_earlier_points(&writer->replay, batch);
    struct error error;
    bool ok = batch_run(batch, &error);
    if (!ok)
        health_failed(batch->writing->health, HEALTH_PAGES, &error);
    if (!blocks_finish(batch->writing->blocks, batch->jobs, batch->count, clock_steady_ms()))
        health_worked(batch->writing->health, HEALTH_PAGES);
    if (!ok)
        pause_until(blocks_work(batch->writing->blocks, batch->pool),
                    clock_steady_ms() + PAUSE_AFTER_FAILURE_MS);
    return true;
}

/* Pages must not keep an overloaded MongoDB from the log, so they then get one writer. */
static bool write_unless_crowded(struct writer *writer) {
    bool is_alone = (*writer->busy_count)++ == 0;
    bool had_work = (is_alone || !log_writer_is_slow(writer->batch->writing->log_writer)) &&
                    write_batch(writer);
    (*writer->busy_count)--;
    return had_work;
}

static void *run(void *argument) {
    struct writer *writer = argument;
    struct batch *batch = writer->batch;
    thread_give_way();
    while (event_wait(blocks_work(batch->writing->blocks, batch->pool),
                      write_unless_crowded(writer) ? 0 : IDLE_WAIT_MS))
        continue;
    retrieval_clear(&batch->files.retrieval);
    mongo_link_close(&batch->link);
    replay_destroy(writer->replay);
    return NULL;
}

static bool start(struct writers *writers, struct writer *writer, enum writer_pool pool,
                  struct error *error) {
    const struct writing *writing = &writers->writing;
    writer->busy_count = &writers->busy_counts[pool];
    free(writer->batch);
    struct batch *batch = writer->batch = calloc(1, sizeof *batch);
    if (!batch)
        return FAIL_MEMORY(error);
    batch_init(batch, writing, pool);
    batch->watch = crash_watch_open(writing->poison);
    return thread_start(&writer->thread, pool == POOL_FILES ? "rs-files" : "rs-writer", run, writer,
                        error);
}

bool writers_start(struct writers *writers, enum writer_pool pool, struct error *error) {
    for (size_t i = 0; i < WRITER_COUNT; i++)
        if ((i < FILE_WRITER_COUNT) == (pool == POOL_FILES) && !writers->list[i].thread.started &&
            !start(writers, &writers->list[i], pool, error))
            return false;
    return true;
}

void writers_stop(struct writers *writers) {
    for (enum writer_pool pool = 0; writers->writing.blocks && pool < POOL_COUNT; pool++)
        event_close(blocks_work(writers->writing.blocks, pool));
    for (size_t i = 0; i < WRITER_COUNT; i++) {
        thread_join(&writers->list[i].thread);
        free(writers->list[i].batch);
    }
}
