/* Where the history commands get their answers: a broker, or the database alone. */
#pragma once

#include "base/buffer.h"
#include "cli/common/broker.h"
#include "cli/common/database.h"
#include "cli/history/remote.h"

#include <jansson.h>

/* A broker that has just caught up needs a moment to say so. */
enum { LOG_PATIENCE_MS = 1000 };

/* Set `link` to read the database; otherwise the broker is asked. */
struct history {
    struct remote remote; /* first, as it is the context of the broker's callbacks */
    struct mongo_link *link;
    bool is_for_file; /* see struct query_sources */
    bool partial;     /* some answer was */
    bool has_asked;
};

/* Runs the task on the database if the flags name one, and otherwise without a link. */
enum exit_code with_database_or_broker(const struct invocation *invocation, database_task *task,
                                       struct error *error);

/* Connects to the broker, unless `link` is set. Call broker_close in any case. */
MUST_USE enum exit_code history_open(struct history *history, const struct invocation *invocation,
                                     struct error *error);

/* As collect_answer. A busy broker is asked again. */
MUST_USE bool history_ask(struct history *history, const char *device, json_t *request,
                          struct collected *page, struct error *error);
/* As media_fetch, but of the facts it gives only the size and the hash. */
MUST_USE bool history_fetch(struct history *history, struct file_piece *piece, struct error *error);
/* Keeps the connection alive meanwhile. */
MUST_USE bool history_pause(struct history *history, int64_t ms, struct error *error);
