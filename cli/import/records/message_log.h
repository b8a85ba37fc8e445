/* Logs of what devices have sent: line protocol, NMEA sentences, or what mosquitto_sub prints. */
#pragma once

#include "base/warnings.h"
#include "cli/import/records/record.h"
#include "schema/types/types.h"

#include <stdio.h>

enum log_kind { LOG_OF_NOTHING, LOG_OF_INFLUX, LOG_OF_NMEA, LOG_OF_MQTT };

struct message_log {
    enum log_kind kind;
    FILE *file;
    const struct types *types;
    const struct zone *zone; /* of the times of arrival */
};

/* Sets `kind` by the first lines. */
void message_log_recognise(struct message_log *log);

/* Not for line protocol, which has readers of its own. */
MUST_USE bool message_log_read(const struct message_log *log, struct record_sink sink,
                               struct error *error);
