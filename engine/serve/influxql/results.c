#include "engine/serve/influxql/results.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/time/timestamp.h"
#include "schema/values/json_text.h"
#include "schema/values/number_text.h"

#include <inttypes.h>
#include <math.h>

/* For what was written since the text had this size. */
static bool charge(struct results *results, size_t size, bool is_written) {
    return (is_written || FAIL_MEMORY(results->task->arena.error)) &&
           arena_charge(&results->task->arena, results->text->size - size);
}

static bool write_text(struct results *results, const char *text) {
    size_t size = results->text->size;
    return charge(results, size, json_text_raw(results->text, text));
}

static bool append_value(struct buffer *out, struct value value) {
    char digits[REAL_TEXT_SIZE] = "null";
    if (value.kind == VALUE_TEXT && bson_utf8_validate(value.text, strlen(value.text), false))
        return json_text_string(out, value.text, strlen(value.text));
    if (value.kind == VALUE_NUMBER && isfinite(value.number))
        number_format(value.number, digits);
    const char *truth = value.number != 0 ? "true" : "false";
    return json_text_raw(out, value.kind == VALUE_BOOLEAN ? truth : digits);
}

static bool write_value(struct results *results, const char *before, struct value value) {
    size_t size = results->text->size;
    return charge(results, size,
                  json_text_raw(results->text, before) && append_value(results->text, value));
}

bool results_begin_series(struct results *results, const char *name) {
    results->has_rows = results->has_tags = false;
    return write_text(results, results->series_count++ ? ",{" : ",\"series\":[{") &&
           (!name ||
            (write_value(results, "\"name\":", text_value(name)) && write_text(results, ",")));
}

bool results_add_tag(struct results *results, const char *key, const char *value) {
    bool had_tags = results->has_tags;
    results->has_tags = true;
    return write_value(results, had_tags ? "," : "\"tags\":{", text_value(key)) &&
           write_value(results, ":", text_value(value));
}

bool results_name_columns(struct results *results, json_t *columns) {
    size_t size = results->text->size;
    return charge(
        results, size,
        json_text_raw(results->text, results->has_tags ? "},\"columns\":" : "\"columns\":") &&
            json_text_append(results->text, columns));
}

bool results_end_series(struct results *results) {
    return write_text(results, results->has_rows ? "]]}" : "}");
}

static const char *row_opening(struct results *results) {
    bool had_rows = results->has_rows;
    results->has_rows = true;
    return had_rows ? "],[" : ",\"values\":[[";
}

bool results_begin_row(struct results *results, struct value first) {
    return write_value(results, row_opening(results), first);
}

/* With as many decimals as it needs. */
static void format_rfc3339(int64_t ms, int64_t more_ns, const struct zone *zone, char *text,
                           size_t size) {
    int64_t minutes = zone_offset_ms(zone, ms) / MINUTE_MS;
    char local[TIMESTAMP_TEXT_SIZE];
    timestamp_format(ms + minutes * MINUTE_MS, local);
    size_t length = (size_t)(stpcpy(stpcpy(text, "\""), local) - text) - 1;
    if (more_ns != 0)
        length += text_format(text + length, size - length, "%06" PRId64, more_ns);
    while (text[length - 1] == '0')
        length--;
    length -= text[length - 1] == '.';
    if (minutes == 0)
        memcpy(text + length, "Z\"", sizeof "Z\"");
    else
        text_format(text + length, size - length, "%c%02lld:%02lld\"", minutes < 0 ? '-' : '+',
                    llabs(minutes) / 60, llabs(minutes) % 60);
}

bool results_begin_timed_row(struct results *results, int64_t ms, int64_t more_ns,
                             const struct zone *zone) {
    char text[TIMESTAMP_TEXT_SIZE + 32];
    int64_t unit = results->epoch_ns;
    int64_t epoch;
    if (unit == 0) {
        format_rfc3339(ms, more_ns, zone, text, sizeof text);
        return write_text(results, row_opening(results)) && write_text(results, text);
    }
    if (unit >= MS_NS)
        epoch = ms / (unit / MS_NS);
    else if (__builtin_mul_overflow(ms, MS_NS / unit, &epoch))
        return FAIL(results->task->arena.error, "a time is too far from 1970 for this epoch");
    size_t size = results->text->size;
    return charge(results, size,
                  json_text_raw(results->text, row_opening(results)) &&
                      json_text_integer(results->text, epoch + more_ns / unit));
}

bool results_add(struct results *results, struct value value) {
    return write_value(results, ",", value);
}
