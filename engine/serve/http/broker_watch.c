#include "engine/serve/http/broker_watch.h"

#include "engine/store/registry/brokers.h"

enum { REST_MS = 1000, PATIENCE_MS = 200, POLL_MS = 2 };

static int64_t read_brokers(void *context, struct background_job *job) {
    struct broker_watch *watch = context;
    json_t *brokers = json_array();
    /* The lease thread reports what is wrong with MongoDB. */
    bool ok = brokers_describe(&job->link, watch->own_run, brokers, &(struct error){0});
    mutex_lock(&watch->lock);
    json_decref(watch->brokers);
    watch->brokers = ok ? json_incref(brokers) : NULL;
    json_decref(brokers);
    mutex_unlock(&watch->lock);
    return REST_MS;
}

void broker_watch_init(struct broker_watch *watch, struct mongo *mongo, uint64_t own_run,
                       struct event *stopping) {
    *watch = (struct broker_watch){.own_run = own_run,
                                   .lock = MUTEX_INIT,
                                   .job = {.name = "rs-brokers",
                                           .run = read_brokers,
                                           .context = watch,
                                           .stopping = stopping,
                                           .link.mongo = mongo}};
}

json_t *broker_watch_get(struct broker_watch *watch, const struct log *log) {
    mutex_lock(&watch->lock);
    bool starts = job_is_idle(&watch->job);
    job_start(&watch->job, log);
    mutex_unlock(&watch->lock);
    for (int waited = 0; starts && watch->job.is_running && waited < PATIENCE_MS; waited += POLL_MS)
        thread_sleep(POLL_MS);
    mutex_lock(&watch->lock);
    json_t *brokers = json_deep_copy(watch->brokers);
    mutex_unlock(&watch->lock);
    return brokers;
}

void broker_watch_close(struct broker_watch *watch) {
    job_stop(&watch->job);
    json_decref(watch->brokers);
}
