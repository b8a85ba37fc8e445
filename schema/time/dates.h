/* Dates and times as people and their programs spell them. */
#pragma once

#include "schema/time/zone.h"

enum date_order { ORDER_DMY, ORDER_MDY, ORDER_YMD, ORDER_COUNT };
extern const char *const DATE_ORDER_NAMES[];

/* The order matters only where the text leaves it open. For `near_ms`, see zone_to_utc.
 * A number is a date without separators, or else a time since 1970. */
MUST_USE bool date_parse(const char *text, enum date_order order, const struct zone *zone,
                         int64_t near_ms, int64_t *ms);

/* Without a zone, so that an abbreviation such as CST may get the wrong one of its meanings. */
MUST_USE bool date_parse_roughly(const char *text, enum date_order order, int64_t *ms);

/* Whether it is an offset or abbreviation that may follow a time. */
bool date_is_zone(const char *text);

/* Whether it is a date in some order, and not just a number. */
bool date_is_spelled(const char *text);
bool date_is_time_of_day(const char *text);
