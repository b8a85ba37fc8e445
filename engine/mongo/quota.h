/* Keeps a collection near a size, at the cost of whoever has put most into it.
 *
 * Threads: safe from any. Several brokers may trim one collection at once. */
#pragma once

#include "engine/mongo/mongo.h"

#include <stdatomic.h>

struct quota {
    const char *collection;
    int64_t size_max;
    const char *time_key;
    const char *const *sender_keys; /* the narrowest first, ending with NULL */
    _Atomic int64_t allowance;      /* bytes that may be added before the next check; 0 at first */
};

/* Call it after inserting the statements' documents. It adds those that it deletes to `evicted`. */
MUST_USE bool quota_enforce(struct quota *quota, struct mongo_link *link,
                            const struct mongo_statement *inserted, size_t count, int64_t *evicted,
                            struct error *error);
