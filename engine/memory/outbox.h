/* Messages that the engine wants published, waiting for the host's thread.
 *
 * Threads: any may post, one delivers. */
#pragma once

#include "base/buffer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct outgoing {
    const char *topic;
    const void *payload;
    size_t size;
    int qos;
    bool retain;
};

/* The most that a PUBLISH packet on this topic has beside its payload. */
static inline size_t outgoing_overhead(const char *topic) {
    return 16 + strlen(topic);
}

struct outbox {
    pthread_mutex_t lock;
    size_t limit;
    void (*wake)(void *context); /* the thread that delivers; may be NULL */
    void *wake_context;
    struct buffer queue;
    _Atomic size_t size;
    /* These count messages. */
    _Atomic uint64_t posted;
    uint64_t delivered;
    _Atomic uint64_t confirmed;
};

/* The topic is `message.topic` followed by `device`. False when out of memory. */
MUST_USE bool outbox_post(struct outbox *outbox, struct outgoing message, const char *device);

/* Posting is never refused for this; each poster decides whether to wait or to drop. */
bool outbox_is_full(const struct outbox *outbox);

/* Wakes the thread that delivers until it has taken what waits, for about a millisecond at most. */
void outbox_hurry(struct outbox *outbox);

/* False if the message is lost. */
typedef bool outbox_receiver(void *context, const struct outgoing *message);
/* Returns how many are lost. */
int64_t outbox_deliver(struct outbox *outbox, outbox_receiver *receive, void *context);

/* For the thread that delivers: all that it has been given so far has reached the broker. */
static inline void outbox_confirm(struct outbox *outbox) {
    atomic_store_explicit(&outbox->confirmed, outbox->delivered, memory_order_release);
}

/* All that was posted before a ticket was taken has reached the broker, once so much is confirmed.
 */
static inline uint64_t outbox_ticket(const struct outbox *outbox) {
    return atomic_load(&outbox->posted);
}

static inline uint64_t outbox_confirmed(const struct outbox *outbox) {
    return atomic_load(&outbox->confirmed);
}
