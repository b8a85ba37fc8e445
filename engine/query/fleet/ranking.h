/* Finds the devices of "top" or "bottom". */
#pragma once

#include "engine/query/fleet/device_iterator.h"

/* Fills the empty buffer with members, best first. Devices without a value are left out. */
MUST_USE bool ranking_find(struct device_iterator *iterator, const struct request *request,
                           struct buffer *best);

/* The request for the one number that a device or group is ranked by. Free its `fields`, which are
 * NULL when out of memory. */
struct request ranking_request(const struct request *request);

/* False if the bucket has no such number. */
bool ranking_value(const struct request *request, const struct bucket *bucket, double *value);
