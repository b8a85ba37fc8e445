/* Keeps each device's `status` and write position in the registry in step with this broker. */
#pragma once

#include "engine/memory/blocks/blocks.h"
#include "engine/memory/presence.h"

struct status_sources {
    struct counters *counters;
    const struct registry *registry;
    struct blocks *blocks;
    struct presence *presence;
};

/* Takes up a device as it was when this broker last ran. */
void status_recall(const struct status_sources *sources, const bson_t *record);

/* A new update of a device's record with its ring's position. It takes over `set`, which may have
 * more. */
bson_t *status_position_update(const char *device, const struct ring_state *ring, bson_t *set);

/* Writes up to `most` positions of rings written before `written_before`, and the latest changes of
 * status. Afterwards `most` is the number of positions. */
MUST_USE bool status_write(const struct status_sources *sources, struct mongo_link *link,
                           size_t *most, int64_t written_before, struct error *error);
