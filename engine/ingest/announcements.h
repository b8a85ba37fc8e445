/* The topics on which each connected client has said that a device is online. Mosquitto shows a
 * plugin no wills, so the client's disconnect stands for them.
 *
 * Threads: the host's alone. */
#pragma once

#include "schema/types/types.h"
#include "schema/values/message.h"

/* Set the first, and zero the rest. */
struct announcements {
    size_t memory_limit; /* past it, further ones are not noted */

    size_t memory;
    struct announcement *by_topic;
    struct announcer *by_client;
};

/* For each message. `route` is the first that takes it. */
void announcements_follow(struct announcements *announcements, const struct route *route,
                          const struct message *message);

/* Gives each of the client's topics, and forgets them. */
void announcements_end(struct announcements *announcements, const char *client_id,
                       void (*visit)(void *context, const char *topic), void *context);

void announcements_free(struct announcements *announcements);
