/* A connection to an MQTT broker, from the flags that all such commands share. */
#pragma once

#include "cli/common/command.h"

#include <mosquitto.h>

extern const struct flag BROKER_FLAGS[];

/* Start from all zeros. The client's user data is this struct, and its callbacks find `context`. */
struct broker {
    struct mosquitto *client;
    void *context;
    int in_flight_max; /* unacknowledged publishes; 0 for the library's 20 */
    char host[256];
    int port;
    char address[300]; /* for messages; holds no password */
    int connack;       /* negative until the broker has answered */
};

/* Makes the client without connecting it. With a `session_id` the session is persistent. */
MUST_USE enum exit_code broker_prepare(struct broker *broker, const struct invocation *invocation,
                                       const char *session_id, struct error *error);

/* Returns once the broker has accepted the connection. Call broker_close in any case. */
MUST_USE enum exit_code broker_connect(struct broker *broker, const struct invocation *invocation,
                                       struct error *error);

/* Handles traffic for up to `timeout_ms`. */
MUST_USE bool broker_poll(struct broker *broker, int timeout_ms, struct error *error);

/* Turns a result of libmosquitto into an error that names the broker. */
MUST_USE bool broker_check(const struct broker *broker, int result, struct error *error);
void broker_close(struct broker *broker);
