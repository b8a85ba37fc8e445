/* The types in force, read again when their file changes. Those that they replaced are kept, also
 * in the state file, for as long as the journal holds messages of their time.
 *
 * Threads: the engine thread refreshes and uses `types`; the host's thread has a hold of its own.
 */
#pragma once

#include "base/buffer.h"
#include "base/log.h"
#include "base/thread.h"
#include "engine/config/options.h"
#include "engine/config/state_file.h"
#include "schema/types/types.h"

#include <bson/bson.h>
#include <limits.h>
#include <sys/stat.h>

MUST_USE struct types *catalog_load(const struct options *options, struct error *error);

/* False if a type needs to know the publisher. */
MUST_USE bool catalog_suits_subscriber(const struct types *types, struct error *error);

/* Types that were replaced while the journal held messages of their time. */
struct earlier_types {
    struct types *types;
    bson_t *source;
    uint64_t arrived_before; /* positions */
    uint64_t read_before;
};

enum { FORMER_TYPES_MAX = 4 };

/* Types that an edit has replaced. For a day, the host still takes messages on their topics, so
 * that they reach `rejects` if the edit was a slip. */
struct former_types {
    struct types *types; /* or NULL */
    int64_t until;       /* steady time */
};

struct catalog {
    pthread_mutex_t lock; /* for other threads that want `types` or `earlier` */
    struct types *types;
    bson_t *source;        /* of `types` */
    struct buffer earlier; /* of struct earlier_types, oldest first */
    struct types *for_host;
    struct former_types former[FORMER_TYPES_MAX]; /* the host's, newest first */
    struct types *_Atomic offered;                /* to the host, which has not taken it yet */
    struct options options;
    bool publisher_unknown; /* set it before opening, to refuse the types that need to know */
    struct state_file *state;
    struct stat seen;
    bool is_unsaved;
    struct log_limit save_limit;
    int64_t look_at;
};

/* Fills a zeroed catalog. Call catalog_close in any case. */
MUST_USE bool catalog_open(struct catalog *catalog, const struct options *options,
                           struct error *error);

/* Reads the earlier types from `state`, and keeps those in force there from now on. The journal
 * holds the positions from `released` up to `tail`. */
void catalog_recall(struct catalog *catalog, struct state_file *state, uint64_t released,
                    uint64_t tail, const struct log *log);
/* Whether the types have changed. A file that cannot be used leaves them as they are. The engine
 * has read the journal up to `read_before`. */
bool catalog_refresh(struct catalog *catalog, uint64_t read_before, const struct log *log);
/* After a change: where the journal ends, now that the host has been offered the new types. */
void catalog_note_change(struct catalog *catalog, uint64_t tail, const struct log *log);

/* For the engine thread. NULL past the last. */
struct earlier_types *catalog_earlier(const struct catalog *catalog, size_t index);
void catalog_forget_released(struct catalog *catalog, uint64_t released);

const struct types *catalog_for_host(struct catalog *catalog);
/* For the host: whether former types took this topic. */
bool catalog_took_formerly(const struct catalog *catalog, const char *topic);

/* For any thread. Release the types afterwards. */
struct types *catalog_keep(struct catalog *catalog);

/* The same for the types of `age` reloads ago; NULL if they are forgotten. */
struct types *catalog_keep_earlier(struct catalog *catalog, size_t age);

void catalog_close(struct catalog *catalog);
