/* One connection of a bridge to its broker, from the first packet to the last. */
#pragma once

#include "bridge/client.h"
#include "bridge/copies.h"
#include "bridge/drops.h"
#include "engine/engine.h"

/* What outlasts a connection. */
struct subscriber {
    struct broker_settings settings;
    const struct log *log;
    struct engine *engine;
    struct session session;
    json_t *topics; /* the given filters; NULL for those of the types */
    int64_t session_expiry_ms;
    int64_t report_interval_ms; /* 0 for no reports */
    size_t packet_max;          /* as the admin gives it, or 0 */
    size_t incoming_max;        /* the largest packet that we take */
    int shortages;              /* of memory at a message, each of which halves that for a while */
    bool was_refused;           /* the last connection ended at a message that did not fit */
    struct drops drops;
    struct copies copies;
};

/* What a connection asks of the broker. */
struct terms {
    bool is_mqtt5;
    bool retains; /* the will, and whatever else would be retained */
};

enum connection_end {
    CONNECTION_STOPPED, /* by a signal */
    CONNECTION_FAILED,
    CONNECTION_WRONG_VERSION,
    CONNECTION_NO_RETAINING,
    CONNECTION_UNANSWERED, /* the broker took the socket, and sent no CONNACK */
    CONNECTION_LOST,
};

enum connection_end connection_run(struct subscriber *subscriber, struct terms terms,
                                   struct error *error);
