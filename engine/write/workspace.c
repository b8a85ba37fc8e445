#include "engine/write/workspace.h"

void batch_init(struct batch *batch, const struct writing *writing, enum writer_pool pool) {
    batch->writing = writing;
    batch->pool = pool;
    batch->link.mongo = writing->mongo;
    batch->refusals =
        (struct refusals){writing->rejects, writing->write_lease, &batch->link, &batch->watch};
    batch->files.bundler =
        (struct bundler){&batch->link, journal_id(writing->journal), writing->memory->file_bundle};
    retrieval_init(&batch->files.retrieval, writing->files);
    journal_reader_init(&batch->refusals.reader, writing->journal, 0, writing->log);
}

struct page_reader batch_reader(struct batch *batch, const struct job *job) {
    return (struct page_reader){&batch->link, job->device.id, &job->ring.location,
                                batch->writing->memory->page};
}

struct written_ring batch_ring(const struct batch *batch, const struct job *job) {
    return (struct written_ring){.cache = batch->writing->head->cache,
                                 .ticket = batch->ticket,
                                 .device = job->device.id,
                                 .location = &job->ring.location};
}

void batch_reject(struct batch *batch, struct job *job, size_t first, size_t most,
                  const char *cause, bool partial) {
    job->outcome = JOB_DONE;
    for (size_t at = first; at < job->points.size && most > 0;
         at += pending_size(pending_at(&job->points, at)), most--) {
        const struct pending *point = pending_at(&job->points, at);
        if (!refusals_add(&batch->refusals, job, point, cause, partial)) {
            job->outcome = JOB_HELD;
            break;
        }
        batch->rejected_marks[job - batch->jobs] = pending_mark(point);
    }
}

void batch_hold(struct batch *batch, struct job *job, const char *cause) {
    job->outcome = JOB_HELD;
    log_limited(
        batch->writing->log, &batch->held_limit, LOG_LEVEL_ERROR,
        "device %s cannot be stored, so its points wait in the journal: %s; run `ringstore verify`",
        job->device.id, cause);
}

void batch_await_upgrade(struct batch *batch, struct job *job) {
    job->outcome = JOB_HELD;
    log_limited(batch->writing->log, &batch->held_limit, LOG_LEVEL_ERROR,
                "device %s cannot be stored, so its points wait in the journal: a newer ringstore "
                "has written its pages; upgrade this one",
                job->device.id);
}
