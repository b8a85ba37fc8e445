/* A sample of recent topics that no type takes, for an admin who wonders where the data is.
 *
 * Threads: the host's thread notes them, and any may describe them. */
#pragma once

#include "base/thread.h"

#include <jansson.h>

enum { UNMATCHED_TOPICS_KEPT = 100, UNMATCHED_TOPIC_SIZE = 200, UNMATCHED_TOPIC_SLOTS = 256 };

struct unmatched_topic {
    uint64_t hash;
    int64_t seen_ms;
    uint8_t root; /* a hash of its first level */
    uint8_t kind; /* a hash of its first and last level */
    char topic[UNMATCHED_TOPIC_SIZE];
};

/* Set `lock`, and zero the rest. */
struct unmatched_topics {
    pthread_mutex_t lock;
    struct unmatched_topic list[UNMATCHED_TOPICS_KEPT];
    _Atomic uint64_t version; /* rises when a topic joins the list */

    /* The host's alone. A slot passes one topic on at a time, so a flood costs a hash each. */
    int64_t slot_opens_at[UNMATCHED_TOPIC_SLOTS];
};

void unmatched_topics_note(struct unmatched_topics *unmatched_topics, const char *topic);

/* A new array of {"topic", "time"}, newest first; NULL when out of memory. */
json_t *unmatched_topics_describe(struct unmatched_topics *unmatched_topics);
