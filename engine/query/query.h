/* A request in, a reply out, both JSON. MQTT and the command line share this. */
#pragma once

#include "engine/query/request.h"
#include "engine/query/view.h"

/* Both replace `reply`, and are false only when even an error cannot be written.
 * `cause` says why a reply is partial, if MongoDB gave a reason. */
MUST_USE bool query_answer(const struct query_sources *sources, const char *device,
                           const char *text, size_t size, struct buffer *reply,
                           struct error *cause);

/* The reply `busy`, to a request that is not looked at further than its id. */
MUST_USE bool query_refuse(const char *text, size_t size, struct buffer *reply);
