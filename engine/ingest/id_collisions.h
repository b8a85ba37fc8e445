/* Notices devices of two makes that have one id, and so share a ring.
 *
 * Threads: the engine thread's alone. All zeros is ready to use. */
#pragma once

#include "base/log.h"
#include "schema/decode/decode.h"

/* A device takes its slot from another, so in a large fleet the warning may come late. */
enum { ID_COLLISION_SLOTS = 8192 };

struct id_collision {
    uint32_t hash;
    uint8_t preset;
    bool is_reported;
};

struct id_collisions {
    struct id_collision slots[ID_COLLISION_SLOTS];
    struct log_limit log_limit;
};

void id_collisions_check(struct id_collisions *id_collisions, const struct point *point,
                         const struct log *log);
