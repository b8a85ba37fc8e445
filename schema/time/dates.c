#include "schema/time/dates.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/time/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

const char *const DATE_ORDER_NAMES[] = {"dmy", "mdy", "ymd", NULL};
static const char *const MONTHS[] = {"january",  "february", "march",  "april",     "may",
                                     "june",     "july",     "august", "september", "october",
                                     "november", "december", NULL};
static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday",    NULL};
static const char DIGITS[] = "0123456789";

/* Smaller numbers are row counts, years or spreadsheet days sooner than times in the early 1970s.
 */
#define EPOCH_MIN_MS (100000000 * SECOND_MS)
#define EPOCH_MAX_MS (4102444800 * SECOND_MS)

struct civil_time {
    int year, month, day, hour, minute, second, ms;
};

struct part {
    int value;
    int digits; /* 0 for a month's name */
};

static struct part take_number(const char **at, int digits_max) {
    struct part part = {0};
    for (; isdigit((unsigned char)**at) && part.digits < digits_max; part.digits++)
        part.value = part.value * 10 + (*(*at)++ - '0');
    return part;
}

/* Counts from 1. A name may be cut to three letters or more. */
static int take_name(const char **at, const char *const *names) {
    size_t length = 0;
    while (isalpha((unsigned char)(*at)[length]))
        length++;
    for (int i = 0; length >= 3 && names[i]; i++) {
        if (strncasecmp(*at, names[i], length) == 0) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

static bool take_word(const char **at, const char *word) {
    bool found = strncasecmp(*at, word, strlen(word)) == 0;
    *at += found ? strlen(word) : 0;
    return found;
}

static void skip_blanks(const char **at) {
    while (take_word(at, " ") || take_word(at, "\u00A0") || take_word(at, "\u202F"))
        continue;
}

static bool take_any(const char **at, const char *const *words) {
    for (; *words; words++)
        if (take_word(at, *words))
            return true;
    return false;
}

static bool take_parts(const char **at, struct part parts[3]) {
    if (take_name(at, WEEKDAYS))
        *at += strspn(*at, "., ");
    if (strspn(*at, DIGITS) >= 8) {
        for (int i = 0; i < 3; i++)
            parts[i] = take_number(at, i == 0 ? 4 : 2);
        return parts[0].value >= 1900 && parts[0].value < 2100;
    }
    for (int i = 0; i < 3; i++) {
        if (i > 0)
            *at += strspn(*at, "-/., ");
        parts[i] = take_number(at, 4);
        if (parts[i].digits == 3 || isdigit((unsigned char)**at) ||
            (parts[i].digits == 0 && !(parts[i].value = take_name(at, MONTHS))))
            return false;
        if (parts[i].digits > 0)
            (void)take_any(at, (const char *[]){"st", "nd", "rd", "th", "年", "月", "日", "년",
                                                "월", "일", NULL});
    }
    return true;
}

static bool take_date(const char **at, enum date_order order, struct civil_time *civil) {
    static const int PLACES[ORDER_COUNT][3] = {{2, 1, 0}, {2, 0, 1}, {0, 1, 2}};
    struct part parts[3];
    if (!take_parts(at, parts))
        return false;
    if (parts[0].digits == 4)
        order = ORDER_YMD;
    else if (parts[0].digits == 0)
        order = ORDER_MDY;
    else if (parts[1].digits == 0 && (order != ORDER_YMD || parts[2].digits == 4))
        order = ORDER_DMY;
    struct part year = parts[PLACES[order][0]];
    struct part month = parts[PLACES[order][1]];
    struct part day = parts[PLACES[order][2]];
    civil->year = year.digits == 4 ? year.value : year.value + (year.value < 70 ? 2000 : 1900);
    civil->month = month.value;
    civil->day = day.value;
    return year.digits >= 2 && month.digits <= 2 && day.digits >= 1 && day.digits <= 2;
}

static bool take_half_of_day(const char **at, bool *is_pm) {
    static const char *const BEFORE_NOON[] = {"am", "a.m.", "a. m.", "上午", "午前", "오전", NULL};
    static const char *const AFTER_NOON[] = {"pm", "p.m.", "p. m.", "下午", "午後", "오후", NULL};
    bool is_letter = **at && strchr("aApP", **at) && ((*at)[1] == '\0' || (*at)[1] == ' ');
    if ((*is_pm = take_any(at, AFTER_NOON) || (is_letter && take_word(at, "p"))))
        return true;
    return take_any(at, BEFORE_NOON) || (is_letter && take_word(at, "a"));
}

static bool take_clock(const char **at, bool is_joined, struct civil_time *civil) {
    static const char *const AFTER[3][7] = {
        {":", ".", "h", "時", "时", "시"}, {":", ".", "分", "분"}, {"秒", "초"}};
    bool is_pm = false;
    bool has_half = (unsigned char)**at >= 0x80 && take_half_of_day(at, &is_pm);
    skip_blanks(at);
    size_t run = strspn(*at, DIGITS);
    bool is_compact = run == 4 || run == 6 || (run == 2 && is_joined);
    civil->hour = take_number(at, 2).value;
    int *const smaller[] = {&civil->minute, &civil->second};
    size_t count = 0;
    for (; count < 2 && (is_compact ? isdigit((unsigned char)**at) : take_any(at, AFTER[count]));
         count++) {
        bool is_unit = (unsigned char)(*at)[-1] >= 0x80;
        if (is_unit)
            skip_blanks(at);
        struct part part = take_number(at, 2);
        *smaller[count] = part.value;
        if (part.digits == 0 ? !is_unit : part.digits == 1 && (*at)[-2] == '.')
            return false;
    }
    if (count == 2 && (take_word(at, ".") || take_word(at, ",")))
        for (int weight = 100; isdigit((unsigned char)**at); weight /= 10)
            civil->ms += (*(*at)++ - '0') * weight;
    (void)take_any(at, AFTER[2]);
    skip_blanks(at);
    if (!has_half && !take_half_of_day(at, &is_pm))
        return run > 0 && (count > 0 || is_compact);
    bool is_valid = run > 0 && civil->hour <= 12;
    civil->hour = civil->hour % 12 + (is_pm ? 12 : 0);
    return is_valid;
}

struct abbreviation {
    const char *name;
    int16_t minutes;
    bool needs_zone; /* it has other meanings */
};

// clang-format off
static const struct abbreviation ABBREVIATIONS[] = {
    {"WET", 0}, {"WEST", 60}, {"CET", 60}, {"CEST", 120}, {"MEZ", 60}, {"MESZ", 120}, {"EET", 120},
    {"EEST", 180}, {"MSK", 180}, {"WAT", 60}, {"CAT", 120}, {"SAST", 120}, {"EAT", 180},
    {"PKT", 300}, {"ICT", 420}, {"WIB", 420}, {"HKT", 480}, {"SGT", 480}, {"MYT", 480},
    {"PHT", 480}, {"JST", 540}, {"KST", 540}, {"AWST", 480}, {"ACST", 570}, {"ACDT", 630},
    {"AEST", 600}, {"AEDT", 660}, {"NZST", 720}, {"NZDT", 780}, {"IDT", 180}, {"BRT", -180},
    {"ART", -180}, {"NST", -210}, {"NDT", -150}, {"ADT", -180}, {"EST", -300}, {"EDT", -240},
    {"MST", -420}, {"MDT", -360}, {"PST", -480}, {"PDT", -420}, {"AKST", -540}, {"AKDT", -480},
    {"HST", -600},
    {"AST", -240, true}, {"AST", 180, true}, {"BST", 60, true}, {"BST", 360, true},
    {"CST", -360, true}, {"CST", 480, true}, {"CST", -300, true}, {"CDT", -300, true},
    {"CDT", -240, true}, {"GST", 240, true}, {"IST", 330, true}, {"IST", 60, true},
    {"IST", 120, true}, {"PST", 480, true},
};
// clang-format on

/* Where a time is read. */
struct setting {
    const struct zone *zone;
    int64_t near_ms;
    bool guesses; /* at an abbreviation that the zone does not explain */
};

/* The meaning that the zone has in winter or summer, or else the only one. NULL if neither. */
static const struct abbreviation *find_abbreviation(const char *name, struct setting setting,
                                                    int64_t ms) {
    const struct abbreviation *found = NULL;
    for (int third = 0; third < 3; third++) {
        for (const struct abbreviation *known = ABBREVIATIONS;
             known < ABBREVIATIONS + COUNT_OF(ABBREVIATIONS); known++) {
            if (strcasecmp(known->name, name) != 0)
                continue;
            if (setting.zone && zone_offset_ms(setting.zone, ms + third * 122 * DAY_MS) ==
                                    known->minutes * MINUTE_MS)
                return known;
            if (!found && (setting.guesses || !known->needs_zone))
                found = known;
        }
    }
    return found;
}

/* As "+2", "-0400" or "+5:30" after a time, with or without "UTC". */
static bool parse_offset(const char *at, int64_t *ms) {
    bool has_name = take_any(&at, (const char *[]){"UTC", "GMT", "Z", NULL});
    skip_blanks(&at);
    *ms = 0;
    if (*at != '+' && *at != '-')
        return has_name && !*at;
    int64_t sign = *at++ == '-' ? -1 : 1;
    struct part hours = take_number(&at, 2);
    (void)take_word(&at, ":");
    struct part minutes = take_number(&at, 2);
    *ms = sign * (hours.value * HOUR_MS + minutes.value * MINUTE_MS);
    /* As Go and JavaScript name the zone once more. */
    bool has_ended = !*at || strcmp(at, " UTC") == 0 || text_after(at, " (");
    return has_ended && hours.digits > 0 && hours.value < 24 && minutes.digits != 1 &&
           minutes.value < 60;
}

static bool parse_spelled(const char *at, enum date_order order, struct setting setting,
                          int64_t *ms) {
    struct civil_time civil = {0};
    if (!take_date(&at, order, &civil))
        return false;
    at += strspn(at, "Tt_,.:- ");
    (void)take_word(&at, "at ");
    if (*at && !take_clock(&at, isdigit((unsigned char)at[-1]), &civil))
        return false;
    skip_blanks(&at);
    bool ends_day = civil.hour == 24 && civil.minute + civil.second + civil.ms == 0;
    char iso[64];
    text_format(iso, sizeof iso, "%04d-%02d-%02dT%02d:%02d:%02d.%03d", civil.year, civil.month,
                civil.day, ends_day ? 0 : civil.hour, civil.minute, civil.second, civil.ms);
    if (!timestamp_parse(iso, NULL, 0, ms))
        return false;
    *ms += ends_day ? DAY_MS : 0;
    int64_t offset_ms = 0;
    if (!*at) {
        *ms = zone_to_utc(setting.zone, *ms, setting.near_ms);
    } else if (!parse_offset(at, &offset_ms)) {
        const struct abbreviation *known = find_abbreviation(at, setting, *ms);
        if (!known)
            return false;
        offset_ms = known->minutes * MINUTE_MS;
    }
    *ms -= offset_ms;
    return true;
}

static bool parse(const char *text, enum date_order order, struct setting setting, int64_t *ms) {
    size_t run = strspn(text, DIGITS);
    if (run == 4 && (text[4] == '-' || text[4] == '/') &&
        timestamp_parse(text, setting.zone, setting.near_ms, ms))
        return true;
    bool is_number = text[run] == '\0' || (run > 8 && text[run] == '.');
    /* 2025051712 is an hour, for as long as that many seconds lie in the future. */
    bool is_hour = run == 10 && is_number && timestamp_parse(text, NULL, 0, ms) &&
                   *ms > clock_wall_ms() + DAY_MS;
    if ((!is_number || is_hour || run == 8 || run == 12 || run == 14) &&
        parse_spelled(text, order, setting, ms))
        return true;
    /* 250517120000 is a date with a short year sooner than milliseconds in 1977. */
    return !(run == 12 && *text < '4') &&
           timestamp_parse(text, setting.zone, setting.near_ms, ms) && *ms >= EPOCH_MIN_MS &&
           *ms < EPOCH_MAX_MS;
}

bool date_parse(const char *text, enum date_order order, const struct zone *zone, int64_t near_ms,
                int64_t *ms) {
    return parse(text, order, (struct setting){zone, near_ms}, ms);
}

bool date_parse_roughly(const char *text, enum date_order order, int64_t *ms) {
    return parse(text, order, (struct setting){.guesses = true}, ms);
}

bool date_is_zone(const char *text) {
    return parse_offset(text, &(int64_t){0}) ||
           find_abbreviation(text, (struct setting){.guesses = true}, 0);
}

bool date_is_spelled(const char *text) {
    double number;
    int64_t ms;
    if (parse_real(text, &number))
        return false;
    for (int order = 0; order < ORDER_COUNT; order++)
        if (date_parse_roughly(text, (enum date_order)order, &ms))
            return true;
    return false;
}

bool date_is_time_of_day(const char *text) {
    struct civil_time civil = {0};
    double number;
    return !parse_real(text, &number) && !date_is_spelled(text) && take_clock(&text, false, &civil);
}
