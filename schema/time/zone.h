/* A time zone, as a table of its changes of offset from 1900 to 2100, taken from the system's
 * tzdata. The process's own zone is never read or changed.
 *
 * Threads: read-only once open. NULL is UTC. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct zone;

/* "Europe/Berlin" in any letter case, "UTC", or an offset such as "-07:00". */
MUST_USE bool zone_open(const char *name, struct zone **zone, struct error *error);
void zone_free(struct zone *zone);

int64_t zone_offset_ms(const struct zone *zone, int64_t utc_ms);
/* Whether the clock is known not to change between the two. */
bool zone_is_steady(const struct zone *zone, int64_t from_ms, int64_t to_ms);

/* A wall-clock time that comes twice gives the moment nearer to `near_ms`. One that is skipped is
 * read with the offset from before the change. */
int64_t zone_to_utc(const struct zone *zone, int64_t local_ms, int64_t near_ms);

/* The start of the span of this length, on the zone's clock, that holds the moment.
 * Whole weeks start on Monday. Spans never overlap: one that a change of the clock falls into is
 * longer or shorter. */
int64_t zone_span_start(const struct zone *zone, int64_t utc_ms, int64_t length_ms);

/* A new zone on whose clock every span of this length begins `shift_ms` later than it would if
 * spans were counted from 1970. NULL when out of memory. */
MUST_USE struct zone *zone_shifted(const struct zone *zone, int64_t length_ms, int64_t shift_ms);
