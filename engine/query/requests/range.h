/* What is left to answer of a request. A cursor is this, as text. */
#pragma once

#include "base/macros.h"
#include "schema/time/period.h"
#include "schema/values/geo.h"
#include "schema/values/limits.h"

#include <stdint.h>

enum request_kind {
    BY_POSITION,   /* `low` to `high` count back from the newest point */
    BY_SEQ,        /* from seq `high` down to `low` */
    BY_SEQ_RISING, /* from seq `low` up to `high` */
    BY_TIME,       /* low <= time < high */
    BY_BUCKET,
    BY_TRIP, /* in these two, a `low_seq` above 0 says that those before `low` have been given */
    BY_VISIT,
    BY_LATEST,
    BY_FILE, /* `high` bytes from `low` on */
};

struct range {
    enum request_kind kind;
    int64_t low;
    int64_t high;
    int64_t page;    /* only this pn, or -1 */
    int64_t index;   /* only this index in it, or -1 */
    int64_t every;   /* a period */
    int64_t version; /* of the ring that a cursor came from, or -1 */
    /* At time `low`, the points before this seq are done. With the newest first and above 0: at the
     * last time before `high`, those from it on. */
    int64_t low_seq;
    int64_t last_seq; /* of the last position reported, or -1 */
    struct place last_place;
    int64_t last_time; /* of that position */
    int64_t first_low; /* the "from" of the first reply */
};

enum { RANGE_TEXT_SIZE = 300, CURSOR_SIZE = RANGE_TEXT_SIZE + 32 + DEVICE_ID_MAX };

/* `version` is that of the ring. */
void cursor_format(const struct range *range, int64_t version, char text[CURSOR_SIZE]);
MUST_USE bool cursor_parse(const char *text, struct range *range);

/* Where an answer for many devices goes on. */
struct fleet_cursor {
    int64_t now_ms;              /* of its first reply */
    char range[RANGE_TEXT_SIZE]; /* a cursor within the device, or "" */
    const char *device;          /* borrowed from the text; NULL for no cursor */
};

void fleet_cursor_format(int64_t now_ms, const char *range, const char *device,
                         char text[CURSOR_SIZE]);
MUST_USE bool fleet_cursor_parse(const char *text, struct fleet_cursor *cursor);
