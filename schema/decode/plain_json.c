#include "schema/decode/plain_json.h"

#include "base/bytes.h"
#include "schema/pages/ring.h"
#include "schema/time/timestamp.h"
#include "schema/values/row.h"

#include <math.h>

enum { MEMBERS_MAX = 48, KEY_MAX = 64, EXACT_DIGITS = 15, INTEGER_DIGITS = 18 };
enum scalar { SCALAR_NULL, SCALAR_BOOLEAN, SCALAR_INTEGER, SCALAR_REAL, SCALAR_TEXT };

struct span {
    const char *start;
    int size;
};

struct pair {
    struct span key;
    enum scalar kind;
    int64_t integer; /* also a boolean */
    double real;     /* of any number */
    struct span text;
};

/* `end` points at the closing brace, which stops every scan. */
struct scanner {
    const char *at;
    const char *end;
};

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool take(struct scanner *scanner, char wanted) {
    while (*scanner->at == ' ')
        scanner->at++;
    bool found = *scanner->at == wanted && scanner->at < scanner->end;
    scanner->at += found;
    return found;
}

static bool scan_text(struct scanner *scanner, struct span *text, bool is_key) {
    const char *at = text->start = scanner->at;
    for (; at < scanner->end && *at != '"'; at++)
        if ((unsigned char)(*at - ' ') > '~' - ' ' || *at == '\\' ||
            (is_key && (*at == '.' || *at == '%' || *at == '$')))
            return false;
    text->size = (int)(at - text->start);
    scanner->at = at;
    return take(scanner, '"');
}

static int scan_digits(struct scanner *scanner, uint64_t *digits) {
    const char *start = scanner->at;
    while (is_digit(*scanner->at))
        *digits = *digits * 10 + (uint64_t)(*scanner->at++ - '0');
    return (int)(scanner->at - start);
}

static bool scan_number(struct scanner *scanner, struct pair *member) {
    static const double POWERS[] = {1,   1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
    const char *start = scanner->at;
    bool negative = *start == '-';
    scanner->at += negative;
    uint64_t digits = 0;
    int whole = scan_digits(scanner, &digits);
    if (whole == 0 || whole > INTEGER_DIGITS || (whole > 1 && start[negative] == '0'))
        return false;
    if (*scanner->at != '.') {
        member->kind = SCALAR_INTEGER;
        member->integer = negative ? -(int64_t)digits : (int64_t)digits;
        member->real = (double)member->integer;
        return true;
    }
    scanner->at++;
    int decimals = scan_digits(scanner, &digits);
    member->kind = SCALAR_REAL;
    /* Both operands are exact, so the quotient is rounded correctly, as strtod's result is. */
    if (whole + decimals <= EXACT_DIGITS)
        member->real = (double)digits / (negative ? -POWERS[decimals] : POWERS[decimals]);
    else
        member->real = strtod(start, NULL);
    return decimals > 0;
}

static bool scan_word(struct scanner *scanner, const char *word) {
    size_t size = strlen(word);
    bool found =
        (size_t)(scanner->end - scanner->at) >= size && memcmp(scanner->at, word, size) == 0;
    scanner->at += found ? size : 0;
    return found;
}

static bool scan_value(struct scanner *scanner, struct pair *member) {
    if (take(scanner, '"')) {
        member->kind = SCALAR_TEXT;
        return scan_text(scanner, &member->text, false);
    }
    if (*scanner->at == '-' || is_digit(*scanner->at))
        return scan_number(scanner, member);
    member->kind = *scanner->at == 'n' ? SCALAR_NULL : SCALAR_BOOLEAN;
    member->integer = *scanner->at == 't';
    return scan_word(scanner, "true") || scan_word(scanner, "false") || scan_word(scanner, "null");
}

static bool same_key(struct span a, struct span b) {
    return a.size == b.size && a.start[0] == b.start[0] &&
           memcmp(a.start, b.start, (size_t)a.size) == 0;
}

/* Returns the number of members, or 0. */
static size_t scan_object(const char *text, size_t size, struct pair *members) {
    if (size < 2 || size > POINT_SIZE_MAX || text[0] != '{' || text[size - 1] != '}')
        return 0;
    struct scanner scanner = {text + 1, text + size - 1};
    size_t count = 0;
    do {
        struct pair *member = &members[count];
        if (count == MEMBERS_MAX || !take(&scanner, '"') ||
            !scan_text(&scanner, &member->key, true) || member->key.size == 0 ||
            member->key.size >= KEY_MAX || member->key.start[0] == '_' || !take(&scanner, ':') ||
            !scan_value(&scanner, member))
            return 0;
        for (size_t i = 0; i < count; i++)
            if (same_key(members[i].key, member->key))
                return 0;
        count++;
    } while (take(&scanner, ','));
    return scanner.at == scanner.end ? count : 0;
}

static bool read_clock(const struct point_rules *rules, const struct pair *member, int64_t *ms) {
    char text[KEY_MAX];
    if (member->kind == SCALAR_INTEGER) {
        *ms = timestamp_from_integer(member->integer);
    } else if (member->kind == SCALAR_TEXT && member->text.size < KEY_MAX) {
        memcpy(text, member->text.start, (size_t)member->text.size);
        text[member->text.size] = '\0';
        if (!timestamp_parse(text, rules->type->zone, rules->arrival_ms, ms))
            return false;
    } else if (member->kind != SCALAR_REAL || !timestamp_from_real(member->real, ms)) {
        return false;
    }
    return point_believes_clock(rules, *ms);
}

static bool is_number(const struct pair *member) {
    return member->kind == SCALAR_INTEGER || member->kind == SCALAR_REAL;
}

static bool fits_unchanged(const struct point_rules *rules, const struct pair *member) {
    const struct field *field =
        prototype_find(rules->prototype, member->key.start, (size_t)member->key.size);
    /* It may end a value, which takes a marker. */
    if (member->kind == SCALAR_NULL)
        return false;
    if (!field)
        return !rules->type->drop_undeclared;
    if (!is_number(member))
        return field->type == (member->kind == SCALAR_TEXT ? FIELD_STRING : FIELD_BOOLEAN);
    return (field->type == FIELD_NUMBER ||
            (field->type == FIELD_INTEGER && member->kind == SCALAR_INTEGER)) &&
           !field_is_scaled(field) && member->real >= field->min && member->real <= field->max;
}

static bson_type_t type_of(const struct pair *member) {
    switch (member->kind) {
    case SCALAR_BOOLEAN:
        return BSON_TYPE_BOOL;
    case SCALAR_INTEGER:
        return member->integer == (int32_t)member->integer ? BSON_TYPE_INT32 : BSON_TYPE_INT64;
    case SCALAR_REAL:
        return BSON_TYPE_DOUBLE;
    default:
        return BSON_TYPE_UTF8;
    }
}

static size_t value_size(const struct pair *member) {
    bson_type_t type = type_of(member);
    if (type == BSON_TYPE_UTF8)
        return 4 + (size_t)member->text.size + 1;
    return type == BSON_TYPE_BOOL ? 1 : type == BSON_TYPE_INT32 ? 4 : 8;
}

static uint8_t *put_text(uint8_t *at, struct span text) {
    memcpy(at, text.start, (size_t)text.size);
    at[text.size] = '\0';
    return at + text.size + 1;
}

/* libbson would check again what the scan has checked, which shows in the cost of a flood. */
static uint8_t *put_member(uint8_t *at, const struct pair *member) {
    bson_type_t type = type_of(member);
    uint64_t bits = (uint64_t)member->integer;
    *at = (uint8_t)type;
    at = put_text(at + 1, member->key);
    if (type == BSON_TYPE_UTF8) {
        store_u32(at, (uint32_t)member->text.size + 1);
        return put_text(at + 4, member->text);
    }
    if (type == BSON_TYPE_DOUBLE)
        memcpy(&bits, &member->real, sizeof bits);
    if (type == BSON_TYPE_BOOL)
        *at = (uint8_t)bits;
    else if (type == BSON_TYPE_INT32)
        store_u32(at, (uint32_t)bits);
    else
        store_u64(at, bits);
    return at + value_size(member);
}

static bool write_row(bson_t *row, int64_t time_ms, const struct pair *const *fields, size_t count,
                      size_t size_max) {
    size_t size = ROW_FIRST_FIELD_OFFSET + 1;
    for (size_t i = 0; i < count; i++)
        size += 2 + (size_t)fields[i]->key.size + value_size(fields[i]);
    uint8_t *at = size <= size_max ? bson_reserve_buffer(row, (uint32_t)size) : NULL;
    if (!at)
        return false;
    store_u32(at, (uint32_t)size);
    at[4] = BSON_TYPE_DATE_TIME;
    store_u64(put_text(at + 5, (struct span){"time", 4}), (uint64_t)time_ms);
    at += ROW_FIRST_FIELD_OFFSET;
    for (size_t i = 0; i < count; i++)
        at = put_member(at, fields[i]);
    *at = 0;
    return true;
}

static bool is_degrees(const struct pair *member, const char *name, double most) {
    return member && same_key(member->key, (struct span){name, 3}) && is_number(member) &&
           member->real != 0 && fabs(member->real) <= most;
}

bool plain_json_build(const struct point_rules *rules, const char *text, size_t size, bson_t *row,
                      bool *has_device_time) {
    struct pair members[MEMBERS_MAX];
    if (prototype_has_sources(rules->prototype) || prototype_first_calculated(rules->prototype))
        return false;
    size_t count = scan_object(text, size, members);
    struct pair *by_role[ROLE_COUNT] = {0};
    for (struct pair *member = members; member < members + count; member++) {
        enum key_role role =
            point_key_role(rules->type, member->key.start, (size_t)member->key.size);
        if ((role != ROLE_FIELD && by_role[role]) ||
            (role != ROLE_TIME && !fits_unchanged(rules, member)))
            return false;
        by_role[role] = member;
    }
    int64_t time_ms = rules->arrival_ms;
    *has_device_time = by_role[ROLE_TIME] != NULL;
    if (count == 0 || (*has_device_time && !read_clock(rules, by_role[ROLE_TIME], &time_ms)))
        return false;
    const struct pair *fields[MEMBERS_MAX];
    size_t field_count = 0;
    struct pair *lat = by_role[ROLE_LATITUDE];
    struct pair *lon = by_role[ROLE_LONGITUDE];
    if (rules->type->kind == KIND_LOCATION) {
        if (!is_degrees(lat, "lat", 90) || !is_degrees(lon, "lon", 180))
            return false;
        lat->kind = lon->kind = SCALAR_REAL;
        fields[field_count++] = lat;
        fields[field_count++] = lon;
    }
    for (const struct pair *member = members; member < members + count; member++)
        if (member != by_role[ROLE_TIME] && member != lat && member != lon)
            fields[field_count++] = member;
    return field_count > 0 &&
           write_row(row, time_ms, fields, field_count, ring_point_size_max(rules->type->shape));
}
