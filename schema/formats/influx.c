/* Line protocol as a payload format, in which tags are fields of text. */
#include "schema/formats/influx.h"

static json_t *value_of(const struct line_pair *pair, struct error *error) {
    if (pair->kind == LINE_TEXT)
        return format_text(pair->text, pair->text_length, error);
    if (pair->kind == LINE_BOOLEAN || pair->kind == LINE_NO_VALUE)
        return pair->kind == LINE_BOOLEAN ? json_boolean(pair->integer) : json_null();
    json_t *number = pair->kind == LINE_FLOAT ? json_real(pair->real) : json_integer(pair->integer);
    return format_result(number, number || FAIL_MEMORY(error));
}

static bool add_pairs(struct payload *payload, json_t *values, const struct line_pair *pairs,
                      size_t count, struct error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        json_t *key = format_text(pairs[i].name, pairs[i].name_length, error);
        json_t *value = key && format_weigh(payload, WEIGHT_KEY + WEIGHT_TEXT, error)
                            ? value_of(&pairs[i], error)
                            : NULL;
        ok = value && (json_object_set_new(values, json_string_value(key), value) == 0 ||
                       FAIL_MEMORY(error));
        json_decref(key);
    }
    return ok;
}

json_t *influx_reading_of(struct payload *payload, const struct line *line, struct error *error) {
    json_t *measurement = format_text(line->measurement, line->measurement_length, error);
    if (!measurement)
        return NULL;
    json_t *reading =
        json_pack("{sos{}so}", "measurement", measurement, WRAPPED_VALUES, WRAPPED_TIME,
                  line->has_time ? json_integer(line->time) : json_null());
    json_t *values = json_object_get(reading, WRAPPED_VALUES);
    return format_result(
        reading, (reading || FAIL_MEMORY(error)) && format_weigh(payload, WEIGHT_WRAPPING, error) &&
                     add_pairs(payload, values, line->tags, line->tag_count, error) &&
                     add_pairs(payload, values, line->fields, line->field_count, error));
}

json_t *format_parse_influx(struct payload *payload, struct error *error) {
    struct line_scanner scanner = {.at = payload->bytes, .end = payload->bytes + payload->size};
    struct line line;
    json_t *readings = json_array();
    bool ok = readings || FAIL_MEMORY(error);
    for (enum line_outcome outcome;
         ok && (outcome = line_scan(&scanner, &line, error)) != LINES_ENDED;) {
        json_t *reading = outcome == LINE_READ && line_split_key(&scanner, &line, error)
                              ? influx_reading_of(payload, &line, error)
                              : NULL;
        ok = outcome == LINE_REMARK ||
             (reading && format_add_reading(payload, readings, reading, error)) ||
             FAIL_AT(error, "line %zu", line.number);
    }
    line_scanner_free(&scanner);
    return format_result(readings, ok);
}
