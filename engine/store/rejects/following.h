/* The stored rejects of a device follow what is done to its history. */
#pragma once

#include "engine/mongo/mongo.h"

/* Those that arrived with from <= time < to. */
MUST_USE bool rejects_delete(struct mongo_link *link, const char *device, int64_t from, int64_t to,
                             struct error *error);

MUST_USE bool rejects_count(struct mongo_link *link, const char *device, int64_t from, int64_t to,
                            int64_t *count, struct error *error);
MUST_USE bool rejects_move(struct mongo_link *link, const char *device, const char *new_device,
                           struct error *error);
