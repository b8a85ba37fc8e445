/* Creates the collections, validators and indexes, and shards the pages behind mongos.
 * Every step can be repeated, also by several brokers at once. */
#pragma once

#include "bridge/mongo/mongo.h"

/* Needs no more than the right to read. */
MUST_USE bool setup_is_complete(struct mongo_link *link, size_t page_collections, bool *complete,
                                struct error *error);

MUST_USE bool setup_database(struct mongo_link *link, size_t page_collections, bool *sharded,
                             struct error *error);

/* For a command that writes: a first write would create a collection without its sharding. */
MUST_USE bool setup_ensure(struct mongo_link *link, struct error *error);

MUST_USE bool setup_is_mongos(struct mongo_link *link, bool *mongos, struct error *error);
MUST_USE bool setup_has_index(struct mongo_link *link, const char *collection, const char *index,
                              bool *found, struct error *error);
