/* The few links to MongoDB that HTTP may use. Holding one is also the leave to do heavy work, so
 * they bound its memory and its share of the processors.
 *
 * Threads: safe from any. */
#pragma once

#include "base/thread.h"
#include "engine/mongo/mongo.h"

enum { WORKER_COUNT = 4 };

struct workers {
    pthread_mutex_t lock;
    struct event freed;
    bool taken[WORKER_COUNT];
    struct mongo_link links[WORKER_COUNT];
};

void workers_init(struct workers *workers, struct mongo *mongo);

/* NULL if none came free within some seconds. */
MUST_USE struct mongo_link *workers_take(struct workers *workers);
/* It takes NULL. */
void workers_give_back(struct workers *workers, struct mongo_link *link);
void workers_close(struct workers *workers);
