/* Just enough of an MQTT 3.1.1 client for the load generators. Any failure ends the program. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/simulate/fleet.h"

#include <arpa/inet.h>
#include <err.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>

enum { ACK_SIZE = 4 };

static inline void append(struct buffer *out, const void *bytes, size_t size) {
    if (!buffer_append(out, bytes, size))
        errx(1, "out of memory");
}

static inline void append_publish(struct buffer *out, int64_t qos, int64_t serial, int64_t number,
                                  struct fleet_device *device, int64_t time_ms) {
    char topic[64];
    char payload[256];
    size_t topic_size = text_format(topic, sizeof topic, "devices/%s-%04" PRId64 "/data",
                                    FLEET_KINDS[device->kind], number + 1);
    size_t payload_size = fleet_device_read(device, time_ms, payload, sizeof payload);
    size_t length = 2 + topic_size + (qos > 0 ? 2 : 0) + payload_size;
    append(out, (uint8_t[]){(uint8_t)(0x30 | qos << 1)}, 1);
    if (length < 128)
        append(out, (uint8_t[]){(uint8_t)length}, 1);
    else
        append(out, (uint8_t[]){(uint8_t)(length | 128), (uint8_t)(length >> 7)}, 2);
    append(out, (uint8_t[]){0, (uint8_t)topic_size}, 2);
    append(out, topic, topic_size);
    if (qos > 0)
        append(out, (uint16_t[]){htons((uint16_t)(serial % UINT16_MAX + 1))}, 2);
    append(out, payload, payload_size);
}

static inline struct fleet_device *make_fleet(int64_t devices) {
    struct fleet_device *fleet = calloc((size_t)devices, sizeof *fleet);
    if (!fleet)
        errx(1, "out of memory");
    for (int64_t number = 0; number < devices; number++)
        fleet_device_init(&fleet[number], FLEET_MIXED, 1, number);
    return fleet;
}

/* Sends a packet, and waits for a reply of this size. */
static inline void converse(int fd, const uint8_t *packet, size_t size, size_t reply_size) {
    uint8_t reply[8];
    if (send(fd, packet, size, 0) != (ssize_t)size ||
        (reply_size > 0 && recv(fd, reply, reply_size, MSG_WAITALL) != (ssize_t)reply_size))
        err(1, "the broker does not answer");
}

static inline int connect_to(int64_t port) {
    static const uint8_t CONNECT[] = {0x10, 12, 0, 4, 'M', 'Q', 'T', 'T', 4, 2, 0xFF, 0xFF, 0, 0};
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        err(1, "connect");
    converse(fd, CONNECT, sizeof CONNECT, ACK_SIZE);
    return fd;
}

static inline void read_numbers(int count, char **arguments, int64_t *numbers, int wanted,
                                const char *usage) {
    for (int i = 0; i < wanted; i++)
        if (count != wanted + 1 || !parse_integer(arguments[i + 1], &numbers[i]) || numbers[i] < 0)
            errx(2, "usage: %s", usage);
}

static inline void wait_for_start(void) {
    if (puts("ready") == EOF || fflush(stdout) != 0 || getchar() == EOF)
        errx(1, "no signal to start");
}
