#include "schema/decode/point.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/decode/calculated.h"
#include "schema/pages/ring.h"
#include "schema/time/dates.h"
#include "schema/time/timestamp.h"
#include "schema/types/value.h"
#include "schema/values/row.h"

#include <math.h>
#include <strings.h>

/* Each list is in order of preference. */
static const char *const LATITUDE_KEYS[] = {"lat", "latitude", NULL};
static const char *const LONGITUDE_KEYS[] = {"lon", "lng", "long", "longitude", NULL};

struct clock_reading {
    struct member member;
    size_t rank;
    bool believed;
    int64_t ms;
};

static bool is_one_of(const char *const *keys, const char *key, size_t length) {
    for (; *keys; keys++)
        if (strlen(*keys) == length && strncasecmp(*keys, key, length) == 0)
            return true;
    return false;
}

enum key_role point_key_role(const struct device_type *type, const char *key, size_t length) {
    int initial = key[0] | 0x20;
    if (initial == 't' && is_one_of(TIME_KEYS, key, length))
        return ROLE_TIME;
    if (initial != 'l' || type->kind != KIND_LOCATION)
        return ROLE_FIELD;
    if (is_one_of(LATITUDE_KEYS, key, length))
        return ROLE_LATITUDE;
    return is_one_of(LONGITUDE_KEYS, key, length) ? ROLE_LONGITUDE : ROLE_FIELD;
}

bool point_believes_clock(const struct point_rules *rules, int64_t ms) {
    /* A broker that does not know the date cannot say what is in the future. */
    const int64_t year_2100 = 4102444800000;
    int64_t now =
        rules->arrival_ms < CLOCK_SET_MS ? year_2100 : rules->arrival_ms + rules->clock_lag_ms;
    return ms >= rules->type->clock_earliest_ms && ms <= now + rules->type->clock_ahead_ms;
}

static bool read_time(const struct point_rules *rules, json_t *value, int64_t *ms) {
    const struct device_type *type = rules->type;
    char digits[REAL_TEXT_SIZE];
    const char *text = type->date_order < 0 ? NULL : value_text(value, digits);
    if (text &&
        date_parse(text, (enum date_order)type->date_order, type->zone, rules->arrival_ms, ms))
        return true;
    if (type->infers_zone && rules->offsets.find && json_is_string(value) &&
        timestamp_parse_local(json_string_value(value), ms)) {
        *ms -= rules->offsets.find(rules->offsets.context, rules->device, *ms, rules->arrival_ms);
        return true;
    }
    if (json_is_integer(value)) {
        *ms = timestamp_from_integer(json_integer_value(value));
        return true;
    }
    if (json_is_real(value))
        return timestamp_from_real(json_real_value(value), ms);
    return json_is_string(value) &&
           timestamp_parse(json_string_value(value), type->zone, rules->arrival_ms, ms);
}

/* Of several time keys, one that holds a believable time wins. */
static void consider_clock(const struct point_rules *rules, struct member member, size_t rank,
                           struct clock_reading *best) {
    if (!member.value || json_is_object(member.value) || json_is_array(member.value))
        return;
    int64_t ms;
    bool believed = read_time(rules, member.value, &ms) && point_believes_clock(rules, ms);
    if (!best->member.value || believed > best->believed ||
        (believed == best->believed && rank < best->rank))
        *best = (struct clock_reading){member, rank, believed, believed ? ms : rules->arrival_ms};
}

static void consider_time_keys(const struct point_rules *rules, json_t *object, size_t first_rank,
                               struct clock_reading *best) {
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        int rank = text_find_word(TIME_KEYS, key);
        if (rank >= 0)
            consider_clock(rules, (struct member){key, value}, first_rank + (size_t)rank, best);
    }
}

static struct clock_reading find_clock(const struct point_rules *rules,
                                       const struct reading *reading) {
    if (reading->has_time)
        return (struct clock_reading){.believed = true, .ms = reading->time_ms};
    struct clock_reading best = {.ms = rules->arrival_ms};
    if (!json_is_null(reading->own_time))
        consider_clock(rules, (struct member){NULL, reading->own_time}, 0, &best);
    json_t *paths = rules->type->times;
    for (size_t i = 0; i < json_array_size(paths); i++)
        consider_clock(rules, reading_find(reading, json_string_value(json_array_get(paths, i))), i,
                       &best);
    if (!paths) {
        consider_time_keys(rules, reading->values, 0, &best);
        consider_time_keys(rules, reading->around, COUNT_OF(TIME_KEYS), &best);
    }
    return best;
}

/* Takes the fields out of {"ts": ..., "values": {...}}. */
static void unwrap(struct reading *reading) {
    json_t *inner = json_object_get(reading->values, "values");
    if (json_object_size(reading->values) != 2 || !json_is_object(inner) ||
        !reading_has_used(reading, member_among(reading->values, TIME_KEYS).key))
        return;
    reading->around = reading->values;
    reading->values = inner;
    reading->is_item = false;
}

static struct member find_coordinate(struct reading *reading, const struct field *field,
                                     const char *const *keys) {
    struct member member = field && field->from ? reading_find(reading, field->from)
                                                : member_among(reading->values, keys);
    reading_use(reading, member);
    return member;
}

static bool append_position(struct field_writer *writer, struct reading *reading, bson_t *row) {
    const struct field *lat_field = prototype_find(writer->prototype, "lat", 3);
    const struct field *lon_field = prototype_find(writer->prototype, "lon", 3);
    struct member latitude = find_coordinate(reading, lat_field, LATITUDE_KEYS);
    struct member longitude = find_coordinate(reading, lon_field, LONGITUDE_KEYS);
    if (!latitude.value || !longitude.value) {
        problems_add(writer->problems, "a location device must send \"lat\" and \"lon\"");
        return false;
    }
    double lat;
    double lon;
    enum value_outcome lat_outcome =
        value_as_real(latitude.value, lat_field, reading->spelling, &lat);
    enum value_outcome lon_outcome =
        value_as_real(longitude.value, lon_field, reading->spelling, &lon);
    if (lat_outcome == VALUE_REFUSED || lon_outcome == VALUE_REFUSED) {
        problems_add(writer->problems, "\"lat\" and \"lon\" must be decimal degrees");
        return false;
    }
    if (lat_outcome == VALUE_ABSENT || lon_outcome == VALUE_ABSENT || (lat == 0 && lon == 0))
        return false;
    if (fabs(lat) > 90 || fabs(lon) > 180) {
        problems_add(
            writer->problems,
            "position %.15g, %.15g: latitude runs from -90 to 90 and longitude from -180 to 180",
            lat, lon);
        return false;
    }
    if ((lat_field && (lat < lat_field->min || lat > lat_field->max)) ||
        (lon_field && (lon < lon_field->min || lon > lon_field->max))) {
        problems_add(writer->problems, "position %.15g, %.15g is outside the declared range", lat,
                     lon);
        return false;
    }
    writer->field_count += 2;
    return BSON_APPEND_DOUBLE(row, "lat", lat) && BSON_APPEND_DOUBLE(row, "lon", lon);
}

static bool within_limits(const struct point_rules *rules, const struct field_writer *writer,
                          const bson_t *row) {
    size_t size_max = ring_point_size_max(rules->type->shape);
    if (writer->field_count > FIELDS_MAX)
        problems_add(writer->problems, "%zu fields in one point; the limit is %d",
                     writer->field_count, FIELDS_MAX);
    else if (row->len > size_max)
        problems_add(writer->problems,
                     "a point of %u bytes; the limit with %d points a page is %zu", row->len,
                     (int)rules->type->shape.m, size_max);
    else
        return true;
    return false;
}

static void append_sourced(const struct point_rules *rules, struct field_writer *writer,
                           struct reading *reading, bson_t *row) {
    struct member sources[SOURCES_MAX];
    const struct field *fields[SOURCES_MAX];
    size_t count = 0;
    for (const struct field *field = NULL; (field = prototype_next(rules->prototype, field));) {
        bool is_position = rules->type->kind == KIND_LOCATION &&
                           (strcmp(field->name, "lat") == 0 || strcmp(field->name, "lon") == 0);
        if (field->from && !is_position &&
            (sources[count] = reading_find(reading, field->from)).value) {
            reading_use(reading, sources[count]);
            fields[count++] = field;
        }
    }
    for (size_t i = 0; i < count; i++)
        fields_append_sourced(writer, row, fields[i], sources[i].value);
}

bool point_build(const struct point_rules *rules, struct reading *reading, bson_t *row,
                 struct buffer *files, bson_t *absent, bool *has_device_time,
                 struct problems *problems) {
    struct field_writer writer;
    writer.prototype = rules->prototype;
    writer.reading = reading;
    writer.drop_undeclared = rules->type->drop_undeclared;
    writer.problems = problems;
    writer.files = files;
    writer.absent = absent;
    writer.absent_count = 0;
    writer.absent_size_max = ring_point_size_max(rules->type->shape) / 2;
    writer.field_count = 0;

    struct clock_reading clock = find_clock(rules, reading);
    reading_use(reading, clock.member);
    *has_device_time = clock.believed;
    if (!BSON_APPEND_DATE_TIME(row, "time", clock.ms))
        return false;
    struct error unused;
    if (clock.member.value && !clock.believed)
        (void)value_append(row, ROW_CLOCK, clock.member.value, NULL, reading->spelling, &unused);
    unwrap(reading);
    if (rules->type->kind == KIND_LOCATION && !append_position(&writer, reading, row))
        return false;
    if (prototype_has_sources(rules->prototype))
        append_sourced(rules, &writer, reading, row);
    if (reading->nests || !json_is_object(reading->values)) {
        fields_append(&writer, row, reading->field, reading->values);
    } else {
        const char *key;
        json_t *value;
        json_object_foreach (reading->values, key, value)
            fields_append(&writer, row, key, value);
    }
    bool has_fields = writer.field_count > 0;
    writer.field_count += calculated_append(rules->prototype, row, absent, problems);
    return has_fields && within_limits(rules, &writer, row);
}
