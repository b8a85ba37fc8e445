/* The devices that have a `datatype` of their own in the registry. A copy is kept in the state
 * file, so that they decode the same when the broker starts without MongoDB.
 *
 * Threads: one thread refreshes; any may read between hold and release. */
#pragma once

#include "base/log.h"
#include "engine/config/state_file.h"
#include "engine/mongo/mongo.h"
#include "schema/decode/decode.h"

struct prototypes;

MUST_USE struct prototypes *prototypes_open(struct state_file *state, const struct log *log,
                                            struct error *error);
MUST_USE bool prototypes_refresh(struct prototypes *prototypes, struct mongo_link *link,
                                 struct error *error);
void prototypes_close(struct prototypes *prototypes);

/* It rises with each change. */
uint64_t prototypes_version(const struct prototypes *prototypes);

void prototypes_hold(struct prototypes *prototypes);
void prototypes_release(struct prototypes *prototypes);

struct own_prototypes prototypes_for_sink(const struct prototypes *prototypes);
