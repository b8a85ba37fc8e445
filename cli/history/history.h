/* Where the history commands get their answers: a broker, or the database alone. */
#pragma once

#include "base/buffer.h"
#include "cli/common/broker.h"
#include "cli/common/database.h"

#include <jansson.h>

/* Set `link` to read the database; otherwise the broker is asked. */
struct history {
    struct mongo_link *link;
    struct broker broker;
    bool partial;         /* some answer was */
    struct error warning; /* the last that an answer had, or empty */
    bool subscribed;
    json_t *awaited_id;
    json_t *reply;
};

/* Runs the task on the database if the flags name one, and otherwise without a link. */
enum exit_code with_database_or_broker(const struct invocation *invocation, database_task *task,
                                       struct error *error);

/* Connects to the broker, unless `link` is set. Call broker_close in any case. */
MUST_USE enum exit_code history_open(struct history *history, const struct invocation *invocation,
                                     struct error *error);

/* `reply` gets a new reference to an answer that is not an error. A busy broker is asked again. */
MUST_USE enum exit_code history_ask(struct history *history, const char *device, json_t *request,
                                    json_t **reply, struct error *error);

/* Keeps the connection alive meanwhile. */
MUST_USE bool history_pause(struct history *history, int64_t ms, struct error *error);
