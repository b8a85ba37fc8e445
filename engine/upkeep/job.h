/* Work that can take long. It has a thread only while it runs, so it holds up no other work, and
 * costs a site that never needs it nothing. */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "base/thread.h"
#include "engine/mongo/mongo.h"

#include <stdatomic.h>

/* Set those down to `link.mongo`, and zero the rest. */
struct background_job {
    const char *name; /* of its thread */
    /* Returns for how long it should rest afterwards. */
    int64_t (*run)(void *context, struct background_job *job);
    void *context;
    struct event *stopping;
    struct mongo_link link;

    struct buffer records; /* of `devices`, back to back, for a job that works on some */
    struct thread thread;
    _Atomic bool is_running;
    int64_t due_at; /* steady time */
};

/* Whether it is neither running nor resting. Only then may its records be changed. */
bool job_is_idle(const struct background_job *job);

/* Does nothing unless it is idle. */
void job_start(struct background_job *job, const struct log *log);

static inline bool job_goes_on(const struct background_job *job) {
    return event_wait(job->stopping, 0);
}

/* Close `stopping` first. It waits for MongoDB. */
void job_stop(struct background_job *job);
