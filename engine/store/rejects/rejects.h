/* Messages that could not be stored, or only in part, on their way to the `rejects` collection.
 * A reject's _id is its journal position, so a replay does not record it twice.
 *
 * Threads: one thread queues, one flushes, and any may store. */
#pragma once

#include "base/buffer.h"
#include "base/counters.h"
#include "base/log.h"
#include "engine/config/catalog.h"
#include "engine/journal/lineage.h"
#include "engine/mongo/mongo.h"
#include "engine/mongo/quota.h"
#include "schema/pages/collections.h"
#include "schema/values/message.h"

#include <pthread.h>

/* The most of a payload that a reject keeps. A document of MongoDB holds 16 MiB. */
enum { REJECT_PAYLOAD_MAX = 15 * 1024 * 1024 };

#define EDGE_COPY                                                                                  \
    "it looks like an edge broker's copy of a retained message; if it is a reading, replay the "   \
    "rejects of its device"

struct quota rejects_quota(void);

struct reject {
    uint64_t position;
    const struct message *message;
    const char *device; /* "" when unknown */
    const char *cause;
    bool partial; /* the rest of the message is stored */
    bool shared;  /* its payload names its devices, so it may hold the readings of several */
};

struct rejects {
    const struct lineage *lineage;
    struct catalog *catalog;
    const struct log *log;
    struct counters *counters;
    struct quota quota; /* from rejects_quota */
    struct log_limit log_limit;
    struct log_limit eviction_limit;
    struct buffer replayed; /* ascending positions; fixed before any writer may write */
    pthread_mutex_t lock;
    struct buffer queue;      /* entries of a u64 position and a document */
    uint64_t oldest_position; /* in the queue */
};

/* Logs a reject and appends it to a list of entries. */
MUST_USE bool rejects_record(struct rejects *rejects, const struct reject *reject,
                             struct buffer *entries);

/* Stores them, and counts those that MongoDB did not have yet. */
MUST_USE bool rejects_store(struct rejects *rejects, struct mongo_link *link,
                            const struct buffer *entries, struct error *error);

/* It counts the reject at once. */
MUST_USE bool rejects_enqueue(struct rejects *rejects, const struct reject *reject);

/* Stores the oldest of the queue. */
MUST_USE bool rejects_flush(struct rejects *rejects, struct mongo_link *link, struct error *error);

/* Finds the messages from `released` on that earlier runs rejected, and that `ringstore rejects
 * --replay` has stored since. */
MUST_USE bool rejects_find_replayed(struct rejects *rejects, struct mongo_link *link,
                                    uint64_t released, struct error *error);
bool rejects_was_replayed(const struct rejects *rejects, uint64_t position);
void rejects_free(struct rejects *rejects);

struct rejects_backlog {
    size_t bytes;
    uint64_t oldest_position; /* UINT64_MAX when there is none */
};

struct rejects_backlog rejects_measure(struct rejects *rejects);
