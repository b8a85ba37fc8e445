#include "base/units.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    int64_t factor;
};

/* The units used for printing come first, largest to smallest. */
static const struct unit SIZE_UNITS[] = {
    {"TiB", 1024 * GIB},
    {"GiB", GIB},
    {"MiB", MIB},
    {"KiB", KIB},
    {"B", 1},
    {"", 1},
    {"T", 1024 * GIB},
    {"G", GIB},
    {"M", MIB},
    {"K", KIB},
    {"TB", 1000000000000},
    {"GB", 1000000000},
    {"MB", 1000000},
    {"kB", 1000},
    {NULL, 0},
};
static const struct unit TIME_UNITS[] = {
    {"d", DAY_MS},     {"h", HOUR_MS},     {"m", MINUTE_MS},   {"s", SECOND_MS}, {"ms", 1},
    {"w", 7 * DAY_MS}, {"min", MINUTE_MS}, {"sec", SECOND_MS}, {NULL, 0},
};

bool parse_integer(const char *text, int64_t *value) {
    /* Plain digits, which cannot overflow here, take strtoll several times as long. */
    uint64_t plain = 0;
    size_t length = 0;
    for (; length < 19 && text[length] >= '0' && text[length] <= '9'; length++)
        plain = plain * 10 + (uint64_t)(text[length] - '0');
    if (length > 0 && !text[length] && plain <= INT64_MAX) {
        *value = (int64_t)plain;
        return true;
    }
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && *end == '\0' && errno == 0;
}

/* Both operands are exact, so the quotient is rounded just as strtod's result, and much sooner. */
static bool parse_short_decimal(const char *text, double *value) {
    enum { EXACT_DIGITS = 15 };
    const char *at = text + (*text == '-');
    int64_t digits = 0;
    int64_t divisor = 0;
    int count = 0;
    for (; count <= EXACT_DIGITS && ((*at >= '0' && *at <= '9') || (*at == '.' && !divisor));
         at++) {
        divisor = *at == '.' ? 1 : divisor * 10;
        digits = *at == '.' ? digits : digits * 10 + (*at - '0');
        count += *at != '.';
    }
    *value = (double)digits / (double)MAX_OF(divisor, 1) * (*text == '-' ? -1 : 1);
    return !*at && count > 0 && count <= EXACT_DIGITS;
}

bool parse_real(const char *text, double *value) {
    if (parse_short_decimal(text, value))
        return true;
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*value) && !strpbrk(text, "xX");
}

static bool parse_with_unit(const char *text, const struct unit *units, int64_t *value) {
    char *end;
    double number = strtod(text, &end);
    if (end == text || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    for (const struct unit *unit = units; unit->name; unit++) {
        if (strcasecmp(end, unit->name) == 0 && number * (double)unit->factor < 0x1p62) {
            *value = llround(number * (double)unit->factor);
            return true;
        }
    }
    *value = 0;
    return number == 0 && *end == '\0';
}

bool parse_size(const char *text, int64_t *bytes) {
    return parse_with_unit(text, SIZE_UNITS, bytes);
}

bool parse_duration(const char *text, int64_t *ms) {
    return parse_with_unit(text, TIME_UNITS, ms);
}

static void format_with_unit(int64_t value, const struct unit *unit, char *out, size_t size) {
    while (unit->factor > 1 && value < unit->factor)
        unit++;
    text_format(out, size, "%.4g%s", round((double)value * 10 / (double)unit->factor) / 10,
                unit->name);
}

void format_size(int64_t bytes, char *out, size_t size) {
    format_with_unit(bytes, SIZE_UNITS, out, size);
}

void format_duration(int64_t ms, char *out, size_t size) {
    format_with_unit(ms, TIME_UNITS, out, size);
}
