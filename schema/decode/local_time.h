/* The offset from UTC of a device that stamps the present moment without a zone. It follows from
 * when its messages arrive. */
#pragma once

#include "base/buffer.h"
#include "base/int_map.h"
#include <stdbool.h>
#include <stdint.h>

/* What is known of one device's clock. All zeros is nothing. */
struct local_clock {
    bool is_known;
    int64_t offset_ms;
    int64_t last_local_ms;
    /* Since this arrival, its times have been about so far ahead of their arrivals. */
    int64_t steady_since_ms;
    int64_t lead_ms;
};

/* Takes a message's time into account, and returns the offset for it. */
int64_t local_clock_follow(struct local_clock *clock, int64_t local_ms, int64_t arrival_ms);

struct offset_finder {
    /* NULL where arrivals are not known. Such times are then UTC. */
    int64_t (*find)(void *context, const char *device, int64_t local_ms, int64_t arrival_ms);
    void *context;
};

/* One that judges each message by itself. */
extern const struct offset_finder OFFSETS_BY_MESSAGE;

/* The clocks of all devices in a log of messages. All zeros has none. */
struct local_clocks {
    struct int_map numbers; /* from 1, by the hash of the id */
    struct buffer list;
};

struct offset_finder local_clocks_finder(struct local_clocks *clocks);
void local_clocks_free(struct local_clocks *clocks);
