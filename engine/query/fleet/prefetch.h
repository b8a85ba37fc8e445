/* Reads what a request needs of the next devices, with one command for each kind of thing.
 *
 * It does not guess. It runs the request on each device against the cache alone, fetches all that
 * those runs have missed, and repeats that until they miss nothing. */
#pragma once

#include "engine/query/query.h"

/* Runs whatever is to be read ahead. The sources note its misses. */
typedef void prefetch_probe(const void *context, const struct query_sources *sources,
                            const char *device);

/* For a struct request. */
prefetch_probe prefetch_probe_request;

enum { PREFETCH_DEVICES_MAX = 512 };
enum prefetch_outcome { PREFETCH_DONE, PREFETCH_TOO_LARGE, PREFETCH_FAILED };

/* The bytes that would not crowd the cache, for a question that has used `read_size` of it. */
size_t prefetch_room(struct cache *cache, size_t read_size);

/* Up to PREFETCH_DEVICES_MAX devices. It leaves out what is beyond that room. */
MUST_USE enum prefetch_outcome prefetch_run(const struct query_sources *sources, size_t read_size,
                                            const struct device_record *records, size_t count,
                                            prefetch_probe *probe, const void *context,
                                            struct error *error);
