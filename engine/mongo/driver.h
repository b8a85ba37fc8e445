/* What the files of this folder share. */
#pragma once

#include "base/error.h"

#include <mongoc/mongoc.h>

struct mongo_link;

enum { MAJORITY_TIMEOUT_MS = 8000 };

/* Afterwards link->client is a mongoc_client_t. */
MUST_USE bool mongo_connect(struct mongo_link *link, struct error *error);

/* Words the driver's error for a person, and returns false. */
bool mongo_fail(struct mongo_link *link, const bson_error_t *problem, struct error *error);

/* Sets link->may_retry from a failure's reply, which may be NULL. */
void mongo_note_labels(struct mongo_link *link, const bson_t *reply);

void mongo_join_transaction(struct mongo_link *link, bson_t *options);
