/* One MQTT publish as it arrived. It owns nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct message {
    int64_t arrival_ms;
    const char *topic;
    const char *client_id; /* "" when unknown */
    const char *username;  /* "" when unknown */
    const uint8_t *payload;
    size_t payload_size;
    size_t sent_size;  /* above payload_size when only the start of an oversized payload is kept */
    bool is_oversized; /* it is not to be decoded, though it may be kept whole for a replay */

    bool is_copy; /* it looks like an edge broker's copy of a retained message */
    /* It stands for the will of a client that had announced itself on this topic, and is empty. */
    bool is_disconnect;

    /* These are not journalled. */
    bool is_retained;
    bool is_duplicate;    /* for a subscriber: the broker says that it may have sent this before, */
    uint16_t packet_id;   /* under this id */
    int64_t clock_lag_ms; /* how far the broker's clock may have been behind at the arrival */
};
