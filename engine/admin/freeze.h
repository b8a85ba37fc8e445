/* Having a device's ring to oneself, beside running brokers. While its record is frozen, its new
 * points wait in the journals. A holder that stops showing life can be taken over. */
#pragma once

#include "base/progress.h"
#include "engine/store/registry/devices.h"

/* In the record of a device that is being removed: the one that has its history now, or "". */
#define DEVICE_SUCCESSOR "successor"

/* Longer than any one step can take, so a holder that has been silent for this long is dead. */
enum { TAKE_OVER_MS = 20000 };

/* Devices that one process holds at the same time. They share a token, so that a sign of life from
 * the one that is being worked on also covers those that wait. All zeros is a new group. */
struct freeze_group {
    int64_t token;
    int64_t alive_at;
};

/* Set the first four, and destroy `record` afterwards. */
struct freeze {
    struct mongo_link *link;
    const char *device;
    struct progress_sink progress;
    struct error *error;

    bool only_if_removed;       /* so that it cannot take a new device of the same id */
    struct freeze_group *group; /* or NULL */
    bool refused;               /* the failure is not MongoDB's */
    bson_t *record;             /* NULL if there is none */
    bool has_ring;
    struct ring_location old;
    int64_t token; /* in the record while it is ours */
    int64_t alive_at;
};

#define FREEZE_REFUSE(freeze, ...) ((freeze)->refused = true, FAIL((freeze)->error, __VA_ARGS__))

MUST_USE bool freeze_read(struct freeze *freeze);

/* The record must have been read. */
MUST_USE bool freeze_take(struct freeze *freeze);

/* Afterwards no broker writes to any ring that was frozen before. */
MUST_USE bool freeze_wait_for_brokers(struct freeze *freeze);

/* These fail if the record is no longer ours. The first takes `changes` over. */
MUST_USE bool freeze_change(struct freeze *freeze, bson_t *changes);
MUST_USE bool freeze_show_life(struct freeze *freeze, const char *step, int64_t done);
MUST_USE bool freeze_delete_pages(struct freeze *freeze, const char *collection);

/* Has running brokers store what they have acknowledged, and forget the files in their caches. They
 * give up on points that cannot be stored yet. */
MUST_USE bool brokers_flush(struct mongo_link *link, struct progress_sink progress,
                            struct error *error);

/* A new update that marks a frozen device as removed, so that a removal can take it at once. */
bson_t *freeze_handover(const char *successor);
