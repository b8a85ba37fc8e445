/* Those who hear of each point as it is decoded: presence, alerts, the HTTP feed and the live
 * topics.
 *
 * Threads: the list is fixed before the engine thread starts, and that thread makes the calls. An
 * observer must never wait for the network, as all storing would wait with it. */
#pragma once

#include "schema/decode/decode.h"

#include <assert.h>

enum { OBSERVERS_MAX = 6 };

struct heard_point {
    const struct point *point;
    int64_t arrival_ms;
    uint64_t owner;    /* the id hash of whoever owns the gateway that it came through, or 0 */
    bool is_live;      /* not replayed from an earlier run */
    uint64_t position; /* in the journal */
};

struct observer {
    void *context;
    void (*hear)(void *context, const struct heard_point *heard); /* may be NULL */
    /* All points that arrived before `now_ms` have been heard, and none has been turned away since
     * `taking_since_ms`. May be NULL. */
    void (*pass_time)(void *context, int64_t now_ms, int64_t taking_since_ms);
    /* Whether it needs each point within milliseconds of its arrival. May be NULL. */
    bool (*is_impatient)(void *context);
    /* A point of this device will probably be heard next, so its state is worth prefetching. May be
     * NULL. */
    void (*expect)(void *context, const char *device);
};

struct observers {
    struct observer list[OBSERVERS_MAX];
    size_t count;
};

static inline void observers_add(struct observers *observers, struct observer observer) {
    assert(observers->count < OBSERVERS_MAX);
    observers->list[observers->count++] = observer;
}

static inline void observers_expect(const struct observers *observers, const char *device) {
    for (size_t i = 0; i < observers->count; i++)
        if (observers->list[i].expect)
            observers->list[i].expect(observers->list[i].context, device);
}

static inline void observers_tell(const struct observers *observers,
                                  const struct heard_point *heard) {
    for (size_t i = 0; i < observers->count; i++)
        if (observers->list[i].hear)
            observers->list[i].hear(observers->list[i].context, heard);
}

static inline void observers_pass_time(const struct observers *observers, int64_t now_ms,
                                       int64_t taking_since_ms) {
    for (size_t i = 0; i < observers->count; i++)
        if (observers->list[i].pass_time)
            observers->list[i].pass_time(observers->list[i].context, now_ms, taking_since_ms);
}

static inline bool observers_are_impatient(const struct observers *observers) {
    for (size_t i = 0; i < observers->count; i++)
        if (observers->list[i].is_impatient &&
            observers->list[i].is_impatient(observers->list[i].context))
            return true;
    return false;
}
