#include "schema/values/number_text.h"

#include "base/text.h"
#include "base/units.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_DIGITS = 15, TEXT_SIZE = 128 };
static const char DIGITS[] = "0123456789";

/* Most numbers are short, and strtod would take most of an import's time. */
static bool parse_short(const char *text, struct number *number) {
    bool negative = *text == '-';
    int64_t digits = 0;
    int count = 0;
    double divisor = 1;
    bool has_point = false;
    for (text += negative; *text; text++) {
        if (*text == '.' && !has_point) {
            has_point = true;
        } else if (*text >= '0' && *text <= '9' && ++count <= EXACT_DIGITS) {
            digits = digits * 10 + (*text - '0');
            divisor *= has_point ? 10 : 1;
        } else {
            return false;
        }
    }
    *number = (struct number){!has_point, negative ? -digits : digits,
                              (double)digits / (negative ? -divisor : divisor)};
    return count > 0;
}

static bool parse_plain(const char *text, struct number *number) {
    if (parse_short(text, number))
        return true;
    number->is_integer = parse_integer(text, &number->integer);
    return parse_real(text, &number->real);
}

static size_t group_mark_size(const char *at, char decimal) {
    static const char *const MARKS[] = {",", ".", " ", "'", "\u00A0", "\u202F", "\u2019"};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        if (*at != decimal && text_after(at, MARKS[i]) &&
            strspn(at + strlen(MARKS[i]), DIGITS) == 3)
            return strlen(MARKS[i]);
    return 0;
}

/* Reads the text with this decimal mark, and any mark between groups of thousands. */
static bool parse_written(const char *text, char decimal, struct number *number) {
    char plain[TEXT_SIZE];
    size_t length = 0;
    if (strlen(text) >= sizeof plain)
        return false;
    const char *after_minus = text_after(text, "\u2212");
    if (after_minus || *text == '-' || *text == '+') {
        plain[length++] = *text == '+' ? '+' : '-';
        text = after_minus ? after_minus : text + 1;
    }
    size_t lead = strspn(text, DIGITS);
    bool may_group = lead >= 1 && lead <= 3 && *text != '0';
    for (size_t mark; *text && *text != decimal;) {
        if (may_group && (mark = group_mark_size(text, decimal)) > 0)
            text += mark;
        else if (*text == '.' || *text == ',' || *text == ' ')
            return false;
        else
            plain[length++] = *text++;
    }
    if (*text) {
        plain[length++] = '.';
        text++;
    }
    memcpy(plain + length, text, strlen(text) + 1);
    return parse_plain(plain, number);
}

bool number_parse(const char *text, enum spelling spelling, struct number *number) {
    if (spelling == SPELLING_COMMA)
        return parse_written(text, ',', number) || parse_written(text, '.', number);
    return parse_plain(text, number) ||
           (spelling == SPELLING_POINT &&
            (parse_written(text, '.', number) || parse_written(text, ',', number)));
}

bool number_looks_like_code(const char *text, struct number number) {
    text += *text == '-';
    size_t lead = strspn(text, DIGITS);
    if (text[lead] == '\0')
        return !number.is_integer || (lead > 1 && *text == '0');
    return lead > 1 && (text[lead] == 'e' || text[lead] == 'E') &&
           strspn(text + lead + 1, DIGITS) > 0;
}

bool number_from_text(const char *text, double *real) {
    struct number number;
    if (!*text || !strchr("0123456789+-.", *text) || !parse_plain(text, &number) ||
        number_looks_like_code(text, number))
        return false;
    *real = number.real;
    return true;
}

enum decimal_mark number_decimal_mark(const char *text) {
    struct number number;
    if (!strpbrk(text, ".,"))
        return MARK_NONE;
    bool by_point = parse_written(text, '.', &number);
    bool by_comma = parse_written(text, ',', &number);
    if (by_point && by_comma)
        return strchr(text, ',') ? MARK_UNSURE_COMMA : MARK_UNSURE_POINT;
    if (by_point)
        return MARK_POINT;
    return by_comma ? MARK_COMMA : MARK_NONE;
}

/* Writes digits / 10^decimals, without zeros at the end of the fraction. */
static void write_decimal(bool is_negative, int64_t digits, int decimals,
                          char text[REAL_TEXT_SIZE]) {
    for (; decimals > 0 && digits % 10 == 0; decimals--)
        digits /= 10;
    char *at = text + REAL_TEXT_SIZE - 1;
    *at = '\0';
    for (int count = 0; digits > 0 || count <= decimals; count++, digits /= 10) {
        if (count == decimals && count > 0)
            *--at = '.';
        *--at = DIGITS[digits % 10];
    }
    if (is_negative)
        *--at = '-';
    memmove(text, at, (size_t)(text + REAL_TEXT_SIZE - at));
}

/* Most numbers are short, and printf would take most of a reply's time. */
static bool format_short(double real, char text[REAL_TEXT_SIZE]) {
    int decimals = fabs(real) < 1e9 ? 6 : 0;
    double scale = decimals ? 1e6 : 1;
    double scaled = round(fabs(real) * scale);
    if (!(fabs(real) >= 1e-4 && scaled < 1e15 && scaled / scale == fabs(real)))
        return false;
    write_decimal(real < 0, (int64_t)scaled, decimals, text);
    return true;
}

/* The same for means and the like. The number is scaled to 17 digits, and fma gives the exact error
 * of that product. False where a rounding is too close to call. */
static bool format_long(double real, char text[REAL_TEXT_SIZE]) {
    const double doubt = 1e-6;
    double size = fabs(real);
    double scale = 1;
    int decimals = 0;
    int exponent;
    /* Below a power of two, doubles lie closer together than above it. */
    if (!(size > 1e-4 && size < 1e15) || frexp(size, &exponent) == 0.5)
        return false;
    for (; size * scale <= 1e16; decimals++)
        scale *= 10;
    double product = size * scale;
    double rest = fma(size, scale, -product);
    int64_t whole = (int64_t)product + (int64_t)floor(rest);
    double fraction = rest - floor(rest);
    double reach = ldexp(scale, exponent - DBL_MANT_DIG - 1);
    for (int64_t unit = 100; unit > 0 && product < 1e17; unit /= 10) {
        double below = (double)(whole % unit) + fraction;
        double above = (double)unit - below;
        if (fabs(below - above) < doubt || fabs(MIN_OF(below, above) - reach) < doubt)
            return false;
        if (MIN_OF(below, above) < reach) {
            write_decimal(real < 0, whole - whole % unit + (above < below ? unit : 0), decimals,
                          text);
            return true;
        }
    }
    return false;
}

/* Whether they read back as the same. */
static bool format_digits(double real, int digits, char text[REAL_TEXT_SIZE]) {
    text_format(text, REAL_TEXT_SIZE, "%.*g", digits, real);
    return strtod(text, NULL) == real;
}

void number_format(double real, char text[REAL_TEXT_SIZE]) {
    if (format_short(real, text) || format_long(real, text))
        return;
    for (int digits = EXACT_DIGITS; !format_digits(real, digits, text) && digits < DBL_DECIMAL_DIG;)
        digits++;
}
