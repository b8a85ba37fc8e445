/* Which devices are on. One that has an interval goes off after missing three of them, and on
 * again with its next point. Only those that are on take memory.
 *
 * Threads: safe from any. Times are wall-clock. */
#pragma once

#include "base/buffer.h"
#include "base/heap.h"
#include "engine/memory/observers.h"
#include "engine/memory/outbox.h"

struct presence {
    pthread_mutex_t lock;
    struct outbox *outbox; /* NULL to publish nothing */
    struct watched *by_id;
    struct heap deadlines;
    struct buffer gone; /* ids, each with its NUL, that the registry has yet to hear of */
    size_t memory;
    size_t memory_limit; /* past it, further devices are not watched */
};

struct observer presence_observer(struct presence *presence);
/* For a device that was on before a restart: it goes off unless it is heard in time. */
void presence_expect(struct presence *presence, const char *device, int64_t interval_ms,
                     int64_t now_ms);

/* For a device that no longer has an interval: it is on from now on. */
void presence_forget(struct presence *presence, const char *device);

/* Moves up to `most` ids from `gone` to `ids`, skipping devices that are back. Returns how many. */
size_t presence_take_gone(struct presence *presence, size_t most, struct buffer *ids);
void presence_put_back(struct presence *presence, const struct buffer *ids);
bool presence_is_on(struct presence *presence, const char *device);
void presence_free(struct presence *presence);
