/* The only door to MongoDB. Every read is of majority-committed data on the primary, and every
 * write waits for a majority.
 *
 * Threads: `struct mongo` is shared; a `struct mongo_link` belongs to one thread. */
#pragma once

#include "base/error.h"

#include <bson/bson.h>

struct mongo;

/* Checks the URI and touches no network. The error never holds the password. */
MUST_USE struct mongo *mongo_open(const char *uri, const char *database, struct error *error);

/* Close every link first. This may wait for the network. */
void mongo_close(struct mongo *mongo);
/* For a process that is about to end, and will use _exit. The driver takes half a second to stop
 * its threads, so from now on mongo_close leaves them running. */
void mongo_skip_closing(void);
/* The driver keeps its counters in a file in /dev/shm, named for the process id, which a kill would
 * leave behind. Version 1 makes it as it is loaded, too early for us to turn it off. */
void mongo_unlink_counters(void);

/* Start with only `mongo` set: a link connects on first use. */
struct mongo_link {
    struct mongo *mongo;
    void *client;
    int code;            /* the server's code for the last failed call, or 0 */
    int32_t patience_ms; /* after which the server gives a read or write up; 0 for never */
    void *session;       /* during a transaction */
    bool may_retry;      /* the transaction has failed, but could succeed if begun again */
};

void mongo_link_close(struct mongo_link *link);

/* A little less than the driver waits, so that a write that is tried again does not run twice. */
int32_t mongo_patience_ms(const struct mongo *mongo);
/* Adds the link's patience to a command, or to the options of a find, unless it has its own. */
void mongo_limit_time(const struct mongo_link *link, bson_t *command);
const char *mongo_database_name(const struct mongo *mongo);

enum {
    MONGO_UNAUTHORIZED = 13,
    MONGO_NAMESPACE_NOT_FOUND = 26,
    MONGO_NAMESPACE_EXISTS = 48,
    MONGO_OUT_OF_TIME = 50,
    MONGO_WRITE_CONFLICT = 112,
    MONGO_ATLAS_ERROR = 8000
};

/* Runs a command in `database`, or in ours if that is NULL. `reply` may be NULL; otherwise it is
 * always initialised, and the caller destroys it. */
MUST_USE bool mongo_command(struct mongo_link *link, const char *database, const bson_t *command,
                            bson_t *reply, struct error *error);

/* Returns false, with `error` set, to end the search. */
typedef bool mongo_visitor(void *context, const bson_t *document, struct error *error);

/* `options` are those of a find: sort, limit, projection. Takes ownership of it and `filter`. */
MUST_USE bool mongo_find(struct mongo_link *link, const char *collection, bson_t *filter,
                         bson_t *options, mongo_visitor *visit, void *context, struct error *error);

/* The first document that matches, or NULL; the caller destroys it. `options` may be NULL. */
MUST_USE bool mongo_find_one(struct mongo_link *link, const char *collection, bson_t *filter,
                             bson_t *options, bson_t **found, struct error *error);
MUST_USE bool mongo_exists(struct mongo_link *link, const char *collection, bson_t *filter,
                           bool *exists, struct error *error);

/* Of an aggregation expression, over the documents that match. Takes ownership of both. */
MUST_USE bool mongo_sum(struct mongo_link *link, const char *collection, bson_t *filter,
                        bson_t *expression, int64_t *sum, struct error *error);

MUST_USE bool mongo_count(struct mongo_link *link, const char *collection, bson_t *filter,
                          int64_t *count, struct error *error);

/* Writes in order end at the first that fails; only if all are applied do the outcomes count. */
enum mongo_verb {
    MONGO_INSERT,
    MONGO_INSERT_IN_ORDER,
    MONGO_UPDATE,
    MONGO_UPDATE_IN_ORDER,
    MONGO_DELETE
};

enum mongo_outcome {
    MONGO_APPLIED,
    MONGO_DUPLICATE,
    MONGO_MAYBE_MATCHED, /* some update of its batch matched nothing; the reply does not say which
                          */
    MONGO_REFUSED,       /* for good: the document itself is at fault */
    MONGO_UNKNOWN,       /* it may or may not have been applied */
};

struct mongo_statement {
    bson_t *document; /* to insert, or {q, u} */
    void *owner;      /* the caller's */
    enum mongo_outcome outcome;
    char cause[200]; /* when refused */
};

/* Sends the statements, and sets each outcome. False if any is unknown. */
MUST_USE bool mongo_write(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                          struct mongo_statement *statements, size_t count, struct error *error);

/* One statement, whose document it takes over. It may match nothing, but must not fail. */
MUST_USE bool mongo_write_one(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                              bson_t *document, struct error *error);

/* For all documents that match. They take their arguments over. */
MUST_USE bool mongo_delete_all(struct mongo_link *link, const char *collection, bson_t *filter,
                               struct error *error);
MUST_USE bool mongo_update_all(struct mongo_link *link, const char *collection, bson_t *filter,
                               bson_t *update, struct error *error);
/* Like mongo_write_one, but leaves it to the caller to judge the statement's outcome. */
MUST_USE bool mongo_try_one(struct mongo_link *link, enum mongo_verb verb, const char *collection,
                            struct mongo_statement *statement, struct error *error);

/* False for a standalone server. */
MUST_USE bool mongo_has_transactions(struct mongo_link *link, bool *has, struct error *error);

/* All calls on the link are then part of the transaction, until a commit or an abort. */
MUST_USE bool mongo_begin(struct mongo_link *link, struct error *error);
MUST_USE bool mongo_commit(struct mongo_link *link, struct error *error);
/* Does nothing without a transaction. */
void mongo_abort(struct mongo_link *link);
