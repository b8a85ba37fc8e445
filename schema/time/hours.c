#include "schema/time/hours.h"

#include "base/clock.h"
#include "schema/time/period.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DAY_MINUTES = 24 * 60, ALL_DAYS = 127, EPOCH_WEEKDAY = 3 };

static void skip(const char **at, const char *characters) {
    *at += strspn(*at, characters);
}

/* A hyphen, or the dash that a word processor makes of it. */
static bool take_dash(const char **at) {
    skip(at, " ");
    size_t length = **at == '-' ? 1 : (strncmp(*at, "\u2013", 3) == 0 ? 3 : 0);
    *at += length;
    skip(at, " ");
    return length > 0;
}

/* -1 if there is none. */
static int take_day(const char **at) {
    static const char *const DAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    for (int day = 0; length >= 2 && day < 7; day++) {
        if (strncasecmp(*at, DAYS[day], length) == 0) {
            *at += length;
            return day;
        }
    }
    return -1;
}

/* "6", "06:30" or "24:00", as the minute of the day; -1 if there is none. */
static int take_clock(const char **at) {
    char *end = (char *)*at;
    long hour = isdigit((unsigned char)*end) ? strtol(*at, &end, 10) : -1;
    long minute = 0;
    if (*end == ':' && isdigit((unsigned char)end[1]) && isdigit((unsigned char)end[2]))
        minute = strtol(end + 1, &end, 10);
    *at = end;
    return hour < 0 || hour > 24 || minute > 59 || hour * 60 + minute > DAY_MINUTES
               ? -1
               : (int)(hour * 60 + minute);
}

static bool take_days(const char **at, unsigned *days) {
    for (; isalpha((unsigned char)**at); skip(at, " ,")) {
        int day = take_day(at);
        int last = take_dash(at) ? take_day(at) : day;
        if (day < 0 || last < 0)
            return false;
        for (*days |= 1U << day; day != last; *days |= 1U << day)
            day = (day + 1) % 7;
    }
    return true;
}

static void add_span(struct hours *hours, unsigned days, int from, int to) {
    for (int day = 0; day < 7; day++)
        for (int minute = from; days >> day & 1 && minute < to; minute++)
            hours->has_minute[(day * DAY_MINUTES + minute) % WEEK_MINUTES] = true;
}

/* Days, times of the day, or both. */
static bool take_part(const char **at, struct hours *hours) {
    unsigned days = 0;
    if (!take_days(at, &days))
        return false;
    if (!isdigit((unsigned char)**at))
        add_span(hours, days, 0, DAY_MINUTES);
    bool has_any = days != 0;
    for (; isdigit((unsigned char)**at); skip(at, " ,")) {
        int from = take_clock(at);
        int to = take_dash(at) ? take_clock(at) : -1;
        if (from < 0 || to < 0)
            return false;
        add_span(hours, days ? days : ALL_DAYS, from, to > from ? to : to + DAY_MINUTES);
        has_any = true;
    }
    /* "22:00-06:00 mon-fri" would be every night, and those days in full. */
    return has_any && (days != 0 || !isalpha((unsigned char)**at));
}

static void find_changes(struct hours *hours) {
    int grain = DAY_MINUTES;
    int left = WEEK_MINUTES;
    for (int turn = 2 * WEEK_MINUTES; turn-- > 0;) {
        int minute = turn % WEEK_MINUTES;
        bool changes = hours->has_minute[minute] != hours->has_minute[(minute + 1) % WEEK_MINUTES];
        left = changes ? 1 : MIN_OF(left + 1, WEEK_MINUTES);
        hours->minutes_left[minute] = (uint16_t)left;
        while (changes && ((minute + 1) % grain != 0 || DAY_MINUTES % grain != 0 ||
                           hours->grain_ms / MINUTE_MS % grain != 0))
            grain--;
        hours->grain_ms = grain * MINUTE_MS;
    }
}

bool hours_parse(const char *text, struct hours **hours, struct error *error) {
    if (!(*hours = calloc(1, sizeof **hours)))
        return FAIL_MEMORY(error);
    bool ok;
    skip(&text, " ");
    do {
        ok = take_part(&text, *hours);
        skip(&text, " ;");
    } while (ok && *text);
    find_changes(*hours);
    return ok ||
           FAIL(error, "write hours as in \"22:00-06:00\" or \"mon-fri 06:00-22:00; sat,sun\"");
}

bool hours_hold(const struct hours *hours, const struct zone *zone, int64_t utc_ms,
                int64_t *until) {
    int64_t offset = zone_offset_ms(zone, utc_ms);
    int64_t start = floor_to(utc_ms + offset, MINUTE_MS);
    int64_t minute = start / MINUTE_MS + (int64_t)EPOCH_WEEKDAY * DAY_MINUTES;
    minute -= floor_to(minute, WEEK_MINUTES);
    *until = start - offset + hours->minutes_left[minute] * MINUTE_MS;
    /* It ends sooner if the clock changes. */
    if (zone_offset_ms(zone, *until) != offset) {
        for (int64_t before = utc_ms; *until - before > 1;) {
            int64_t middle = before + (*until - before) / 2;
            *(zone_offset_ms(zone, middle) == offset ? &before : until) = middle;
        }
    }
    return hours->has_minute[minute];
}
