/* Creates the collections, validators and indexes, shards the pages behind mongos, and migrates a
 * database of an earlier release. Every step can be repeated, also by several brokers at once.
 *
 * Errors: on a database of a later release, the calls that would change it fail instead. */
#pragma once

#include "engine/mongo/mongo.h"

/* A database without a version has schema 1. */
enum { SCHEMA_VERSION = 5 };

/* It fails for a later one, but sets `version` all the same. */
MUST_USE bool setup_read_version(struct mongo_link *link, int64_t *version, struct error *error);

/* Needs no more than the right to read. A database that only needs migrating is complete. */
MUST_USE bool setup_is_complete(struct mongo_link *link, size_t page_collections, bool *complete,
                                struct error *error);

MUST_USE bool setup_database(struct mongo_link *link, size_t page_collections, bool *sharded,
                             struct error *error);

/* Brings a complete database up to SCHEMA_VERSION. */
MUST_USE bool setup_migrate(struct mongo_link *link, struct error *error);

/* For a command that writes: a first write would create a collection without its sharding. */
MUST_USE bool setup_ensure(struct mongo_link *link, struct error *error);

struct server_facts {
    bool is_mongos;
    int64_t time_ms;
};

MUST_USE bool setup_ask_server(struct mongo_link *link, struct server_facts *facts,
                               struct error *error);
MUST_USE bool setup_has_index(struct mongo_link *link, const char *collection, const char *index,
                              bool *found, struct error *error);
