/* One connection of a bridge to its broker, from the first packet to the last. */
#pragma once

#include "bridge/client.h"
#include "bridge/session.h"
#include "engine/engine.h"

/* What outlasts a connection. */
struct subscriber {
    struct broker_settings settings;
    const struct log *log;
    struct engine *engine;
    struct session session;
    json_t *topics; /* the given filters; NULL for those of the types */
    bool is_mqtt5;
    int64_t session_expiry_ms;
    int64_t report_interval_ms; /* 0 for no reports */
    int64_t broker_dropped;
};

enum connection_end {
    CONNECTION_STOPPED, /* by a signal */
    CONNECTION_FAILED,
    CONNECTION_WRONG_VERSION,
    CONNECTION_LOST,
};

enum connection_end connection_run(struct subscriber *subscriber, struct error *error);
