#include "engine/serve/http/connections.h"

#include "base/clock.h"

#include <poll.h>
#include <sys/socket.h>

enum { REQUEST_MS = 15000, CROWDED = CONNECTIONS_MAX * 3 / 4 };

static bool may_be_cut(const struct connection *connection) {
    return connection->is_open && !connection->is_cut && connection->waiting_since > 0;
}

static void cut(struct connection *connection) {
    /* It fails only if the peer has gone already. */
    (void)shutdown(connection->fd, SHUT_RDWR);
    connection->is_cut = true;
}

struct connection *connections_open(struct connections *connections, int fd) {
    struct connection *vacant = NULL;
    struct connection *longest = NULL;
    size_t count = 0;
    mutex_lock(&connections->lock);
    for (struct connection *other = connections->list; other < connections->list + CONNECTIONS_MAX;
         other++) {
        count += other->is_open && !other->is_cut;
        if (!other->is_open)
            vacant = other;
        if (may_be_cut(other) && (!longest || other->waiting_since < longest->waiting_since))
            longest = other;
    }
    if (count >= CROWDED && longest)
        cut(longest);
    if (vacant)
        *vacant = (struct connection){true, false, fd, clock_steady_ms()};
    mutex_unlock(&connections->lock);
    return vacant;
}

void connections_close(struct connections *connections, struct connection *connection) {
    mutex_lock(&connections->lock);
    if (connection)
        connection->is_open = false;
    mutex_unlock(&connections->lock);
}

void connections_note(struct connections *connections, struct connection *connection, bool waits) {
    mutex_lock(&connections->lock);
    if (connection)
        connection->waiting_since = waits ? clock_steady_ms() : 0;
    mutex_unlock(&connections->lock);
}

static bool has_hung_up(const struct connection *connection) {
    return poll(&(struct pollfd){.fd = connection->fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void connections_inspect(struct connections *connections) {
    int64_t now = clock_steady_ms();
    mutex_lock(&connections->lock);
    for (struct connection *other = connections->list; other < connections->list + CONNECTIONS_MAX;
         other++) {
        if (may_be_cut(other) && now - other->waiting_since > REQUEST_MS)
            cut(other);
        if (other->is_open && other->waiting_since == 0 && has_hung_up(other))
            atomic_store(&other->has_hung_up, true);
    }
    mutex_unlock(&connections->lock);
}
