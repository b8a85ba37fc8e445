#include "schema/types/layout.h"

#include "base/text.h"
#include "schema/values/number_text.h"
#include "schema/values/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool parse_encoding(const char *text, struct layout *layout) {
    layout->kind = (char)tolower((unsigned char)*text);
    if (!*text || !strchr("uif", layout->kind) || !isdigit((unsigned char)text[1]))
        return false;
    char *suffix;
    long bits = strtol(text + 1, &suffix, 10);
    int order = text_find_word((const char *[]){"be", "le", NULL}, suffix);
    layout->width = (uint8_t)(bits / 8);
    layout->big_endian = order == 0;
    return bits >= 8 && bits <= 64 && bits % 8 == 0 && (order >= 0 || (bits == 8 && !*suffix)) &&
           (layout->kind != 'f' || bits == 32 || bits == 64);
}

bool layout_parse(json_t *declaration, struct layout *layout, struct error *error) {
    const char *encoding = NULL;
    *layout = (struct layout){.at = -1, .bit = -1};
    if (!settings_text(declaration, "binary", &encoding, error))
        return false;
    if (!encoding)
        return !(settings_get(declaration, "at") || settings_get(declaration, "bit")) ||
               FAIL(error, "\"at\" and \"bit\" need \"binary\"");
    if (!parse_encoding(encoding, layout))
        return FAIL(error,
                    "\"binary\" cannot be \"%s\"; give u, i or f, the bits and the byte order, as "
                    "in u8, i16be, u24le or f32be",
                    encoding);
    return (!settings_get(declaration, "at") ||
            settings_integer(declaration, "at", 0, UINT16_MAX, &layout->at, error)) &&
           (!settings_get(declaration, "bit") ||
            settings_integer(declaration, "bit", 0, 8 * layout->width - 1, &layout->bit, error));
}

json_t *json_from_unsigned(uint64_t value) {
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_sprintf("%" PRIu64, value);
}

json_t *json_from_real(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* The shortest decimal that is this float: the sender meant 21.7, not 21.700000762939453. */
json_t *json_from_float(float value) {
    char text[REAL_TEXT_SIZE];
    for (int digits = 6; digits <= 9; digits++) {
        text_format(text, sizeof text, "%.*g", digits, (double)value);
        if (strtof(text, NULL) == value)
            return json_from_real(strtod(text, NULL));
    }
    return json_from_real(value);
}

json_t *layout_read(const struct layout *layout, const uint8_t *bytes) {
    union {
        uint64_t bits;
        double real;
    } wide = {0};
    for (size_t i = 0; i < layout->width; i++)
        wide.bits = wide.bits << 8 | bytes[layout->big_endian ? i : layout->width - 1 - i];
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)wide.bits};
    if (layout->bit >= 0)
        return json_integer((json_int_t)(wide.bits >> layout->bit & 1));
    if (layout->kind == 'f')
        return layout->width == 4 ? json_from_float(narrow.real) : json_from_real(wide.real);
    if (layout->kind == 'u')
        return json_from_unsigned(wide.bits);
    uint64_t sign = UINT64_C(1) << ((8 * layout->width - 1) & 63);
    return json_integer((json_int_t)((wide.bits ^ sign) - sign));
}

size_t layout_place(const struct layout *layout, size_t *end) {
    size_t start = layout->at >= 0 ? (size_t)layout->at : *end;
    *end = start + layout->width;
    return start;
}
