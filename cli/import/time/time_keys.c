#include "cli/import/time/time_keys.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/time/dates.h"
#include "schema/types/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

/* In order of preference, and with letters only. */
static const char *const USUAL_NAMES[] = {
    "time",        "ts",        "timestamp",      "datetime", "date",     "zeitstempel",
    "datum",       "zeit",      "uhrzeit",        "heure",    "hora",     "ora",
    "tijd",        "localtime", "timeofday",      "epoch",    "unixtime", "createdat",
    "lastchanged", "日時",      "日期",           "时间",     "時間",     "時刻",
    "messdatum",   "yyyymmdd",  "timestampstart", "dt",       "t",        NULL};

static const char *const PART_NAMES[TIME_PARTS][8] = {
    [TIME_YEAR] = {"year", "yr", "yy", "yyyy", "jahr"},
    [TIME_MONTH] = {"month", "mo", "mon", "mm", "monat"},
    [TIME_DAY] = {"day", "dy", "dd", "da", "tag"},
    [TIME_DAY_OF_YEAR] = {"doy", "dayofyear", "jday", "julianday"},
    [TIME_CLOCK] = {"hour", "hr", "hh", "hhmm", "stunde"},
    [TIME_MINUTE] = {"minute", "minutes", "min", "mm", "mn", "mi"},
    [TIME_SECOND] = {"second", "seconds", "sec", "ss", "sekunde"},
};

void time_bare_name(const char *name, char letters[BARE_NAME_SIZE]) {
    size_t length = 0;
    for (; *name && !strchr("([,", *name) && length < BARE_NAME_SIZE - 1; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            letters[length++] = *name;
    letters[length] = '\0';
}

/* -1 for a name that is not among them. A zone at either end does not count. */
static int rank_among(const char *const *names, const char *name) {
    char letters[BARE_NAME_SIZE];
    time_bare_name(name, letters);
    size_t length = strlen(letters);
    if (length > 3 && (strcasecmp(letters + length - 3, "utc") == 0 ||
                       strcasecmp(letters + length - 3, "gmt") == 0))
        letters[length - 3] = '\0';
    return text_find_word(names, letters + (strncasecmp(letters, "utc", 3) == 0 ? 3 : 0));
}

static int rank_of(const char *name) {
    return rank_among(USUAL_NAMES, name);
}

static bool is_named_as(enum time_part part, const char *name) {
    return rank_among(PART_NAMES[part], name) >= 0;
}

bool time_is_usual_name(const char *name) {
    /* A lone T is more often a temperature, and dT a difference. */
    return strlen(name) > 1 && strcasecmp(name, "dt") != 0 && rank_of(name) >= 0;
}

struct member time_find_member(json_t *values, const char *key) {
    struct member member = member_at_path(values, key);
    return member.value ? member : member_among(values, (const char *[]){key, NULL});
}

static bool is_time(const char *text) {
    int64_t ms;
    return text && (date_is_spelled(text) || date_parse(text, ORDER_DMY, NULL, 0, &ms));
}

static bool is_day_number(const char *text) {
    return text && epoch_suspect(text) == EPOCH_EXCEL;
}

static void remember(struct time_keys *keys, enum time_part part, const char *key) {
    text_format(keys->of[part], sizeof keys->of[part], "%s", key);
}

static void forget_all(struct time_keys *keys) {
    for (enum time_part part = 0; part < TIME_PARTS; part++)
        keys->of[part][0] = '\0';
}

static bool finds_all(const struct time_keys *keys, json_t *values) {
    for (enum time_part part = 0; part < TIME_HALF_OF_DAY; part++)
        if (keys->of[part][0] && !time_find_member(values, keys->of[part]).value)
            return false;
    return true;
}

/* From the largest part down: a date or its parts, and then a time of day or its parts. */
static bool locate_named(struct time_keys *keys, json_t *values, struct error *error) {
    remember(keys, TIME_DATE, keys->named);
    if (finds_all(keys, values))
        return true;
    forget_all(keys);
    const char *at = keys->named;
    for (enum time_part part = TIME_DATE; *at && part < TIME_HALF_OF_DAY; at += *at == ',') {
        char key[FIELD_NAME_MAX + 1];
        char digits[REAL_TEXT_SIZE];
        at += strspn(at, " ");
        text_format(key, sizeof key, "%s", at);
        key[strcspn(key, ",")] = '\0';
        at += strcspn(at, ",");
        const char *text = value_text(time_find_member(values, key).value, digits);
        if (part == TIME_DATE && *at && text && *text && strlen(text) <= 4)
            part = TIME_YEAR;
        if (part == TIME_MONTH && is_named_as(TIME_DAY_OF_YEAR, key))
            part = TIME_DAY_OF_YEAR;
        remember(keys, part, key);
        part = part == TIME_DATE || part == TIME_DAY ? TIME_CLOCK : part + 1;
    }
    bool is_found = !*at && time_keys_main(keys)[0] && finds_all(keys, values);
    if (!is_found)
        forget_all(keys);
    return is_found || FAIL(error, "there is no \"%s\", which --time-column names", keys->named);
}

/* Without the ".0" that some programs write. */
static int whole_length(const char *text) {
    size_t digits = strspn(text, "0123456789");
    return (int)(strcmp(text + digits, ".0") == 0 ? digits : strnlen(text, TIME_TEXT_SIZE));
}

static bool is_duration_name(const char *name) {
    const char *unit = strpbrk(name, "([");
    return unit && text_find_word((const char *[]){"s)", "s]", "ms)", "ms]", "sec)", "min)", NULL},
                                  unit + 1) >= 0;
}

/* "min" may be a minimum, so it counts only straight after the hour, and with no "max". */
static void locate_below_hour(struct time_keys *keys, json_t *values) {
    const char *previous = "";
    bool has_maximum = member_among(values, (const char *[]){"max", NULL}).key != NULL;
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        for (enum time_part part = TIME_MINUTE; part <= TIME_SECOND; part++)
            if (keys->of[part - 1][0] && !(has_maximum && strcasecmp(key, "min") == 0) &&
                (strcmp(previous, keys->of[part - 1]) == 0
                     ? is_named_as(part, key)
                     : rank_among(PART_NAMES[part], key) == 0))
                remember(keys, part, key);
        previous = key;
    }
}

/* A date without a time of day takes that from other keys. */
static bool locate_clock(struct time_keys *keys, json_t *values, struct error *error) {
    char digits[REAL_TEXT_SIZE];
    const char *main = time_keys_main(keys);
    const char *date = value_text(time_find_member(values, main).value, digits);
    if (!date || strchr(date, ':') || (strlen(date) > 8 && !date_is_spelled(date)))
        return true;
    const char *usual = NULL;
    const char *unusual = NULL;
    bool is_hour = false;
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        const char *text = value_text(value, digits);
        if (!text || strcasecmp(key, main) == 0)
            continue;
        if (is_duration_name(key))
            continue;
        if (time_is_usual_name(key)
                ? (!usual || !time_is_usual_name(usual)) && !is_time(text) && !is_day_number(text)
                : !usual && is_named_as(TIME_CLOCK, key)) {
            usual = key;
            is_hour = whole_length(text) <= 2;
        } else if (text_find_word((const char *[]){"AM", "PM", NULL}, text) >= 0) {
            remember(keys, TIME_HALF_OF_DAY, key);
        } else if (!unusual && date_is_time_of_day(text)) {
            unusual = key;
        }
    }
    if (usual && !keys->of[TIME_CLOCK][0]) {
        remember(keys, TIME_CLOCK, usual);
        if (is_hour)
            locate_below_hour(keys, values);
    }
    return usual || !unusual || keys->named ||
           FAIL(error,
                "\"%s\" may be the time of day; give --time-column \"%s,%s\" if it is, or else "
                "\"%s\"",
                unusual, main, unusual, main);
}

static bool locate_date_parts(struct time_keys *keys, json_t *values) {
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value)
        for (enum time_part part = TIME_YEAR; part <= TIME_DAY_OF_YEAR; part++)
            if (!keys->of[part][0] && is_named_as(part, key))
                remember(keys, part, key);
    bool has_month =
        keys->of[TIME_MONTH][0] && (keys->of[TIME_DAY][0] || !keys->of[TIME_DAY_OF_YEAR][0]);
    keys->of[has_month ? TIME_DAY_OF_YEAR : TIME_MONTH][0] = '\0';
    if (keys->of[TIME_YEAR][0] && (has_month || keys->of[TIME_DAY_OF_YEAR][0]))
        return true;
    forget_all(keys);
    return false;
}

static bool locate_by_looks(struct time_keys *keys, json_t *values, struct error *error) {
    const char *dated[2] = {NULL};
    const char *usual = NULL;
    const char *counted = NULL;
    const char *best = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        char digits[REAL_TEXT_SIZE];
        const char *text = value_text(value, digits);
        if (!text)
            continue;
        if (!usual && time_is_usual_name(key))
            usual = key;
        if (!counted && time_is_usual_name(key) && is_day_number(text))
            counted = key;
        if (rank_of(key) >= 0 && is_time(text) && (!best || rank_of(key) < rank_of(best)))
            best = key;
        if (!dated[1] && date_is_spelled(text))
            dated[dated[0] != NULL] = key;
    }
    if (!best && !dated[0] && locate_date_parts(keys, values))
        return true;
    if (!best && dated[1])
        return FAIL(error, "both \"%s\" and \"%s\" hold dates; choose with --time-column", dated[0],
                    dated[1]);
    best = best ? best : dated[0];
    best = best ? best : counted;
    if (!best && !usual)
        return FAIL(error, "no date or time was found; name its column with --time-column");
    remember(keys, TIME_DATE, best ? best : usual);
    keys->is_guess = !best;
    return true;
}

bool time_keys_locate(struct time_keys *keys, json_t *values, struct error *error) {
    if (time_keys_main(keys)[0] && !keys->is_guess && finds_all(keys, values))
        return true;
    forget_all(keys);
    keys->is_guess = false;
    for (size_t i = json_array_size(keys->paths); i-- > 0;)
        if (time_find_member(values, json_string_value(json_array_get(keys->paths, i))).value)
            remember(keys, TIME_DATE, json_string_value(json_array_get(keys->paths, i)));
    if (keys->named ? !locate_named(keys, values, error)
                    : !keys->of[TIME_DATE][0] && !locate_by_looks(keys, values, error))
        return false;
    if (keys->is_guess || locate_clock(keys, values, error))
        return true;
    forget_all(keys);
    return false;
}

static size_t join_date_parts(const char *const *texts, char out[TIME_TEXT_SIZE]) {
    int64_t year;
    int64_t day;
    if (!parse_integer(texts[TIME_YEAR], &year) || year < 0 || year > 9999)
        return text_format(out, TIME_TEXT_SIZE, "%.40s", texts[TIME_YEAR]);
    if (year < 100)
        year += year < 70 ? 2000 : 1900;
    size_t length = text_format(out, TIME_TEXT_SIZE, "%04" PRId64 "-%.20s-%.20s", year,
                                texts[TIME_MONTH] ? texts[TIME_MONTH] : "01",
                                texts[TIME_DAY] ? texts[TIME_DAY] : "01");
    if (!texts[TIME_DAY_OF_YEAR])
        return length;
    int64_t ms;
    text_format(out, TIME_TEXT_SIZE, "%04" PRId64 "-01-01", year);
    if (!parse_integer(texts[TIME_DAY_OF_YEAR], &day) || day < 1 || day > 366 ||
        !timestamp_parse(out, NULL, 0, &ms))
        return text_format(out, TIME_TEXT_SIZE, "%" PRId64 ", day %.20s", year,
                           texts[TIME_DAY_OF_YEAR]);
    timestamp_format(ms + (day - 1) * DAY_MS, out);
    return strlen("2025-05-17");
}

static void join_clock(const struct time_keys *keys, const char *const *texts, char *out,
                       size_t size) {
    const char *clock = texts[TIME_CLOCK];
    size_t digits = clock[strspn(clock, "0123456789")] ? 0 : strlen(clock);
    size_t length;
    if (texts[TIME_MINUTE])
        length = text_format(out, size, " %s:%s:%s", clock, texts[TIME_MINUTE],
                             texts[TIME_SECOND] ? texts[TIME_SECOND] : "0");
    else if (digits == 3 || (digits > 0 && digits < 3 && keys->clock_is_compact))
        length = text_format(out, size, " %s%s", &"0000"[digits], clock);
    else
        length = text_format(out, size, " %s%s", clock, digits == 1 || digits == 2 ? ":00" : "");
    if (texts[TIME_HALF_OF_DAY])
        text_format(out + length, size - length, " %s", texts[TIME_HALF_OF_DAY]);
}

const char *time_keys_join(const struct time_keys *keys, enum epoch epoch, json_t *values,
                           struct member parts[TIME_PARTS], char out[TIME_TEXT_SIZE]) {
    const char *texts[TIME_PARTS];
    char digits[TIME_PARTS][REAL_TEXT_SIZE];
    for (enum time_part part = 0; part < TIME_PARTS; part++) {
        bool is_wanted = keys->of[part][0] && (part <= TIME_CLOCK || parts[TIME_CLOCK].value);
        parts[part] = is_wanted ? time_find_member(values, keys->of[part]) : (struct member){0};
        texts[part] = is_wanted ? value_text(parts[part].value, digits[part]) : NULL;
        if (part != TIME_DATE && json_is_string(parts[part].value) &&
            strcmp(texts[part] + whole_length(texts[part]), ".0") == 0) {
            text_format(digits[part], REAL_TEXT_SIZE, "%.*s", whole_length(texts[part]),
                        texts[part]);
            texts[part] = digits[part];
        }
    }
    if (json_is_string(parts[TIME_DATE].value) && !texts[TIME_CLOCK] && epoch == EPOCH_UNIX)
        return texts[TIME_DATE];
    int64_t ms;
    int64_t fraction;
    size_t length;
    if (texts[TIME_YEAR]) {
        length = join_date_parts(texts, out);
    } else if (texts[TIME_DATE] && epoch != EPOCH_UNIX &&
               epoch_read(epoch, texts[TIME_DATE], &ms)) {
        /* A spreadsheet's time of day is the fraction of a day. */
        int64_t midnight = 0;
        if (epoch == EPOCH_EXCEL && texts[TIME_CLOCK] && *texts[TIME_CLOCK] == '0' &&
            epoch_read(epoch, texts[TIME_CLOCK], &fraction) && epoch_read(epoch, "0", &midnight) &&
            fraction - midnight < DAY_MS && !texts[TIME_MINUTE]) {
            ms += fraction - midnight;
            texts[TIME_CLOCK] = NULL;
        }
        epoch_format(epoch, ms, out);
        length = texts[TIME_CLOCK] ? strlen("2025-05-17") : strlen(out);
    } else {
        length =
            text_format(out, TIME_TEXT_SIZE / 2, "%s", texts[TIME_DATE] ? texts[TIME_DATE] : "");
    }
    out[length] = '\0';
    if (texts[TIME_CLOCK] && length > 0)
        join_clock(keys, texts, out + length, TIME_TEXT_SIZE - length);
    return out;
}
