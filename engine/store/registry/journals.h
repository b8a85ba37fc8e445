/* The `journals` collection: how far each journal will never be read again. A mark at or below
 * that position protects nothing, so writers drop it, and marks do not pile up in pages. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/pages/marks.h"

/* `checkpoint` must be on the journal's disk already. */
MUST_USE bool journals_announce(struct mongo_link *link, uint64_t journal, uint64_t checkpoint,
                                struct error *error);

/* Sets each of `journals` to its announced position, or to 0. */
MUST_USE bool journals_look_up(struct mongo_link *link, struct marks *journals,
                               struct error *error);
