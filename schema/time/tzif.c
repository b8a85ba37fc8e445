#include "schema/time/tzif.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FIRST_MS INT64_C(-2208988800000)
#define LAST_MS INT64_C(4102444800000)

enum {
    HEADER_SIZE = 44,
    COUNTS_AT = 20,
    TYPE_SIZE = 6,
    FOOTER_SIZE = 128,
    FIRST_YEAR = 1970,
    LAST_YEAR = 2100
};
enum { COUNT_UT, COUNT_STANDARD, COUNT_LEAPS, COUNT_CHANGES, COUNT_TYPES, COUNT_NAMES };

/* Big-endian and signed. */
static int64_t load(const uint8_t *at, size_t size) {
    uint64_t value = *at & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[i];
    return (int64_t)value;
}

static uint64_t count_in(const uint8_t *header, size_t which) {
    return (uint32_t)load(header + COUNTS_AT + 4 * which, 4);
}

/* Of a header with its data; 0 if that does not fit. */
static size_t block_size(const uint8_t *header, size_t size, uint64_t time_size) {
    if (size < HEADER_SIZE || memcmp(header, "TZif", 4) != 0)
        return 0;
    uint64_t whole = HEADER_SIZE + count_in(header, COUNT_CHANGES) * (time_size + 1) +
                     count_in(header, COUNT_TYPES) * TYPE_SIZE + count_in(header, COUNT_NAMES) +
                     count_in(header, COUNT_LEAPS) * (time_size + 4) +
                     count_in(header, COUNT_STANDARD) + count_in(header, COUNT_UT);
    return whole <= size ? (size_t)whole : 0;
}

static struct zone_span *last_span(const struct buffer *spans) {
    return (struct zone_span *)(void *)(spans->data + spans->size) - 1;
}

static bool add_span(struct buffer *spans, int64_t from_ms, int64_t offset_ms) {
    struct zone_span span = {.from_ms = MAX_OF(from_ms, FIRST_MS), .offset_ms = offset_ms};
    if (llabs(offset_ms) >= DAY_MS)
        return false;
    if (spans->size > 0 && span.from_ms <= last_span(spans)->from_ms) {
        last_span(spans)->offset_ms = offset_ms;
        return true;
    }
    return from_ms >= LAST_MS || (spans->size > 0 && last_span(spans)->offset_ms == offset_ms) ||
           buffer_append(spans, &span, sizeof span);
}

/* Sets `until_ms` to the time of the last. */
static bool read_changes(const uint8_t *header, struct buffer *spans, int64_t *until_ms) {
    size_t count = (size_t)count_in(header, COUNT_CHANGES);
    const uint8_t *times = header + HEADER_SIZE;
    const uint8_t *indexes = times + 8 * count;
    const uint8_t *types = indexes + count;
    bool ok =
        count_in(header, COUNT_TYPES) > 0 && add_span(spans, FIRST_MS, load(types, 4) * SECOND_MS);
    for (size_t i = 0; ok && i < count; i++) {
        *until_ms =
            MAX_OF(MIN_OF(load(times + 8 * i, 8), LAST_MS / SECOND_MS), FIRST_MS / SECOND_MS) *
            SECOND_MS;
        ok =
            indexes[i] < count_in(header, COUNT_TYPES) &&
            add_span(spans, *until_ms, load(types + (size_t)indexes[i] * TYPE_SIZE, 4) * SECOND_MS);
    }
    return ok;
}

/* The footer gives the rule for all later years, as in "CET-1CEST,M3.5.0,M10.5.0/3". */

static bool take(const char **at, char wanted) {
    bool found = **at == wanted;
    *at += found;
    return found;
}

static int64_t take_number(const char **at) {
    int64_t number = 0;
    for (int digits = 0; digits < 3 && isdigit((unsigned char)**at); digits++)
        number = number * 10 + (*(*at)++ - '0');
    return number;
}

static int64_t take_time(const char **at) {
    int64_t sign = take(at, '-') ? -1 : 1;
    (void)take(at, '+');
    int64_t ms = take_number(at) * HOUR_MS;
    for (int64_t unit = MINUTE_MS; unit >= SECOND_MS && take(at, ':'); unit /= 60)
        ms += take_number(at) * unit;
    return sign * ms;
}

static void skip_name(const char **at) {
    bool is_quoted = take(at, '<');
    while (is_quoted ? **at && **at != '>' : isalpha((unsigned char)**at))
        ++*at;
    (void)take(at, '>');
}

/* A weekday of a month, where week 5 is the last. tzdata has no other form. */
struct yearly_change {
    int month;
    int week;
    int weekday;
    int64_t time_ms;
};

static bool take_change(const char **at, struct yearly_change *change) {
    bool ok = take(at, ',') && take(at, 'M');
    change->month = (int)take_number(at);
    ok = ok && take(at, '.');
    change->week = (int)take_number(at);
    ok = ok && take(at, '.');
    change->weekday = (int)take_number(at);
    change->time_ms = take(at, '/') ? take_time(at) : 2 * HOUR_MS;
    return ok;
}

static int64_t local_time_of(struct yearly_change change, int year) {
    bool is_last = change.week == 5;
    struct tm earliest = {.tm_year = year - 1900,
                          .tm_mon = change.month - 1 + is_last,
                          .tm_mday = is_last ? -6 : 7 * change.week - 6};
    int64_t ms = (int64_t)timegm(&earliest) * SECOND_MS;
    return ms + (change.weekday - earliest.tm_wday + 7) % 7 * DAY_MS + change.time_ms;
}

static bool follow_footer(const char *at, int64_t after_ms, struct buffer *spans) {
    struct yearly_change begin;
    struct yearly_change end;
    skip_name(&at);
    int64_t standard = -take_time(&at);
    skip_name(&at);
    int64_t summer = *at == ',' ? standard + HOUR_MS : -take_time(&at);
    bool has_changes = take_change(&at, &begin) && take_change(&at, &end);
    for (int year = FIRST_YEAR; has_changes && year < LAST_YEAR; year++) {
        const struct zone_span both[] = {{local_time_of(begin, year) - standard, summer},
                                         {local_time_of(end, year) - summer, standard}};
        for (size_t i = 0; i < 2; i++) {
            struct zone_span span = both[i ^ (both[1].from_ms < both[0].from_ms)];
            if (span.from_ms > after_ms && !add_span(spans, span.from_ms, span.offset_ms))
                return false;
        }
    }
    return true;
}

bool tzif_read(const uint8_t *bytes, size_t size, struct buffer *spans) {
    /* The first block has times of 32 bits, for old readers. */
    size_t first = block_size(bytes, size, 4);
    size_t second = first > 0 ? block_size(bytes + first, size - first, 8) : 0;
    int64_t until_ms = FIRST_MS;
    char footer[FOOTER_SIZE] = "";
    if (second == 0 || !read_changes(bytes + first, spans, &until_ms))
        return false;
    memcpy(footer, bytes + first + second, MIN_OF(size - first - second, sizeof footer - 1));
    return follow_footer(footer + (*footer == '\n'), until_ms, spans);
}
