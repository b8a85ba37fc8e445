/* What rows say about the values before them. A marker is a row that is no reading:
 *
 *   {time, _ended: null}                      no field has a value any longer
 *   {time, _ended: null, fields: [name, ...]} these fields, and all inside them, have none
 *
 * A reading whose last key is `_merged: null` is from another device than the one before it.
 * No field is ever stored as null, so none can be taken for these. */
#pragma once

#include "base/hash.h"
#include "schema/values/row.h"

/* Each is the type, the key and its NUL. */
#define ENDED_ELEMENT "\x0A_ended"
#define MERGED_ELEMENT "\x0A_merged"

enum { MARKER_SIZE = ROW_FIRST_FIELD_OFFSET + sizeof ENDED_ELEMENT + 1 };

static inline bool row_is_marker(const uint8_t *row) {
    return row[ROW_FIRST_FIELD_OFFSET] == BSON_TYPE_NULL && row_size(row) >= MARKER_SIZE &&
           memcmp(row + ROW_FIRST_FIELD_OFFSET, ENDED_ELEMENT, sizeof ENDED_ELEMENT) == 0;
}

static inline bool row_ends_all(const uint8_t *row) {
    return row_size(row) == MARKER_SIZE && row_is_marker(row);
}

/* Of what it ends, whatever its time. */
static inline uint64_t marker_hash(const uint8_t *row) {
    return XXH3_64bits(row + ROW_FIRST_FIELD_OFFSET, row_size(row) - ROW_FIRST_FIELD_OFFSET);
}

bool row_is_merged(const uint8_t *row);

/* Such a row must be read, so its page has no summary. */
static inline bool row_has_mark(const uint8_t *row) {
    return row_is_marker(row) || row_is_merged(row);
}

/* Whether the row is a marker that ends this field's value. */
bool marker_ends(const uint8_t *row, const char *field);

/* Starts on the names of a marker that has some. */
MUST_USE bool marker_open_names(const uint8_t *marker, bson_iter_t *name);

struct marker {
    uint8_t row[MARKER_SIZE];
};

struct marker marker_for_all(int64_t time);

/* These fill an empty row. `names` is an array. */
MUST_USE bool marker_write_names(bson_t *row, int64_t time, const bson_t *names);
MUST_USE bool row_copy_as_merged(bson_t *copy, const uint8_t *row);

/* A device that misses so many of its intervals is off, and its values end. */
enum { MISSED_INTERVALS = 3 };
