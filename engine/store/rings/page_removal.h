/* How pages go other than by being overwritten: they expire, or are deleted. */
#pragma once

#include "engine/store/rings/page_reader.h"

/* Gives all of a device's pages the date that follows from this retention; 0 keeps them. */
MUST_USE bool pages_set_expiry(struct mongo_link *link, const char *device,
                               const struct ring_location *location, int64_t retention_ms,
                               struct error *error);

/* Fills the array `ids` with the _id of up to `most` of the device's pages. */
MUST_USE bool pages_find_ids(struct mongo_link *link, const char *collection, const char *device,
                             int64_t most, bson_t *ids, struct error *error);
MUST_USE bool pages_delete_ids(struct mongo_link *link, const char *collection, const char *device,
                               const bson_t *ids, struct error *error);

/* A page is aged if it has no point from this time on. One with a clock that was not set is not. */
MUST_USE bool pages_any_aged(const struct page_reader *reader, int64_t time, bool *found,
                             struct error *error);
/* Only those that have no point from `seq` on. */
MUST_USE bool pages_delete_aged(const struct page_reader *reader, int64_t time, int64_t seq,
                                struct error *error);
