/* Finds the files that no point refers to, by holding a device's bundles against its whole ring.
 *
 * A writer reclaims what it overwrites. This is for the rest: a crash between a file and its page,
 * a resize, expired pages. A file is judged only once its journal has released its message, because
 * from then on its point is either in the ring or never will be. */
#pragma once

#include "engine/store/files/reclaim.h"
#include "engine/store/registry/devices.h"

/* Set the first four. */
struct sweep {
    struct mongo_link *link;
    struct cache *cache;
    bool only_counts;
    bool (*goes_on)(void *context, const char *device); /* may be NULL */
    void *context;

    int64_t orphans;
    int64_t strangers; /* devices with files and pages but no record; they are left alone */
};

MUST_USE bool sweep_device(struct sweep *sweep, const char *device, struct error *error);
MUST_USE bool sweep_all(struct sweep *sweep, struct error *error);

/* For a device that is being removed. It fails if `goes_on` says no. */
MUST_USE bool sweep_everything_of(struct sweep *sweep, const char *device, struct error *error);
