/* The marks of removed devices. A journal may be read again from before points that were stored,
 * and without its ring's marks a removed device would come back with them. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/pages/marks.h"

MUST_USE bool tombstones_add(struct mongo_link *link, const char *device, const struct marks *marks,
                             struct error *error);

typedef void tombstone_visitor(void *context, const char *device, const struct marks *marks);

/* `devices` is an array of ids. */
MUST_USE bool tombstones_find(struct mongo_link *link, const bson_t *devices,
                              tombstone_visitor *visit, void *context, struct error *error);

/* Deletes those whose journals will never be read from before their marks. */
MUST_USE bool tombstones_sweep(struct mongo_link *link, struct error *error);
