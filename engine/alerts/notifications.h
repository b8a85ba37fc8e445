/* The changes of state that have yet to reach MQTT, MongoDB or a webhook, in order and within a
 * limit of memory. A new one is held back for a moment, in which another broker may turn out to
 * have told it.
 *
 * Threads: not safe; see alerts.h. */
#pragma once

#include "base/hash.h"
#include "engine/alerts/change.h"
#include "engine/alerts/rule_index.h"
#include "engine/alerts/wording.h"

enum channel { CHANNEL_MQTT = 1, CHANNEL_HISTORY = 2, CHANNEL_WEBHOOK = 4, CHANNELS_ALL = 7 };

struct notification {
    UT_hash_handle hh;
    uint64_t number;
    unsigned channels; /* that it has yet to reach */
    unsigned size;
    int64_t made;    /* wall time */
    uint64_t ticket; /* of the outbox, once it is posted */
    struct alert_change change;
    struct device_labels *labels; /* NULL for none, and until they are looked up */
    char texts[];
};

/* Set the first, and zero the rest. */
struct notifications {
    size_t memory_limit;
    size_t memory;
    struct notification *list;
    uint64_t last_number;
    uint64_t released; /* the last that is not held back */
    int64_t webhook_count;
    struct rule_index *retired; /* removed rules whose webhooks have yet to be told; or NULL */
};

/* NULL when out of memory. */
struct notification *notifications_add(struct notifications *notifications, uint64_t number,
                                       const struct alert_change *change, unsigned channels,
                                       int64_t made);
struct notification *notifications_find(const struct notifications *notifications, uint64_t number);
/* The first released one after `cursor` that has yet to reach the channel, or NULL. It moves the
 * cursor up to the one before. */
struct notification *notifications_next(const struct notifications *notifications,
                                        enum channel channel, uint64_t *cursor);
/* It is freed once it has no channel left. */
void notifications_settle(struct notifications *notifications, struct notification *notification,
                          unsigned channels);
/* Without memory, it goes without. */
void notifications_label(struct notifications *notifications, struct notification *notification,
                         const struct device_labels *labels);
/* False when out of memory. */
MUST_USE bool notifications_retire(struct notifications *notifications, const bson_t *rule,
                                   const struct log *log);
void notifications_free(struct notifications *notifications);
