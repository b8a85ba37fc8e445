/* The births of Sparkplug nodes and their devices. Each is kept for as long as the journal has
 * messages of its time, so that a message is read by the same birth however often it is read.
 *
 * Threads: the engine thread's, but for births_store. Changes are made under the lock. */
#pragma once

#include "base/hash.h"
#include "base/thread.h"
#include "schema/sparkplug/address.h"
#include "schema/sparkplug/birth.h"

/* When a message came. All zeros is never. */
struct message_stamp {
    int64_t time_ms;
    uint64_t position;
};

struct birth_version {
    struct message_stamp born;
    struct message_stamp awaited; /* since when data has come that only this birth explains */
    int64_t session;
    bool is_death;       /* which ends the birth before, and shares its table with it */
    struct birth *birth; /* NULL for one that could not be read or kept; neighbours may share it */
    enum { VERSION_UNSTORED, VERSION_SENDING, VERSION_STORED } state;
};

/* A node, or a device of one. */
struct sender {
    struct buffer versions; /* oldest first */
    struct message_stamp waits_since;
    struct sender *devices;
    bool is_unsaved;
    bool has_sequence;
    uint8_t sequence;   /* of a node's last message */
    bool is_dead;       /* with all its devices */
    int64_t may_ask_at; /* for a rebirth */
    UT_hash_handle hh;
    char name[];
};

/* Set the first three, and zero the rest. */
struct births {
    pthread_mutex_t lock;
    size_t memory_limit;
    bool goes_by_time; /* for rejects, which may be of any journal and use a birth that came late */

    struct sender *nodes;
    size_t memory;
    size_t superseded;
    _Atomic size_t unstored;
};

static inline struct birth_version *sender_versions(const struct sender *sender, size_t *count) {
    *count = sender ? sender->versions.size / sizeof(struct birth_version) : 0;
    return sender ? (struct birth_version *)(void *)sender->versions.data : NULL;
}

/* `device` is NULL for the node itself. */
struct sender *births_find_sender(const struct births *births, const char *node,
                                  const char *device);
/* NULL if there is no room for it. */
struct sender *births_add_sender(struct births *births, const char *node, const char *device);

/* The birth that holds at a moment, or NULL. A node's death or new birth ends those of its devices.
 */
const struct birth_version *births_find(const struct births *births,
                                        const struct sparkplug_address *address,
                                        struct message_stamp stamp);

/* Adds the newest. Its own `birth` is ignored. Without room for the table, it adds one that has
 * none, so that the one before does not go on holding, and returns false. */
MUST_USE bool births_add(struct births *births, struct sender *sender, struct birth_version version,
                         const uint8_t *table, size_t size);

bool birth_has_table(const struct birth *birth, const uint8_t *table, size_t size);

/* Calls `visit` for each node, and then for its devices. False ends the walk. */
typedef bool sender_visitor(void *context, const char *node, struct sender *sender, bool is_node);
bool births_visit(const struct births *births, sender_visitor *visit, void *context);

/* Drops the stored births that no message from `released` on needs. */
void births_forget(struct births *births, uint64_t released);
void births_free(struct births *births);
