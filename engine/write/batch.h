/* Carries a batch of jobs through MongoDB: register, load, plan, write. At most one page of a
 * device is in a batch, because an unordered bulk could apply the second and not the first. */
#pragma once

#include "engine/write/files.h"
#include "engine/write/refusals.h"

enum { BATCH_JOBS_MAX = 256 };

/* One writer's working space. */
struct batch {
    struct services *services;
    enum lane lane;
    struct mongo_link link;
    struct file_work files;
    struct refusals refusals;
    struct death_watch watch;
    struct log_limit held_limit;
    bool has_database; /* it was seen in this batch not to have been dropped, */
    bool is_confirmed; /* nor restored */
    bool has_loaded_head;
    size_t count;
    struct job jobs[BATCH_JOBS_MAX];
    struct plan plans[BATCH_JOBS_MAX];
    struct enrolment enrolments[BATCH_JOBS_MAX];
    uint64_t rejected_marks[BATCH_JOBS_MAX]; /* done, once `refusals` are stored */
};

/* A job that is still open is one that has FAILED unless a later step says otherwise. */
static inline bool job_is_open(const struct job *job) {
    return job->outcome == JOB_FAILED;
}

/* Sends the messages of up to `most` points, from offset `first` on, to `rejects`. */
void batch_reject(struct batch *batch, struct job *job, size_t first, size_t most,
                  const char *cause, bool partial);

/* The points wait for an admin to mend the ring, but not at the cost of every other device. */
void batch_hold(struct batch *batch, struct job *job, const char *cause);

/* Sets every job's outcome. False if MongoDB failed. */
MUST_USE bool batch_run(struct batch *batch, struct error *error);
