/* A short cut for the commonest payload: a flat JSON object of numbers, booleans and plain ASCII
 * text, with nothing wrong in it. It goes straight to a row, several times faster than through a
 * tree. Whatever it is not sure of, it leaves to the general path, and a test holds the two equal.
 */
#pragma once

#include "schema/decode/point.h"

/* True if it has filled the empty `row` exactly as point_build would, with no problems.
 * Otherwise the row holds rubbish. */
bool plain_json_build(const struct point_rules *rules, const char *text, size_t size, bson_t *row,
                      bool *has_device_time);
