/* Births outside memory: in the state file, which a start without MongoDB relies on, and in
 * the collection `births`, for replaying rejects. schema/pages/FORMAT.md has their documents.
 *
 * The state file has an item for each sender, of BSON documents back to back: one without `born`,
 * and one for each of its births. There, a birth without `metrics` has those of the one before. */
#pragma once

#include "engine/config/state_file.h"
#include "engine/mongo/mongo.h"
#include "engine/mongo/quota.h"
#include "engine/sparkplug/births.h"
#include "schema/pages/collections.h"

/* Saves the senders that have changed, or else `all` in place of what is there. */
MUST_USE bool births_save(struct births *births, struct state_file *state, bool all,
                          struct error *error);

/* Those from the position `end` on are of another journal. It sets `is_one_item` for the births of
 * an earlier release, which must be saved anew. */
MUST_USE bool births_load(struct births *births, struct state_file *state, uint64_t end,
                          bool *is_one_item, struct error *error);

/* Stores some of those that MongoDB does not have yet. One thread may call it. */
MUST_USE bool births_store(struct births *births, struct quota *quota, struct mongo_link *link,
                           struct error *error);
/* For that call. */
struct quota births_quota(void);
MUST_USE bool births_fetch(struct births *births, struct mongo_link *link, struct error *error);
