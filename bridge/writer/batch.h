/* Carries a batch of jobs through MongoDB: register, load, plan, write. At most one page of a
 * device is in a batch, because an unordered bulk could apply the second and not the first. */
#pragma once

#include "bridge/journal/reader.h"
#include "bridge/services.h"
#include "bridge/writer/files.h"

enum { BATCH_JOBS_MAX = 256 };

/* One writer's working space. */
struct batch {
    struct services *services;
    enum lane lane;
    struct mongo_link link;
    struct file_work files;
    struct journal_reader reader; /* fetches the raw message of a point that must be rejected */
    struct log_limit held_limit;
    size_t count;
    struct job jobs[BATCH_JOBS_MAX];
    struct plan plans[BATCH_JOBS_MAX];
    struct enrolment enrolments[BATCH_JOBS_MAX];
    struct mongo_statement statements[BATCH_JOBS_MAX];
    struct buffer rejects;
    uint64_t rejected_marks[BATCH_JOBS_MAX]; /* done, once `rejects` is stored */
};

/* Sets every job's outcome. False if MongoDB failed. */
MUST_USE bool batch_run(struct batch *batch, struct error *error);
