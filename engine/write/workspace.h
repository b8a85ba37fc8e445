/* What the steps of a batch share.
 *
 * Threads: each writer has a batch of its own. */
#pragma once

#include "engine/config/memory_plan.h"
#include "engine/head/head.h"
#include "engine/head/write_through.h"
#include "engine/mongo/health.h"
#include "engine/store/log/peers.h"
#include "engine/store/registry/owners.h"
#include "engine/store/rings/page_reader.h"
#include "engine/write/files.h"
#include "engine/write/log_writer.h"
#include "engine/write/refusals.h"

enum { BATCH_JOBS_MAX = 256 };

/* What all writers use. The engine owns the parts, and each is safe from any thread. */
struct writing {
    const struct log *log;
    struct counters *counters;
    const struct memory_plan *memory;
    struct journal *journal;
    struct poison_messages *poison;
    struct blocks *blocks;
    struct head *head;
    struct write_lease *write_lease;
    struct health *health;
    struct mongo *mongo;
    struct registry *registry;
    struct owners *owners;
    struct rejects *rejects;
    const struct retrieval_sources *files;
    struct log_writer *log_writer;
    struct peers *peers;
};

struct batch {
    const struct writing *writing;
    enum writer_pool pool;
    bool is_replay; /* its points are from the log, and have neither blocks nor messages */
    bool logs;      /* its points go to the log first, for feeds */
    struct mongo_link link;
    struct file_work files;
    struct refusals refusals;
    struct crash_watch watch;
    struct log_limit held_limit;
    bool has_database; /* it was seen in this batch not to have been dropped, */
    bool is_confirmed; /* nor restored */
    bool has_loaded_newest;
    uint64_t ticket; /* of the cache, from before it began */
    size_t count;
    struct job jobs[BATCH_JOBS_MAX];
    struct plan plans[BATCH_JOBS_MAX];
    struct enrolment enrolments[BATCH_JOBS_MAX];
    uint64_t rejected_marks[BATCH_JOBS_MAX]; /* done, once `refusals` are stored */
};

/* For a zeroed batch. Close its link afterwards. */
void batch_init(struct batch *batch, const struct writing *writing, enum writer_pool pool);

static inline bool job_is_open(const struct job *job) {
    return job->outcome == JOB_OPEN;
}

static inline struct plan *plan_of(struct batch *batch, const struct job *job) {
    return &batch->plans[job - batch->jobs];
}

struct page_reader batch_reader(struct batch *batch, const struct job *job);
struct written_ring batch_ring(const struct batch *batch, const struct job *job);

/* Sends the messages of up to `most` points, from offset `first` on, to `rejects`. */
void batch_reject(struct batch *batch, struct job *job, size_t first, size_t most,
                  const char *cause, bool partial);

/* The points wait in the journal for an admin to mend the ring. */
void batch_hold(struct batch *batch, struct job *job, const char *cause);

/* The same, for a ring that a later release has written. */
void batch_await_upgrade(struct batch *batch, struct job *job);
