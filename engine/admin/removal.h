/* Deletes all that is stored of the devices that are marked as removed, and spent tombstones.
 * It can be repeated after an interruption, and running brokers do so by themselves. */
#pragma once

#include "engine/admin/freeze.h"
#include "engine/store/registry/audit.h"

/* What removing the device would delete. Of damaged rollups, it counts what it can read. */
MUST_USE bool removal_count(struct mongo_link *link, const char *device, struct loss *loss,
                            struct error *error);

/* Devices that another process is at work on are left to it. `progress` may be NULL. */
MUST_USE bool removal_finish(struct mongo_link *link, struct progress_sink progress,
                             struct error *error);
