/* The list of all brokers, for requests that must not wait for MongoDB: /metrics and the overview.
 *
 * Threads: safe from any. */
#pragma once

#include "engine/upkeep/job.h"

#include <jansson.h>

struct broker_watch {
    uint64_t own_run;
    pthread_mutex_t lock;
    struct background_job job;
    json_t *brokers; /* NULL while that is not known */
};

void broker_watch_init(struct broker_watch *watch, struct mongo *mongo, uint64_t own_run,
                       struct event *stopping);

/* A new list as brokers_describe gives it, or NULL. It has one read anew, but waits only a moment
 * for that. */
json_t *broker_watch_get(struct broker_watch *watch, const struct log *log);

/* It waits for MongoDB. */
void broker_watch_close(struct broker_watch *watch);
