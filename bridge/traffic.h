/* Moves an MQTT client's packets, so that nothing is acknowledged before it is on disk. It reads a
 * burst of messages, syncs the journal once, and then sends their acknowledgements.
 *
 * libmosquitto queues the acknowledgement before it hands a message over. In threaded mode it
 * writes only when asked, and nothing here asks once `refused` is set. The calls give its results.
 */
#pragma once

#include <mosquitto.h>
#include <stdbool.h>
#include <stdint.h>

struct traffic {
    struct mosquitto *client;
    bool (*may_read)(void *context);
    bool (*sync)(void *context);
    void *context;
    uint64_t careful_until; /* the messages before this count are acknowledged one by one */
    uint64_t messages;      /* the message callback counts them, */
    bool needs_sync;        /* sets this for one that will be acknowledged, */
    bool refused;           /* and this when it could not journal one */
};

enum { BURST_MAX = 2000 };

/* For the end of the message callback. */
void traffic_note_taken(struct traffic *traffic);

/* Waits up to `timeout_ms` for something to do, and does it. */
int traffic_exchange(struct traffic *traffic, int timeout_ms);

/* Ends the connection without losing what was written. True if the broker has read everything. */
bool traffic_hang_up(struct traffic *traffic);
