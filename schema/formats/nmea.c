/* The RMC and GGA sentences of NMEA 0183. Two of the same second make one point. */
#include "schema/formats/payload.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "schema/time/timestamp.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SENTENCE_SIZE = 256, PARTS_MAX = 24, PARTS_NEEDED = 10 };

struct sentence {
    char text[SENTENCE_SIZE];
    const char *parts[PARTS_MAX];
    size_t count;
};

struct track {
    json_t *readings;
    json_t *values; /* of the last reading */
    int64_t time_of_day;
    int64_t near_ms; /* GGA has no date, so it takes the day that puts it nearest to this */
};

static bool split(const char *line, size_t size, struct sentence *sentence, struct error *error) {
    if (size >= SENTENCE_SIZE || (*line != '$' && *line != '!'))
        return FAIL(error, "not an NMEA sentence");
    if (size < 4 || line[size - 3] != '*' || !isxdigit((unsigned char)line[size - 2]) ||
        !isxdigit((unsigned char)line[size - 1]))
        return FAIL(error, "the NMEA checksum is missing");
    memcpy(sentence->text, line, size);
    sentence->text[size] = sentence->text[size - 3] = '\0';
    unsigned long sum = 0;
    for (size_t i = 1; i < size - 3; i++)
        sum ^= (unsigned char)line[i];
    if (sum != strtoul(sentence->text + size - 2, NULL, 16))
        return FAIL(error, "the NMEA checksum does not match: the sentence gives %02lX", sum);
    sentence->count = 0;
    for (char *rest = sentence->text + 1; rest && sentence->count < PARTS_MAX;)
        sentence->parts[sentence->count++] = strsep(&rest, ",");
    return true;
}

static bool set_number(json_t *values, const char *name, const char *text) {
    int64_t integer;
    double real;
    if (parse_integer(text, &integer))
        return json_object_set_new(values, name, json_integer(integer)) == 0;
    return !*text ||
           (parse_real(text, &real) && json_object_set_new(values, name, json_real(real)) == 0);
}

/* `parts` are ddmm.mmmm and a hemisphere, whose letters are given positive first. */
static bool set_degrees(json_t *values, const char *name, const char *const *parts,
                        const char *letters) {
    double packed;
    if (!parse_real(parts[0], &packed) || packed < 0 || packed > 1e5 || fmod(packed, 100) >= 60 ||
        strlen(parts[1]) != 1 || !strchr(letters, *parts[1]))
        return false;
    /* Ten decimals are a hundredth of a millimetre; more would be noise of the division. */
    double degrees = round((floor(packed / 100) + fmod(packed, 100) / 60) * 1e10) / 1e10;
    return json_object_set_new(values, name,
                               json_real(*parts[1] == *letters ? degrees : -degrees)) == 0;
}

static bool read_time(const char *time, const char *date, int64_t *ms) {
    char text[64];
    if (strlen(time) < 6 || strlen(date) != 6)
        return false;
    text_format(text, sizeof text, "%s%.2s-%.2s-%.2sT%.2s:%.2s:%.12sZ",
                date[4] >= '7' ? "19" : "20", date + 4, date + 2, date, time, time + 2, time + 4);
    return timestamp_parse(text, NULL, 0, ms);
}

static bool add_fix(struct track *track, const char *time, const char *date, json_t *values) {
    int64_t time_of_day;
    int64_t near_ms = track->near_ms;
    if (!read_time(time, "010170", &time_of_day) || (*date && !read_time(time, date, &near_ms)))
        return false;
    track->near_ms = near_ms;
    int64_t ms = (near_ms - time_of_day + DAY_MS / 2) / DAY_MS * DAY_MS + time_of_day;
    if (!track->values || time_of_day != track->time_of_day) {
        track->values = json_object();
        track->time_of_day = time_of_day;
        if (json_array_append_new(track->readings,
                                  json_pack("{so}", WRAPPED_VALUES, track->values)) != 0) {
            track->values = NULL;
            return false;
        }
    }
    json_t *reading = json_array_get(track->readings, json_array_size(track->readings) - 1);
    return json_object_update(track->values, values) == 0 &&
           json_object_set_new(reading, WRAPPED_TIME, json_integer(ms)) == 0;
}

static bool add_rmc(struct track *track, const char *const *parts, json_t *values) {
    return strcmp(parts[2], "V") == 0 ||
           (set_degrees(values, "lat", parts + 3, "NS") &&
            set_degrees(values, "lon", parts + 5, "EW") &&
            set_number(values, "speed_kn", parts[7]) && set_number(values, "course", parts[8]) &&
            add_fix(track, parts[1], parts[9], values));
}

static bool add_gga(struct track *track, const char *const *parts, json_t *values) {
    return strspn(parts[6], "0") == strlen(parts[6]) ||
           (set_degrees(values, "lat", parts + 2, "NS") &&
            set_degrees(values, "lon", parts + 4, "EW") &&
            set_number(values, "satellites", parts[7]) && set_number(values, "hdop", parts[8]) &&
            set_number(values, "altitude", parts[9]) && add_fix(track, parts[1], "", values));
}

static bool add_sentence(struct track *track, const char *line, size_t size, struct error *error) {
    struct sentence sentence;
    if (!split(line, size, &sentence, error))
        return false;
    const char *address = sentence.parts[0];
    const char *name = strlen(address) == 5 && *address != 'P' ? address + 2 : "";
    bool is_rmc = strcmp(name, "RMC") == 0;
    if (!is_rmc && strcmp(name, "GGA") != 0)
        return true;
    json_t *values = json_object();
    bool ok = sentence.count >= PARTS_NEEDED &&
              (is_rmc ? add_rmc : add_gga)(track, sentence.parts, values);
    json_decref(values);
    return ok || FAIL(error, "the fields of the %s sentence cannot be read", name);
}

json_t *format_parse_nmea(struct payload *payload, struct error *error) {
    struct track track = {json_array(), NULL, 0, payload->arrival_ms};
    bool ok = track.readings || FAIL_MEMORY(error);
    for (size_t at = 0, number = 1; ok && at < payload->size; number++) {
        const char *line = payload->bytes + at;
        const char *end = memchr(line, '\n', payload->size - at);
        size_t size = end ? (size_t)(end - line) : payload->size - at;
        at += size + 1;
        text_trim(&line, &size);
        struct error cause;
        size_t before = json_array_size(track.readings);
        if (size > 0 && !add_sentence(&track, line, size, &cause))
            problems_add(payload->problems, "line %zu: %s", number, cause.message);
        ok = json_array_size(track.readings) == before ||
             format_weigh(payload, WEIGHT_WRAPPING + 7 * (WEIGHT_KEY + WEIGHT_NUMBER), error);
    }
    return format_result(track.readings, ok);
}
