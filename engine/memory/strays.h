/* A sample of recent topics that no type takes, for an admin who wonders where the data is.
 *
 * Threads: the host's thread notes them, and any may describe them. */
#pragma once

#include "base/thread.h"

#include <jansson.h>

enum { STRAYS_KEPT = 20, STRAY_TOPIC_SIZE = 200, STRAY_SLOTS = 256 };

struct stray {
    uint64_t hash;
    int64_t seen_ms;
    char topic[STRAY_TOPIC_SIZE];
};

/* Set `lock`, and zero the rest. */
struct strays {
    pthread_mutex_t lock;
    struct stray list[STRAYS_KEPT];
    _Atomic uint64_t version; /* rises when a topic joins the list */

    /* The host's alone. A slot passes one topic on at a time, so a flood costs a hash each. */
    int64_t slot_opens_at[STRAY_SLOTS];
};

void strays_note(struct strays *strays, const char *topic);

/* A new array of {"topic", "time"}, newest first; NULL when out of memory. */
json_t *strays_describe(struct strays *strays);
