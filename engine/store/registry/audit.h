/* The collection `audit`: who changed or deleted what, when, and how much. */
#pragma once

#include "engine/mongo/mongo.h"

#include <jansson.h>

/* What a change takes away. */
struct loss {
    int64_t points;  /* that go from a ring, or lose fields */
    int64_t buckets; /* of rollups, that the ring could not give again */
    int64_t files;
    int64_t rejects;
    int64_t rules;
};

enum { LOSS_TEXT_SIZE = 160 };

bool loss_is_empty(struct loss loss);
void loss_add(struct loss *sum, struct loss more);
/* As in "40 points, 2 rollup buckets and 1 reject", or "nothing". */
void loss_format(struct loss loss, char text[LOSS_TEXT_SIZE]);
/* A new object with the five counts. */
json_t *loss_describe(struct loss loss);

struct actor {
    const char *name; /* a user of the API, or user@host for a command */
    const char *via;  /* "command", "login" or "token" */
};

struct audit_entry {
    struct actor actor;
    const char *action;
    const char *kind; /* of the record */
    const char *id;
    const char *detail; /* never a setting's value, which may be a secret */
    struct loss loss;
};

/* A new document, dated now and with an _id of its own. */
bson_t *audit_document(const struct audit_entry *entry);
/* Takes the document over. Storing it again does nothing. */
MUST_USE bool audit_store(struct mongo_link *link, bson_t *document, struct error *error);

enum { AUDIT_LISTED_MAX = 10000 };

/* Appends the newest entries to `list`, newest first. `id` may be NULL for those of all records. */
MUST_USE bool audit_find(struct mongo_link *link, const char *id, int64_t limit, json_t *list,
                         struct error *error);
