/* The types in force, read again when their file changes.
 *
 * Threads: the engine thread refreshes and uses `types`; the host's thread has a hold of its own.
 */
#pragma once

#include "base/log.h"
#include "base/thread.h"
#include "bridge/options.h"
#include "schema/types.h"

#include <sys/stat.h>

MUST_USE struct types *catalog_load(const struct options *options, struct error *error);

struct catalog {
    pthread_mutex_t lock; /* for other threads that want `types` */
    struct types *types;
    struct types *for_host;
    struct types *_Atomic offered; /* to the host, which has not taken it yet */
    struct options options;
    bool publisher_unknown; /* set it before opening, to refuse the types that need to know */
    struct stat seen;
    int64_t look_at;
};

/* Fills a zeroed catalog. Call catalog_close in any case. */
MUST_USE bool catalog_open(struct catalog *catalog, const struct options *options,
                           struct error *error);

/* A file that cannot be used leaves the types as they are. */
void catalog_refresh(struct catalog *catalog, const struct log *log);
const struct types *catalog_for_host(struct catalog *catalog);

/* For any thread. Release the types afterwards. */
struct types *catalog_keep(struct catalog *catalog);

void catalog_close(struct catalog *catalog);
