/* How pages go other than by being overwritten: they expire, or are deleted. */
#pragma once

#include "engine/store/registry/devices.h"

/* Gives all of a device's pages the date that follows from this retention; 0 keeps them. */
MUST_USE bool pages_set_expiry(struct mongo_link *link, const char *device,
                               const struct placement *placement, int64_t retention_ms,
                               struct error *error);

/* The lowest page number that the device has in this collection, or INT64_MAX. */
MUST_USE bool pages_find_lowest(struct mongo_link *link, const char *collection, const char *device,
                                int64_t *pn, struct error *error);
MUST_USE bool pages_delete_below(struct mongo_link *link, const char *collection,
                                 const char *device, int64_t pn, struct error *error);
