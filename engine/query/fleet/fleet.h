/* Answers a request about many devices. Every front comes through here. */
#pragma once

#include "engine/query/query.h"

/* With "combine", it gets one beginning with no device, and the buckets. Otherwise it gets each
 * device's or group's beginning, items and end. */
struct fleet_sink {
    struct answer_sink items;
    /* `value` is what the device was ranked by, or NULL. */
    bool (*end)(void *context, const struct answer *answer, const double *value);
};

/* The sources have no block. After a failure, what the sink got is void. */
MUST_USE bool fleet_run(const struct query_sources *sources, const struct request *request,
                        const struct fleet_sink *sink, struct answer *answer, struct error *error);
