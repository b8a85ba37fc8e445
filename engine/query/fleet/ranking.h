/* Finds the devices of "top" or "bottom". */
#pragma once

#include "engine/query/fleet/device_iterator.h"

/* Fills the empty buffer with members, best first. Devices without a value are left out. */
MUST_USE bool ranking_find(struct device_iterator *iterator, const struct request *request,
                           struct buffer *best);
