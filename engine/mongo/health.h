/* Whether MongoDB takes our work. The log hears of each change once, however many threads fail.
 *
 * Threads: safe from any. */
#pragma once

#include "base/counters.h"
#include "base/error.h"
#include "base/log.h"
#include "base/thread.h"

#include <pthread.h>

/* Apart, so that reads that work cannot hide writes that do not. */
enum health_source { HEALTH_PAGES = 1, HEALTH_METADATA = 2, HEALTH_LEASE = 4, HEALTH_LOG = 8 };

struct health {
    const struct log *log;
    struct counters *counters;
    _Atomic bool is_unreadable; /* so readers need not wait to find that out */
    struct event first_contact; /* closed once MongoDB has answered, or failed to */
    pthread_mutex_t lock;
    unsigned failing;
    int64_t down_since;
    unsigned reported; /* a bit for each error code met in this outage */
};

void health_init(struct health *health, const struct log *log, struct counters *counters);
void health_failed(struct health *health, enum health_source source, const struct error *error);
void health_worked(struct health *health, enum health_source source);
