/* The simulated fleet at QoS 1 and an even rate, over many connections.
 *
 *   paced PORT DEVICES CONNECTIONS RATE MESSAGES LISTENS FIRST
 *
 * It prints "ready", waits for a line, and ends when all is acknowledged. With LISTENS 1, and one
 * connection, it also subscribes, and prints the median and the 99th percentile of the delay in
 * microseconds. The devices are numbered from FIRST on. */
#include "base/clock.h"
#include "tests/bench/client.h"

#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

enum { PORT, DEVICES, CONNECTIONS, RATE, MESSAGES, LISTENS, FIRST, ARGUMENTS };
#define SECOND_NS INT64_C(1000000000)

struct traffic {
    int watcher;
    int subscriber;
    int64_t acknowledged_bytes;
    int64_t heard;
    int64_t *delays; /* the time of sending, until the message is heard */
    struct buffer inbox;
};

static int64_t now_ns(void) {
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        err(1, "clock");
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

static int join(const struct traffic *traffic, int64_t port) {
    int fd = connect_to(port);
    if (epoll_ctl(traffic->watcher, EPOLL_CTL_ADD, fd,
                  &(struct epoll_event){EPOLLIN, {.fd = fd}}) != 0)
        err(1, "epoll");
    return fd;
}

static void hear(struct traffic *traffic, const uint8_t *bytes, size_t size) {
    struct buffer *inbox = &traffic->inbox;
    append(inbox, bytes, size);
    size_t at = 0;
    while (at + 3 <= inbox->size) {
        const uint8_t *length = inbox->data + at + 1;
        size_t end =
            at + (length[0] < 128 ? 2U + length[0] : 3U + (length[0] & 127U) + length[1] * 128U);
        if (end > inbox->size)
            break;
        at = end;
        traffic->delays[traffic->heard] = now_ns() - traffic->delays[traffic->heard];
        traffic->heard++;
    }
    buffer_drop_front(inbox, at);
}

static void receive(struct traffic *traffic, int64_t wait_ns) {
    static uint8_t bytes[65536];
    struct epoll_event events[64];
    (void)ppoll(&(struct pollfd){traffic->watcher, POLLIN}, 1,
                &(struct timespec){wait_ns / SECOND_NS, (long)(wait_ns % SECOND_NS)}, NULL);
    for (int i = epoll_wait(traffic->watcher, events, COUNT_OF(events), 0); i-- > 0;) {
        ssize_t size = recv(events[i].data.fd, bytes, sizeof bytes, 0);
        if (size <= 0)
            errx(1, "the broker closed a connection");
        if (events[i].data.fd == traffic->subscriber)
            hear(traffic, bytes, (size_t)size);
        else
            traffic->acknowledged_bytes += size;
    }
}

static void publish(struct traffic *traffic, const int *connections, const int64_t *given) {
    struct fleet_device *fleet = make_fleet(given[DEVICES]);
    struct buffer packet = {0};
    int64_t start = now_ns();
    for (int64_t serial = 0; serial < given[MESSAGES]; serial++) {
        int64_t number = serial % given[DEVICES];
        packet.size = 0;
        append_publish(&packet, 1, serial, given[FIRST] + number, &fleet[number], clock_wall_ms());
        int64_t due = start + serial * SECOND_NS / given[RATE];
        for (int64_t left = due - now_ns(); left > 0 || serial % 64 == 0; left = due - now_ns()) {
            receive(traffic, MAX_OF(left, 0));
            if (left <= 0)
                break;
        }
        if (given[LISTENS])
            traffic->delays[serial] = now_ns();
        converse(connections[number % given[CONNECTIONS]], packet.data, packet.size, 0);
    }
    while (traffic->acknowledged_bytes < given[MESSAGES] * ACK_SIZE ||
           traffic->heard < given[LISTENS] * given[MESSAGES])
        receive(traffic, SECOND_NS);
    buffer_free(&packet);
    free(fleet);
}

static int compare(const void *left, const void *right) {
    return (*(const int64_t *)left > *(const int64_t *)right) -
           (*(const int64_t *)left < *(const int64_t *)right);
}

int main(int count, char **arguments) {
    static const uint8_t SUBSCRIBE[] = {0x82, 6, 0, 1, 0, 1, '#', 0};
    int64_t given[ARGUMENTS];
    read_numbers(count, arguments, given, ARGUMENTS,
                 "paced PORT DEVICES CONNECTIONS RATE MESSAGES LISTENS FIRST");
    if (given[DEVICES] == 0 || given[CONNECTIONS] == 0 || given[RATE] == 0)
        errx(2, "nothing to publish with");
    struct traffic traffic = {epoll_create1(0), -1,
                              .delays = calloc((size_t)given[MESSAGES] + 1, sizeof(int64_t))};
    int *connections = calloc((size_t)given[CONNECTIONS], sizeof *connections);
    if (!connections || !traffic.delays)
        errx(1, "out of memory");
    for (int64_t i = 0; i < given[CONNECTIONS]; i++)
        connections[i] = join(&traffic, given[PORT]);
    if (given[LISTENS])
        converse(traffic.subscriber = join(&traffic, given[PORT]), SUBSCRIBE, sizeof SUBSCRIBE, 5);
    wait_for_start();
    publish(&traffic, connections, given);
    qsort(traffic.delays, (size_t)traffic.heard, sizeof(int64_t), compare);
    printf("%" PRId64 " %" PRId64 "\n", traffic.delays[traffic.heard / 2] / 1000,
           traffic.delays[traffic.heard * 99 / 100] / 1000);
    buffer_free(&traffic.inbox);
    free(traffic.delays);
    free(connections);
    return 0;
}
