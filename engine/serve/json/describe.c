#include "engine/serve/json/describe.h"

#include "base/clock.h"
#include "schema/types/tiers.h"
#include "schema/values/json_text.h"

const char *const ANSWER_KEYS[] = {"points", "buckets", "latest", "trips", "visits"};

static bool describe_durations(struct buffer *out, const struct duration *duration) {
    bool ok = json_text_raw(out, "{");
    for (; ok && duration; duration = duration->hh.next)
        ok = json_text_key(out, duration->text, duration->hh.keylen) &&
             (duration->ms % SECOND_MS ? json_text_real(out, (double)duration->ms / SECOND_MS)
                                       : json_text_integer(out, duration->ms / SECOND_MS));
    return ok && json_text_raw(out, "}");
}

static bool describe_measure(struct buffer *out, const struct bucket_aggregate *field,
                             const struct measure *measure) {
    enum statistic statistic = measure->statistic;
    bson_iter_t value;
    double result;
    if (statistic == STAT_DURATIONS)
        return describe_durations(out, field->details->durations);
    if (statistic == STAT_FIRST || statistic == STAT_LAST)
        return datum_get(statistic == STAT_FIRST ? &field->details->first.value
                                                 : &field->details->last.value,
                         &value) &&
               json_text_value(out, &value);
    return bucket_aggregate_number(field, measure, &result) &&
           (statistic == STAT_COUNT || statistic == STAT_CHANGES
                ? json_text_integer(out, (int64_t)result)
                : json_text_real(out, result));
}

/* A field is left out if no statistic fits it. */
static bool describe_field(struct buffer *out, const struct bucket_aggregate *field,
                           const struct measures *measures) {
    bool has_begun = false;
    for (const struct measure *measure = measures->list; measure < measures->list + measures->count;
         measure++) {
        if (!bucket_aggregate_has(field, measure))
            continue;
        if ((!has_begun &&
             !(json_text_key(out, field->name, field->length) && json_text_raw(out, "{"))) ||
            !json_text_key(out, measure->name, strlen(measure->name)) ||
            !describe_measure(out, field, measure))
            return false;
        has_begun = true;
    }
    return !has_begun || json_text_raw(out, "}");
}

bool describe_bucket(struct buffer *out, int64_t time, const struct bucket *bucket,
                     const struct measures *measures) {
    double distance = bucket_distance(bucket);
    bool ok = json_text_raw(out, "{\"time\":") && json_text_time(out, time) &&
              (!measures->has_distance ||
               (json_text_raw(out, ",\"distance\":") &&
                (isnan(distance) ? json_text_raw(out, "null") : json_text_real(out, distance)))) &&
              json_text_raw(out, ",\"fields\":{");
    for (const struct bucket_aggregate *field = bucket->fields; ok && field; field = field->next)
        ok = describe_field(out, field, measures);
    return ok && json_text_raw(out, "}}");
}

json_t *describe_warnings(const struct warnings *warnings) {
    json_t *list = json_array();
    for (size_t i = 0; list && i < warnings->count; i++)
        if (json_array_append_new(list, json_string_nocheck(warnings->lines[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    return list;
}

bool describe_latest(struct buffer *out, const struct latest_value *latest) {
    return json_text_raw(out, "{\"seq\":") && json_text_integer(out, latest->seq) &&
           json_text_raw(out, ",\"time\":") && json_text_time(out, latest->time) &&
           json_text_raw(out, ",\"value\":") && json_text_value(out, latest->value) &&
           (!latest->since ||
            (json_text_raw(out, ",\"since\":") && json_text_time(out, *latest->since))) &&
           json_text_raw(out, "}");
}

json_t *describe_resolution(int64_t ms) {
    char text[TIERS_TEXT_SIZE];
    keep_format(ms, text, sizeof text);
    return json_string(text);
}
