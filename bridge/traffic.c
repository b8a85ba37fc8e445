#include "bridge/traffic.h"

#include "base/clock.h"
#include "base/macros.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

enum { HANG_UP_MS = 2000, FIRST_THAT_READS_AHEAD = 2001000 };

/* The events that came; none after a signal. */
static int wait_for(int fd, int events, int64_t timeout_ms) {
    struct pollfd wanted = {.fd = fd, .events = (short)events};
    return poll(&wanted, 1, (int)MAX_OF(timeout_ms, 0)) > 0 ? wanted.revents : 0;
}

/* A burst's acknowledgements leave in one segment. Failing at that only costs speed. */
static void set_cork(struct traffic *traffic, int on) {
    int fd = mosquitto_socket(traffic->client);
    if (fd >= 0)
        (void)setsockopt(fd, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

static bool may_write(struct traffic *traffic) {
    if (traffic->needs_sync && !traffic->refused)
        traffic->refused = !traffic->sync(traffic->context);
    traffic->needs_sync = false;
    return !traffic->refused;
}

static int flush(struct traffic *traffic) {
    if (!may_write(traffic) || !mosquitto_want_write(traffic->client))
        return MOSQ_ERR_SUCCESS;
    set_cork(traffic, 1);
    int result = mosquitto_loop_write(traffic->client, 1);
    int cause = errno;
    set_cork(traffic, 0);
    errno = cause;
    return result;
}

void traffic_note_taken(struct traffic *traffic) {
    /* 2.1 hands over many messages from one read, and a refusal among them must not hold back the
     * acknowledgements before it. 2.0 hands over one, and would deadlock here. A failure shows
     * again at the next read. */
    if (traffic->messages < traffic->careful_until &&
        mosquitto_lib_version(NULL, NULL, NULL) >= FIRST_THAT_READS_AHEAD)
        (void)flush(traffic);
}

static int read_burst(struct traffic *traffic) {
    int result = MOSQ_ERR_SUCCESS;
    for (int count = 0; count < BURST_MAX && result == MOSQ_ERR_SUCCESS; count++) {
        uint64_t before = traffic->messages;
        result = mosquitto_loop_read(traffic->client, 1);
        if (traffic->messages == before || traffic->messages < traffic->careful_until ||
            traffic->refused || !traffic->may_read(traffic->context))
            break;
    }
    return result;
}

int traffic_exchange(struct traffic *traffic, int timeout_ms) {
    bool reading = traffic->may_read(traffic->context);
    int events = wait_for(mosquitto_socket(traffic->client),
                          (reading ? POLLIN : POLLRDHUP) |
                              (mosquitto_want_write(traffic->client) ? POLLOUT : 0),
                          timeout_ms);
    int result = MOSQ_ERR_SUCCESS;
    if (events & ~POLLOUT)
        result = reading ? read_burst(traffic) : MOSQ_ERR_CONN_LOST;
    if (result == MOSQ_ERR_SUCCESS)
        result = flush(traffic);
    return result == MOSQ_ERR_SUCCESS && !traffic->refused ? mosquitto_loop_misc(traffic->client)
                                                           : result;
}

static bool write_all(struct traffic *traffic, int64_t deadline) {
    int result = may_write(traffic) ? MOSQ_ERR_SUCCESS : MOSQ_ERR_NO_CONN;
    while (result == MOSQ_ERR_SUCCESS && mosquitto_want_write(traffic->client))
        result = clock_steady_ms() < deadline && wait_for(mosquitto_socket(traffic->client),
                                                          POLLOUT, deadline - clock_steady_ms())
                     ? mosquitto_loop_write(traffic->client, 1)
                     : MOSQ_ERR_CONN_LOST;
    return result == MOSQ_ERR_SUCCESS;
}

bool traffic_hang_up(struct traffic *traffic) {
    /* Closing with unread data would reset the connection, and the broker would never see the last
     * acknowledgements. The library closes right after a DISCONNECT, so none is sent. */
    int64_t deadline = clock_steady_ms() + HANG_UP_MS;
    bool all_written = write_all(traffic, deadline);
    int fd = mosquitto_socket(traffic->client);
    ssize_t got = shutdown(fd, SHUT_WR) == 0 ? 1 : -1;
    char unread[16384];
    while (got > 0 && clock_steady_ms() < deadline &&
           wait_for(fd, POLLIN, deadline - clock_steady_ms()))
        got = recv(fd, unread, sizeof unread, 0);
    return all_written && got == 0;
}
