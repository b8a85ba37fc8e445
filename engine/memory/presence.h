/* Which devices are on. One goes off when it says so, or when it has an interval and misses three
 * of them, and on again with its next point. Those take memory that are on and have an interval,
 * or have gone off.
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
    struct buffer
        changed; /* that the registry has yet to hear of: each a change, an id and a NUL */
    _Atomic size_t off_count;
    uint64_t
        waiting_from; /* the positions of the first word in `changed`, and of the first that is */
    uint64_t sending_from; /* being written; or 0 */
    size_t memory;
    size_t memory_limit; /* past it, further devices are not watched */
};

enum presence_change { PRESENCE_TIMED_OUT = 1, PRESENCE_SAID_OFF, PRESENCE_BACK };

struct observer presence_observer(struct presence *presence);
/* What a device, or its broker, says of it. */
struct presence_word {
    bool is_on;
    int64_t interval_ms;
    int64_t arrival_ms;
    uint64_t position;
};

void presence_declare(struct presence *presence, const char *device, struct presence_word word);

/* The journal must keep the words from here on, as the registry has yet to hear of them. */
uint64_t presence_oldest_position(struct presence *presence);

/* For a device without an interval that was off before a restart. */
void presence_recall_off(struct presence *presence, const char *device);

/* For a device that was on before a restart: it goes off unless it is heard in time. */
void presence_expect(struct presence *presence, const char *device, int64_t interval_ms,
                     int64_t now_ms);

/* For a device that no longer has an interval: it is on from now on. */
void presence_forget(struct presence *presence, const char *device);

/* Moves up to `most` from `changed` to `changes`, skipping outdated ones. Returns how many. */
size_t presence_take_changes(struct presence *presence, size_t most, struct buffer *changes);
/* One of these two must follow. */
bool presence_has_changes(struct presence *presence);
void presence_confirm(struct presence *presence);
void presence_put_back(struct presence *presence, const struct buffer *changes);

/* For a device of which this run has stored a point. */
bool presence_is_on(struct presence *presence, const char *device, int64_t interval_ms);

void presence_free(struct presence *presence);
