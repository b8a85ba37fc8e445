#include "schema/time/period.h"

#include "base/clock.h"
#include "base/units.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

enum { MONTHS_MAX = 1200 };

#define LONGEST_MS (36500 * DAY_MS)
#define BEYOND_ALL (INT64_C(1) << 62)

bool period_parse(const char *text, int64_t *period) {
    char *unit;
    long count = isdigit((unsigned char)text[0]) ? strtol(text, &unit, 10) : 0;
    if (count > 0 && count <= MONTHS_MAX) {
        unit += *unit == ' ';
        if (strcasecmp(unit, "mo") == 0 || strcasecmp(unit, "y") == 0) {
            *period = -count * (unit[1] ? 1 : 12);
            return period_is_valid(*period);
        }
    }
    *period = PERIOD_ALL;
    return strcasecmp(text, "all") == 0 || (parse_duration(text, period) && *period <= LONGEST_MS);
}

bool period_is_valid(int64_t period) {
    return period == PERIOD_ALL || (period != 0 && period >= -MONTHS_MAX && period <= LONGEST_MS);
}

/* Counted from January 1900. */
static int64_t month_of(int64_t local_ms) {
    time_t seconds = (time_t)(floor_to(local_ms, SECOND_MS) / SECOND_MS);
    struct tm date;
    return gmtime_r(&seconds, &date) ? (int64_t)date.tm_year * 12 + date.tm_mon : 0;
}

static int64_t local_start_of(int64_t month) {
    struct tm date = {.tm_year = (int)(floor_to(month, 12) / 12),
                      .tm_mon = (int)(month - floor_to(month, 12)),
                      .tm_mday = 1};
    return (int64_t)timegm(&date) * SECOND_MS;
}

int64_t period_start(int64_t period, const struct zone *zone, int64_t utc_ms) {
    if (period > 0)
        return period == PERIOD_ALL ? -BEYOND_ALL : zone_span_start(zone, utc_ms, period);
    /* By way of the day, which knows what to do where the clock changes at midnight. */
    int64_t day = zone_span_start(zone, utc_ms, DAY_MS);
    int64_t month = floor_to(month_of(day + zone_offset_ms(zone, day)), -period);
    return zone_span_start(zone, zone_to_utc(zone, local_start_of(month) + DAY_MS / 2, INT64_MIN),
                           DAY_MS);
}

int64_t period_end(int64_t period, const struct zone *zone, int64_t utc_ms) {
    if (period == PERIOD_ALL)
        return BEYOND_ALL;
    int64_t start = period_start(period, zone, utc_ms);
    if (period > 0 && zone_is_steady(zone, start - 1, start + period))
        return start + period;
    int64_t length = period > 0 ? period : -period * 31 * DAY_MS;
    int64_t inside = start + length - 1;
    int64_t past = start + length;
    if (period_start(period, zone, inside) != start)
        inside = utc_ms;
    if (period_start(period, zone, past) == start)
        past += length + 2 * DAY_MS;
    while (past - inside > 1) {
        int64_t middle = inside + (past - inside) / 2;
        *(period_start(period, zone, middle) == start ? &inside : &past) = middle;
    }
    return MAX_OF(past, utc_ms + 1);
}

int64_t period_shift(int64_t period, const struct zone *zone, int64_t utc_ms, bool backwards) {
    if (period >= 0)
        return backwards ? utc_ms - period : utc_ms + period;
    int64_t local_ms = utc_ms + zone_offset_ms(zone, utc_ms);
    int64_t month = month_of(local_ms);
    int64_t shifted = local_ms - local_start_of(month);
    month += backwards ? period : -period;
    shifted += local_start_of(month);
    while (shifted >= local_start_of(month + 1))
        shifted -= DAY_MS;
    return zone_to_utc(zone, shifted, INT64_MIN);
}
