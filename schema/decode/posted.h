/* What is written over HTTP, as messages. So it takes the same way as a publish, through the
 * journal and `rejects`. Their topics lie where no client can publish:
 *
 *   ringstore/v1/write/<precision>         line protocol
 *   ringstore/v1/points/<device>#<type>    a payload of that type
 *
 * The client id is the gateway, or empty. */
#pragma once

#include "schema/values/limits.h"
#include "schema/values/message.h"

#define POSTED_LINES "ringstore/v1/write/"
#define POSTED_PAYLOAD "ringstore/v1/points/"

enum { POSTED_TOPIC_SIZE = sizeof POSTED_PAYLOAD + DEVICE_ID_MAX + TYPE_NAME_MAX + 1 };

void posted_topic_for_lines(const char *precision, char topic[POSTED_TOPIC_SIZE]);
void posted_topic_for_payload(const char *device, const char *type, char topic[POSTED_TOPIC_SIZE]);

/* False for any other message. `*type` is borrowed from it. */
bool posted_payload_names(const struct message *message, char device[DEVICE_ID_MAX + 1],
                          const char **type);
