#include "cli/import/timing.h"

#include "base/text.h"
#include "schema/types/value.h"

#include <ctype.h>
#include <strings.h>

enum { TIME_TEXT_SIZE = 96 };

/* In order of preference, and with letters only. */
static const char *const USUAL_NAMES[] = {
    "time",      "ts",      "timestamp", "datetime",  "date",        "zeitstempel", "datum",
    "zeit",      "uhrzeit", "heure",     "hora",      "ora",         "tijd",        "localtime",
    "timeofday", "epoch",   "unixtime",  "createdat", "lastchanged", "t",           NULL};

/* "Date/Time (UTC)" counts as "datetime". -1 for a name that is not usual. */
static int rank_of(const char *name) {
    char letters[16];
    size_t length = 0;
    for (; *name && !strchr("([,", *name) && length < sizeof letters - 1; name++)
        if (isalnum((unsigned char)*name) || (unsigned char)*name >= 0x80)
            letters[length++] = *name;
    letters[length] = '\0';
    if (length > 3 && strcasecmp(letters + length - 3, "utc") == 0)
        letters[length - 3] = '\0';
    return text_find_word(USUAL_NAMES, letters);
}

bool timing_is_usual_name(const char *name) {
    /* A lone T is more often a temperature. */
    return strlen(name) > 1 && rank_of(name) >= 0;
}

static struct member find(json_t *values, const char *key) {
    struct member member = member_at_path(values, key);
    return member.value ? member : member_among(values, (const char *[]){key, NULL});
}

static bool is_time(const char *text) {
    int64_t ms;
    return date_is_spelled(text) || date_parse(text, ORDER_DMY, NULL, 0, &ms);
}

static void remember(char kept[FIELD_NAME_MAX + 1], const char *key) {
    text_format(kept, FIELD_NAME_MAX + 1, "%s", key);
}

static bool locate_named(struct timing *timing, json_t *values, struct error *error) {
    remember(timing->key, timing->named);
    char *comma = find(values, timing->key).value ? NULL : strchr(timing->key, ',');
    if (comma) {
        remember(timing->clock_key, comma + 1);
        *comma = '\0';
    }
    return (find(values, timing->key).value && (!comma || find(values, timing->clock_key).value)) ||
           FAIL(error, "there is no \"%s\", which --time-column names", timing->named);
}

static bool is_hour_name(const char *key) {
    return text_find_word((const char *[]){"hour", "hr", "stunde", NULL}, key) >= 0;
}

/* A date without a time of day takes that from another key. */
static bool locate_clock(struct timing *timing, json_t *values, struct error *error) {
    char digits[REAL_TEXT_SIZE];
    const char *date = value_text(find(values, timing->key).value, digits);
    if (!date || strchr(date, ':') || (strlen(date) > 8 && !date_is_spelled(date)))
        return true;
    const char *usual = NULL;
    const char *unusual = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        const char *text = value_text(value, digits);
        if (!text || strcasecmp(key, timing->key) == 0)
            continue;
        if (timing_is_usual_name(key) ? !is_time(text) : !usual && is_hour_name(key))
            usual = key;
        else if (text_find_word((const char *[]){"AM", "PM", NULL}, text) >= 0)
            remember(timing->meridiem_key, key);
        else if (date_is_time_of_day(text))
            unusual = key;
    }
    if (usual && !timing->clock_key[0])
        remember(timing->clock_key, usual);
    return usual || !unusual || timing->named ||
           FAIL(error,
                "\"%s\" may be the time of day; give --time-column \"%s,%s\" if it is, or else "
                "\"%s\"",
                unusual, timing->key, unusual, timing->key);
}

static bool locate_by_looks(struct timing *timing, json_t *values, struct error *error) {
    const char *dated[2] = {NULL};
    const char *usual = NULL;
    const char *best = NULL;
    const char *key;
    json_t *value;
    json_object_foreach (values, key, value) {
        char digits[REAL_TEXT_SIZE];
        const char *text = value_text(value, digits);
        if (!text)
            continue;
        if (!usual && timing_is_usual_name(key))
            usual = key;
        if (rank_of(key) >= 0 && is_time(text) && (!best || rank_of(key) < rank_of(best)))
            best = key;
        if (!dated[1] && date_is_spelled(text))
            dated[dated[0] != NULL] = key;
    }
    if (!best && dated[1])
        return FAIL(error, "both \"%s\" and \"%s\" hold dates; choose with --time-column", dated[0],
                    dated[1]);
    best = best ? best : dated[0];
    if (!best && !usual)
        return FAIL(error, "no date or time was found; name its column with --time-column");
    remember(timing->key, best ? best : usual);
    timing->is_guess = !best;
    return true;
}

bool timing_locate(struct timing *timing, json_t *values, struct error *error) {
    if (timing->key[0] && !timing->is_guess && find(values, timing->key).value &&
        (!timing->clock_key[0] || find(values, timing->clock_key).value))
        return true;
    timing->key[0] = timing->clock_key[0] = timing->meridiem_key[0] = '\0';
    timing->is_guess = false;
    for (size_t i = json_array_size(timing->paths); i-- > 0;)
        if (find(values, json_string_value(json_array_get(timing->paths, i))).value)
            remember(timing->key, json_string_value(json_array_get(timing->paths, i)));
    if (timing->named ? !locate_named(timing, values, error)
                      : !timing->key[0] && !locate_by_looks(timing, values, error))
        return false;
    if (timing->is_guess || locate_clock(timing, values, error))
        return true;
    timing->key[0] = '\0';
    return false;
}

/* The members that make up the time: date, time of day, and AM or PM. */
enum { PART_COUNT = 3 };

static const char *join(const struct timing *timing, json_t *values,
                        struct member parts[PART_COUNT], char out[TIME_TEXT_SIZE]) {
    const char *keys[PART_COUNT] = {timing->key, timing->clock_key, timing->meridiem_key};
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] = keys[i][0] && (i == 0 || parts[i - 1].value) ? find(values, keys[i])
                                                                : (struct member){0};
    if (json_is_string(parts[0].value) && !parts[1].value)
        return json_string_value(parts[0].value);
    *out = '\0';
    for (size_t i = 0, length = 0; i < PART_COUNT; i++) {
        char digits[REAL_TEXT_SIZE];
        const char *text = value_text(parts[i].value, digits);
        bool is_hour = i == 1 && text && *text && strlen(text) <= 2;
        if (text)
            length += text_format(out + length, TIME_TEXT_SIZE - length, "%s%s%s", i > 0 ? " " : "",
                                  text, is_hour ? ":00" : "");
    }
    return out;
}

static bool names_no_zone(const char *text, enum date_order order, int64_t as_utc) {
    struct zone *other = NULL;
    struct error unused;
    int64_t ms;
    bool differs = zone_open("+01:00", &other, &unused) && date_parse(text, order, other, 0, &ms) &&
                   ms != as_utc;
    zone_free(other);
    return differs;
}

void timing_survey(struct timing *timing, const struct record *record) {
    struct error unused;
    if (!timing_locate(timing, record->values, &unused))
        return;
    char joined[TIME_TEXT_SIZE];
    const char *text = join(timing, record->values, (struct member[PART_COUNT]){{0}}, joined);
    int64_t previous = INT64_MIN;
    for (int order = 0; order < ORDER_COUNT; order++) {
        int64_t ms;
        if (!date_parse(text, (enum date_order)order, NULL, 0, &ms))
            continue;
        if (timing->fitting[order]++ == 0) {
            timing->first_ms[order] = ms;
            timing->is_local = names_no_zone(text, (enum date_order)order, ms);
        }
        timing->last_ms[order] = ms;
        if (previous != INT64_MIN && ms != previous) {
            timing->mixes_day_and_month = timing->mixes_day_and_month || order == ORDER_MDY;
            timing->has_hyphens = text[2] == '-' && isdigit((unsigned char)text[3]);
            if (!timing->doubtful[0]) {
                text_format(timing->doubtful, sizeof timing->doubtful, "%s", text);
                timing->doubtful_line = record->line;
            }
        }
        previous = ms;
    }
}

static int64_t span_under(const struct timing *timing, int order) {
    return llabs(timing->last_ms[order] - timing->first_ms[order]);
}

bool timing_settle(const struct timing *timing, int *order, struct error *error) {
    if ((*order = timing->order) >= 0)
        return true;
    const int64_t *fitting = timing->fitting;
    *order = fitting[ORDER_MDY] > fitting[ORDER_DMY] ? ORDER_MDY : ORDER_DMY;
    bool is_tied = fitting[ORDER_MDY] == fitting[ORDER_DMY] && timing->mixes_day_and_month;
    /* A short year seldom comes first, so that is only a doubt if something speaks for it. */
    bool may_start_with_year =
        fitting[ORDER_YMD] == fitting[*order] && timing->doubtful[0] &&
        (timing->has_hyphens || span_under(timing, ORDER_YMD) < span_under(timing, *order) / 2);
    if (fitting[ORDER_YMD] > fitting[*order])
        *order = ORDER_YMD;
    return *order == ORDER_YMD || !(is_tied || may_start_with_year) ||
           FAIL(error,
                "line %zu: day and month are ambiguous in dates like \"%s\"; give --date-order "
                "dmy, mdy or ymd",
                timing->doubtful_line, timing->doubtful);
}

bool timing_zone_in_name(const struct timing *timing, struct zone **zone, struct error *error) {
    const char *name = timing->clock_key[0] ? timing->clock_key : timing->key;
    const char *universal = strstr(name, "GMT") ? strstr(name, "GMT") : strstr(name, "UTC");
    const char *word =
        universal ? universal + 3 + strspn(universal + 3, " ") : name + strcspn(name, "([");
    word += !universal && *word;
    size_t capitals = strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool is_offset = universal && (*word == '+' || *word == '-');
    if (!is_offset && (universal || capitals < 3 || word[capitals - 1] != 'T'))
        return true;
    char offset[16];
    int size = (int)strspn(word + 1, "0123456789:");
    text_format(offset, sizeof offset, "%c%s%.*s%s", *word,
                strcspn(word + 1, ":)] ") == 1 ? "0" : "", size, word + 1, size <= 2 ? ":00" : "");
    return (is_offset && zone_open(offset, zone, error)) ||
           FAIL(error,
                "the column \"%s\" names a time zone; give it with --zone, as in Europe/Berlin or "
                "-04:00",
                name);
}

bool timing_read(const struct timing *timing, struct reading *reading, int64_t near_ms,
                 struct error *error) {
    struct member parts[PART_COUNT];
    char joined[TIME_TEXT_SIZE];
    const char *text = join(timing, reading->values, parts, joined);
    if (!date_parse(text, (enum date_order)timing->order, timing->zone, near_ms, &reading->time_ms))
        return *text ? FAIL(error, "\"%.60s\" is not a date and time", text)
                     : FAIL(error, "the time is missing");
    for (size_t i = 0; i < PART_COUNT; i++)
        reading_use(reading, parts[i]);
    return reading->has_time = true;
}
