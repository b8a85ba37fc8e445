/* Notices clients that have gone while they are being answered. It also ends connections that
 * take too long over a request. The library only knows silence, which a
 * client avoids by sending a byte now and then.
 *
 * Threads: safe from any. */
#pragma once

#include <stdatomic.h>

#include "base/thread.h"

enum { CONNECTIONS_MAX = 128 };

struct connection {
    bool is_open;
    bool is_cut;
    int fd;
    int64_t waiting_since; /* for a whole request; 0 while one is being answered */
    _Atomic bool has_hung_up;
};

struct connections {
    pthread_mutex_t lock;
    struct connection list[CONNECTIONS_MAX];
};

/* When most places are taken, the one that has waited longest makes way. NULL if none is free. */
struct connection *connections_open(struct connections *connections, int fd);

/* These take NULL. The socket must still be open. */
void connections_close(struct connections *connections, struct connection *connection);
void connections_note(struct connections *connections, struct connection *connection, bool waits);

void connections_inspect(struct connections *connections);
