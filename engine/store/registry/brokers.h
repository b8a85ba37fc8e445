/* The brokers of a database, as admins see them: each by its latest run. */
#pragma once

#include "engine/store/registry/runs.h"

#include <jansson.h>

/* Appends {id, name, state, seen, backlog_bytes, log_bytes, late} for each to the list. An idle
 * broker writes nothing, so this may ask those to show life, and wait a second for that. It takes
 * the run `own` to be running; that is 0 outside a broker. */
MUST_USE bool brokers_describe(struct mongo_link *link, uint64_t own, json_t *list,
                               struct error *error);

/* Takes a broker that is not running off that list, by its id or name. Its log is still stored. */
MUST_USE bool broker_forget(struct mongo_link *link, const char *id, struct error *error);
