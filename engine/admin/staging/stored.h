/* What a device's ring holds already, for comparing new points with it. */
#pragma once

#include "engine/admin/staging/staging.h"

/* Sets the device's `capacity`, `held` and `has_rollups`; and `latest_stored_ms` if asked to. */
MUST_USE bool stored_measure(struct mongo_link *link, struct staged_device *device,
                             const struct staging *staging, struct error *error);

/* Returns false when out of memory. */
typedef bool stored_visitor(void *context, int64_t seq, const uint8_t *row);
MUST_USE bool stored_scan(struct mongo_link *link, const char *device, struct time_bounds range,
                          stored_visitor *visit, void *context, struct error *error);

/* Equal for the same flat name and value, whichever way the number is stored. */
uint64_t field_fingerprint(const char *name, size_t length, const bson_iter_t *value);

/* The sum of its fields' fingerprints, so their order does not matter. */
uint64_t fields_fingerprint(const uint8_t *row);
