#include "engine/upkeep/job.h"
#include "base/clock.h"

static void *run(void *argument) {
    struct background_job *job = argument;
    thread_give_way();
    int64_t rest_ms = job->run(job->context, job);
    job->due_at = clock_steady_ms() + rest_ms;
    buffer_free(&job->records);
    mongo_link_close(&job->link);
    job->is_running = false;
    return NULL;
}

bool job_is_idle(const struct background_job *job) {
    return !job->is_running && clock_steady_ms() >= job->due_at;
}

void job_start(struct background_job *job, const struct log *log) {
    struct error error;
    if (!job_is_idle(job))
        return;
    thread_join(&job->thread);
    job->is_running = true;
    if (thread_start(&job->thread, job->name, run, job, &error))
        return;
    log_write(log, LOG_LEVEL_WARNING, "%s; it is tried again in a minute", error.message);
    buffer_free(&job->records);
    job->due_at = clock_steady_ms() + MINUTE_MS;
    job->is_running = false;
}

void job_stop(struct background_job *job) {
    thread_join(&job->thread);
    buffer_free(&job->records);
}
