/* What a bridge knows of its session on the broker, kept as JSON in the state file:
 *
 *   {"format": 1, "client_id": text, "filters": {filter: whether the session has it}, "dropped": n}
 *
 * `filters` has all that it ever asked for, with null for those never granted, and `dropped` the
 * broker's count as last seen. "sys": "avoid" is added once the broker has closed a connection over
 * $SYS, and "merging": "avoid" once filters that overlap must be kept as they are. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "engine/config/state_file.h"

#include <jansson.h>
#include <limits.h>
#include <stdint.h>

enum { CLIENT_ID_MAX = 128 };

struct session {
    const struct log *log;
    struct state_file *state;
    char client_id[CLIENT_ID_MAX + 1];
    json_t *filters;
    int64_t dropped; /* -1 until seen */
    bool avoids_sys;
    bool avoids_merging;
};

/* Without a `client_id` it keeps the one that it has, or draws one. Call session_free in any case.
 */
MUST_USE bool session_load(struct session *session, struct state_file *state, const char *client_id,
                           const struct log *log, struct error *error);

/* A failure is logged. It can only cost a repeated subscription or warning. */
void session_save(const struct session *session);
void session_free(struct session *session);
