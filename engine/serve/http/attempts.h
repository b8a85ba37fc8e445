/* Limits guessing at passwords: by address and user together, and more loosely by each alone.
 *
 * Threads: safe from any. */
#pragma once

#include "base/thread.h"

#include <sys/socket.h>

enum { ATTEMPT_COUNTS = 8192, ATTEMPT_WINDOW_S = 300 };

/* Keys that share a count only make the limit stricter. */
struct attempts {
    pthread_mutex_t lock;
    uint64_t seed;
    struct {
        int64_t since;
        int count;
    } counts[ATTEMPT_COUNTS];
};

void attempts_init(struct attempts *attempts);

/* Counts an attempt, unless there have been too many. */
MUST_USE bool attempts_begin(struct attempts *attempts, const struct sockaddr *from,
                             const char *user);

/* For one that was not a wrong guess. */
void attempts_forgive(struct attempts *attempts, const struct sockaddr *from, const char *user);
