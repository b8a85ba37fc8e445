/* Brings this broker's devices in line with their types, for what no new point would: a changed
 * `retention` reaches the pages that are stored already, and without an `interval` nothing is off.
 *
 * It goes through the registry a few devices at a time: at the start, after a change of the types
 * or a resize, and every hour. */
#pragma once

#include "engine/services.h"

/* All zeros is due at once. */
struct review {
    bool is_under_way;
    bool met_frozen;
    int64_t due_at;
    char after[DEVICE_ID_MAX + 1];
};

MUST_USE bool review_go_on(struct review *review, struct services *services,
                           struct mongo_link *link, struct error *error);
