/* Requests that came over MQTT: a bounded queue, and the threads that answer them.
 *
 * Those who ask least go first, and a full queue refuses whoever has most in it. Requests are
 * counted by client and by device, as a flood may share either, and a bridge knows no clients.
 *
 * Threads: the host's thread submits. */
#pragma once

#include "engine/ingest/verdict.h"
#include "engine/memory/outbox.h"
#include "engine/query/reading/sources.h"

/* One more thread than this stays free for others. */
enum { ANSWERS_FOR_ONE_MAX = 2, ASKER_GROUPS = 4096 };

/* Set the first five, and zero the rest. */
struct requests {
    struct counters *counters;
    struct live_sources *sources;
    struct mongo *mongo;
    const struct registry *registry;
    struct outbox *outbox;

    _Atomic bool are_withheld; /* so each is answered `forbidden` */
    _Atomic bool are_shared;   /* with other bridges on the same broker */
    _Atomic size_t packet_max; /* that the broker takes; 0 for any */
    struct thread threads[ANSWERS_FOR_ONE_MAX + 1];
    struct event wake;
    pthread_mutex_t lock; /* over all below */
    struct waiting_request *queue;
    size_t count;
    bool is_answering_for_many;     /* which only one thread does at a time */
    uint16_t waiting[ASKER_GROUPS]; /* by the hash of a client or device */
    uint8_t running[ASKER_GROUPS];
};

/* The threads start with the first request. */
void requests_open(struct requests *requests);
/* Takes a message on a topic under TOPIC_ROOT, and never waits. A request that finds the queue full
 * is answered `busy`. */
enum verdict requests_route(struct requests *requests, const struct message *message, int qos);
/* Close the sources first. It waits for the answers under way, and so for MongoDB. */
void requests_stop(struct requests *requests);
