/* Stores points of the log in pages, under the journal ids that they came with. Marks make that
 * safe beside the broker that logged them, and beside another replay. */
#pragma once

#include "engine/store/log/window.h"
#include "engine/write/workspace.h"

struct replay;

/* Its `writing` must outlive it. */
MUST_USE struct replay *replay_create(const struct writing *writing);
void replay_destroy(struct replay *replay);

/* Adds a device, whose entries it borrows. False if it is full, and must be run first. */
bool replay_add(struct replay *replay, struct log_entries entries);

struct replay_result {
    bool has_held;      /* the points of some device cannot be stored for now */
    struct marks marks; /* how far the last device has come; the caller frees them */
};

/* Stores all that was added. A takeover is `in_background`, and updates the devices' records too.
 * Otherwise the caller must hold their blocks. False if MongoDB failed. */
MUST_USE bool replay_run(struct replay *replay, bool in_background, struct replay_result *result,
                         struct error *error);

/* Before a batch: stores the earlier points that other brokers have logged for its devices, so that
 * a device which has moved keeps its order. Where that would cost much, or fails, it is left out.
 * `*replay` is created when it is first needed. */
void replay_earlier_points(struct replay **replay, struct batch *batch);
