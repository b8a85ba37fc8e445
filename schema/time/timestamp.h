/* Times as devices spell them, to milliseconds since 1970. Finer digits are cut, not rounded. */
#pragma once

#include "schema/time/zone.h"

#include <stdbool.h>
#include <stdint.h>

enum { TIMESTAMP_TEXT_SIZE = 40 };

/* The unit follows from the size: seconds below 1e11, then ms, µs from 1e14 and ns from 1e17. */
int64_t timestamp_from_integer(int64_t epoch);
MUST_USE bool timestamp_from_real(double epoch, int64_t *ms);

/* An epoch number, or ISO 8601 with 'T' or a space. A time without a zone is in `zone`;
 * for `near_ms`, see zone_to_utc. */
MUST_USE bool timestamp_parse(const char *text, const struct zone *zone, int64_t near_ms,
                              int64_t *ms);

/* Only for a date with a time of day and no zone, which it takes for UTC. */
MUST_USE bool timestamp_parse_local(const char *text, int64_t *ms);

/* "2025-05-17T13:47:21.000Z" */
void timestamp_format(int64_t ms, char text[TIMESTAMP_TEXT_SIZE]);

/* "2025-05-17T15:47:21.000+02:00", or as above where the zone is at UTC. */
void timestamp_format_in(int64_t ms, const struct zone *zone, char text[TIMESTAMP_TEXT_SIZE]);
