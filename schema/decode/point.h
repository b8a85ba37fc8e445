/* Turns one reading, a tree of values, into a row: finds its time and position, then its fields. */
#pragma once

#include "schema/decode/fields.h"
#include "schema/decode/local_time.h"
#include "schema/types/types.h"

struct point_rules {
    const struct device_type *type;
    const struct prototype *prototype;
    int64_t arrival_ms;
    int64_t clock_lag_ms; /* see struct message */
    struct offset_finder offsets;
    const char *device;
};

/* Fills the empty `row` and `files` from a reading, and the array `absent` with the names of the
 * fields that it says have no value. False when the reading gives no point; that is
 * an error only if it added to `problems`. */
bool point_build(const struct point_rules *rules, struct reading *reading, bson_t *row,
                 struct buffer *files, bson_t *absent, bool *has_device_time,
                 struct problems *problems);

enum key_role { ROLE_FIELD, ROLE_TIME, ROLE_LATITUDE, ROLE_LONGITUDE, ROLE_COUNT };

/* What a top-level key may stand for. */
enum key_role point_key_role(const struct device_type *type, const char *key, size_t length);
bool point_believes_clock(const struct point_rules *rules, int64_t ms);
