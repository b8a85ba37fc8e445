/* Keeps each device's `status` and write position in the registry in step with this broker. */
#pragma once

#include "engine/services.h"

/* Watches the devices that were on when this broker last ran. */
MUST_USE bool status_recall(struct services *services, struct mongo_link *link,
                            struct error *error);

/* Writes up to `most` positions of rings written before `written_before`, and as many `off`s.
 * Afterwards `most` is the number of positions. */
MUST_USE bool status_write(struct services *services, struct mongo_link *link, size_t *most,
                           int64_t written_before, struct error *error);

enum device_keeper { KEEPER_UNKNOWN, KEEPER_THIS, KEEPER_OTHER };

/* Which broker or bridge last stored for the device; unknown also if MongoDB does not say. */
enum device_keeper status_find_keeper(struct services *services, struct mongo_link *link,
                                      const char *device);
