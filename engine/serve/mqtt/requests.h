/* Requests that came over MQTT: a bounded queue, and the threads that answer them.
 *
 * Those who ask least go first, and a full queue refuses whoever has most in it. Requests are
 * counted by client and by device, as a flood may share either, and a bridge knows no clients.
 *
 * Threads: the host's thread submits. */
#pragma once

#include "base/thread.h"

struct message;
struct mongo_link;
struct query_sources;
struct services;

/* One more thread than this stays free for others. */
enum { ANSWERS_FOR_ONE_MAX = 2, ASKER_GROUPS = 4096 };

struct requests {
    pthread_mutex_t lock;
    struct waiting_request *queue;
    size_t count;
    uint16_t waiting[ASKER_GROUPS]; /* by the hash of a client or device */
    uint8_t running[ASKER_GROUPS];
    struct event wake;
    struct event closing; /* for other waits, which must not use up a wake-up */
};

/* Never waits. A request that finds the queue full is answered `busy`. */
void requests_submit(struct services *services, const char *device, const struct message *message,
                     int qos);

/* What a question needs that arrived at this steady time, when the journal ended at `tail`.
 * Free the block snapshot afterwards. */
void requests_gather(struct services *services, struct mongo_link *link, const char *device,
                     uint64_t tail, int64_t arrival, struct query_sources *sources);

/* A thread. It takes the services, and ends when `wake` is closed. */
void *requests_run(void *argument);
void requests_free(struct requests *requests);
