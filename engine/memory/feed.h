/* Decoded points for those who watch over HTTP. The engine only copies a row, and never waits.
 *
 * Threads: safe from any. */
#pragma once

#include "base/buffer.h"
#include "base/thread.h"
#include "engine/memory/observers.h"
#include "schema/decode/decode.h"

#include <stdatomic.h>

struct watcher {
    json_t *devices;      /* as keys; NULL for all */
    uint64_t user;        /* a viewer's id hash, or 0 */
    struct buffer points; /* each is a device's id with its NUL, and a row */
    int64_t missed;
    struct watcher *prev, *next;
};

struct feed {
    pthread_mutex_t lock;
    struct watcher *watchers;
    _Atomic size_t count;
};

/* False if there are too many. */
MUST_USE bool feed_join(struct feed *feed, struct watcher *watcher);
void feed_leave(struct feed *feed, struct watcher *watcher);

/* Takes `devices` over. */
void feed_choose(struct feed *feed, struct watcher *watcher, json_t *devices, uint64_t user);

struct observer feed_observer(struct feed *feed);
/* Moves the waiting points to the empty `points`, and returns how many did not fit. */
int64_t feed_take(struct feed *feed, struct watcher *watcher, struct buffer *points);
