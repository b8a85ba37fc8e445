/* The migrations that move or change stored documents. Each may run again after an interruption,
 * and in several processes at once. */
#pragma once

#include "engine/mongo/mongo.h"

/* Renames the collection if it is capped, so that a plain one can be created in its place. */
MUST_USE bool migration_set_capped_aside(struct mongo_link *link, const char *name,
                                         struct error *error);
/* Moves the documents of what was set aside into the plain collection. */
MUST_USE bool migration_take_in_capped(struct mongo_link *link, const char *name,
                                       struct error *error);

/* Schema 1 had a retention only in its pages' `expires`. This notes it in the devices' records. */
MUST_USE bool migration_record_retentions(struct mongo_link *link, struct error *error);

/* For rollups that were folded by the rules of an earlier release. */
MUST_USE bool migration_ask_for_refolds(struct mongo_link *link, struct error *error);
