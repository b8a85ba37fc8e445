/* Births outside memory: in the journal's folder, which a start without MongoDB relies on, and in
 * the collection `births`, for replaying rejects. docs/storage.md has their documents.
 *
 * The file is BSON documents back to back: {format}, and then for each sender one without `born`
 * and one for each of its births. There, a birth without `metrics` has those of the one before. */
#pragma once

#include "engine/mongo/mongo.h"
#include "engine/mongo/quota.h"
#include "engine/sparkplug/births.h"
#include "schema/pages/collections.h"

MUST_USE bool births_save(struct births *births, const char *path, struct error *error);
/* A file that is not there has none. Those from the position `end` on are of another journal. */
MUST_USE bool births_load(struct births *births, const char *path, uint64_t end,
                          struct error *error);

/* Stores some of those that MongoDB does not have yet. One thread may call it. */
MUST_USE bool births_store(struct births *births, struct quota *quota, struct mongo_link *link,
                           struct error *error);
/* For that call. */
struct quota births_quota(void);
MUST_USE bool births_fetch(struct births *births, struct mongo_link *link, struct error *error);
