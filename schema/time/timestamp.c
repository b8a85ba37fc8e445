#include "schema/time/timestamp.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

int64_t timestamp_from_integer(int64_t epoch) {
    if (epoch > -100000000000 && epoch < 100000000000)
        return epoch * 1000;
    if (epoch < 100000000000000)
        return epoch;
    return epoch < 100000000000000000 ? epoch / 1000 : epoch / 1000000;
}

bool timestamp_from_real(double epoch, int64_t *ms) {
    if (!(fabs(epoch) < 0x1p63))
        return false;
    /* Round to microseconds before cutting: the double nearest to .07 lies just below it. */
    *ms = fabs(epoch) < 1e11 ? llround(epoch * 1e6) / 1000 : timestamp_from_integer((int64_t)epoch);
    return true;
}

static bool take_digits(const char **at, int count, int most, int *value) {
    *value = 0;
    for (int i = 0; i < count; i++, (*at)++) {
        if (!isdigit((unsigned char)**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value <= most;
}

static bool take_one_of(const char **at, const char *characters) {
    if (**at == '\0' || !strchr(characters, **at))
        return false;
    (*at)++;
    return true;
}

static bool take_date(const char **at, int64_t *ms) {
    int year;
    int month;
    int day;
    if (!take_digits(at, 4, 9999, &year) || !take_one_of(at, "-/") ||
        !take_digits(at, 2, 12, &month) || !take_one_of(at, "-/") || !take_digits(at, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *ms = (int64_t)timegm(&date) * SECOND_MS;
    /* timegm moves a day that does not exist into another month. */
    return date.tm_mon == month - 1;
}

static bool take_time_of_day(const char **at, int64_t *ms) {
    int hour;
    int minute;
    int second = 0;
    if (!take_digits(at, 2, 23, &hour) || !take_one_of(at, ":") ||
        !take_digits(at, 2, 59, &minute) ||
        (take_one_of(at, ":") && !take_digits(at, 2, 60, &second)))
        return false;
    *ms += hour * HOUR_MS + minute * MINUTE_MS + second * SECOND_MS;
    if (take_one_of(at, ".,"))
        for (int64_t weight = 100; isdigit((unsigned char)**at); weight /= 10)
            *ms += (*(*at)++ - '0') * weight;
    return true;
}

static bool apply_offset(const char *at, int64_t *ms) {
    if (text_find_word((const char *[]){"Z", "UTC", "GMT", NULL}, at) >= 0)
        return true;
    int64_t sign = *at == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    if (!take_one_of(&at, "+-") || !take_digits(&at, 2, 23, &hours))
        return false;
    if ((take_one_of(&at, ":") || *at) && !take_digits(&at, 2, 59, &minutes))
        return false;
    *ms -= sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return *at == '\0';
}

bool timestamp_parse(const char *text, const struct zone *zone, int64_t near_ms, int64_t *ms) {
    const char *at = text;
    if (take_date(&at, ms)) {
        if (*at && !(take_one_of(&at, "Tt ") && take_time_of_day(&at, ms)))
            return false;
        at += strspn(at, " ");
        if (*at)
            return apply_offset(at, ms);
        *ms = zone_to_utc(zone, *ms, near_ms);
        return true;
    }
    int64_t integer;
    double real;
    if (!parse_integer(text, &integer))
        return parse_real(text, &real) && timestamp_from_real(real, ms);
    *ms = timestamp_from_integer(integer);
    return true;
}

bool timestamp_parse_local(const char *text, int64_t *ms) {
    return take_date(&text, ms) && take_one_of(&text, "Tt ") && take_time_of_day(&text, ms) &&
           !text[strspn(text, " ")];
}

static char *put_digits(char *at, int count, int64_t value, char after) {
    for (int i = count; i-- > 0; value /= 10)
        at[i] = (char)('0' + value % 10);
    at[count] = after;
    return at + count + 1;
}

/* Times mostly come day by day, and working out the date takes ten times as long as the rest. */
void timestamp_format(int64_t ms, char text[TIMESTAMP_TEXT_SIZE]) {
    static _Thread_local struct {
        int64_t day;
        size_t length;
        char text[TIMESTAMP_TEXT_SIZE - sizeof "00:00:00.000Z" + 1];
    } last;
    int64_t day = ms / DAY_MS - (ms % DAY_MS < 0);
    int64_t of_day = (ms % DAY_MS + DAY_MS) % DAY_MS;
    if (last.length == 0 || last.day != day) {
        time_t seconds = (time_t)(day * (DAY_MS / SECOND_MS));
        struct tm date;
        if (!gmtime_r(&seconds, &date))
            date = (struct tm){0};
        last.day = day;
        last.length = text_format(last.text, sizeof last.text, "%04d-%02d-%02dT",
                                  date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
    }
    char *at = put_digits(mempcpy(text, last.text, last.length), 2, of_day / HOUR_MS, ':');
    at = put_digits(at, 2, of_day / MINUTE_MS % 60, ':');
    at = put_digits(at, 2, of_day / SECOND_MS % 60, '.');
    *put_digits(at, 3, of_day % SECOND_MS, 'Z') = '\0';
}

void timestamp_format_in(int64_t ms, const struct zone *zone, char text[TIMESTAMP_TEXT_SIZE]) {
    int64_t minutes = zone_offset_ms(zone, ms) / MINUTE_MS;
    timestamp_format(ms + minutes * MINUTE_MS, text);
    size_t length = strlen(text) - 1;
    if (minutes != 0)
        text_format(text + length, TIMESTAMP_TEXT_SIZE - length, "%c%02lld:%02lld",
                    minutes < 0 ? '-' : '+', llabs(minutes) / 60, llabs(minutes) % 60);
}
