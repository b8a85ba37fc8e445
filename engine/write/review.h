/* Brings this broker's devices in line with their types, for what no new point would: a longer
 * `retention` reaches the pages that are stored already, and without an `interval` nothing is off.
 *
 * It goes through the registry a few devices at a time: at the start, after a change of the types
 * or a resize, and every hour. */
#pragma once

#include "engine/config/catalog.h"
#include "engine/write/status.h"

/* Set the first three and zero the rest; it is then due at once. */
struct review {
    const struct status_sources *sources;
    struct catalog *catalog;
    const struct log *log;
    struct log_limit log_limit;
    bool owes_epoch;   /* brokers may still be writing pages under a shorter retention */
    uint64_t revision; /* of the blocks, when it began */
    bool is_under_way;
    bool met_frozen;
    int64_t due_at;
    char after[DEVICE_ID_MAX + 1];
};

MUST_USE bool review_go_on(struct review *review, struct mongo_link *link, struct error *error);
