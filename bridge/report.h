/* A bridge's counters as one JSON object, because a client cannot publish under $SYS. */
#pragma once

#include "base/counters.h"
#include "bridge/session.h"

#define TOPIC_BROKER_DROPPED "$SYS/broker/publish/messages/dropped"
#define REPORT_BROKER_DROPPED "broker_dropped"

/* Takes the broker's count of dropped messages, and returns by how much it has risen. */
int64_t report_note_drops(struct session *session, const char *count);

/* The caller frees the text. NULL when out of memory. */
char *report_format(const struct counters *counters, int64_t broker_dropped);
