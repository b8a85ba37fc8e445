/* A stored reject as people see it. */
#pragma once

#include <bson/bson.h>
#include <jansson.h>

/* A new reference. It has up to `payload_max` bytes, as `payload` if they are UTF-8 and otherwise
 * as `payload_hex`. */
json_t *reject_describe(const bson_t *reject, size_t payload_max);
