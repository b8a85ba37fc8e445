#include "cli/import/records/message_log.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/import/records/lines.h"
#include "schema/formats/payload.h"
#include "schema/time/dates.h"
#include "schema/time/timestamp.h"
#include "schema/types/value.h"
#include "schema/values/json_text.h"

#include <bson/bson.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LINES_SEARCHED = 20 };

struct replaying {
    const struct message_log *log;
    struct record_sink sink;
    int64_t near_ms;
};

/* A new array of wrapped readings, or NULL and an error. */
static json_t *parse(format_parser *parser, const char *text, size_t size, int64_t near_ms,
                     struct error *error) {
    struct problems problems = {0};
    json_t *readings = parser(
        &(struct payload){
            .bytes = text, .size = size, .arrival_ms = near_ms, .problems = &problems},
        error);
    if (problems.count > 0)
        *error = problems.first;
    const char *cause =
        readings && problems.count == 0 ? NULL : text_after(error->message, "line 1: ");
    if (cause)
        memmove(error->message, cause, strlen(cause) + 1);
    return format_result(readings, problems.count == 0);
}

static int64_t time_of(json_t *readings) {
    return json_integer_value(json_object_get(json_array_get(readings, 0), WRAPPED_TIME));
}

static bool give_reading(struct replaying *replaying, json_t *reading, size_t line) {
    json_t *values = json_object_get(reading, WRAPPED_VALUES);
    json_t *time = json_object_get(reading, WRAPPED_TIME);
    struct record record = {.line = line};
    if (json_is_null(time))
        record.fault = "it has no time";
    else if (json_object_set(values, "time", time) != 0)
        record.fault = "out of memory";
    else
        record.values = values;
    return replaying->sink.take(replaying->sink.context, &record);
}

static bool take_sentence(void *context, char *text, size_t size, size_t line) {
    struct replaying *replaying = context;
    struct error fault = {""};
    json_t *readings = parse(format_parse_nmea, text, size, replaying->near_ms, &fault);
    if (!readings)
        return replaying->sink.take(replaying->sink.context,
                                    &(struct record){.line = line, .fault = fault.message});
    bool goes_on = true;
    if (json_array_size(readings) > 0) {
        replaying->near_ms = time_of(readings);
        goes_on = give_reading(replaying, json_array_get(readings, 0), line);
    }
    json_decref(readings);
    return goes_on;
}

/* Only RMC has a date, and a log may begin with GGA. */
static bool find_first_date(void *near_ms, char *text, size_t size, size_t line) {
    (void)line;
    json_t *readings = parse(format_parse_nmea, text, size, 0, &(struct error){""});
    int64_t ms = time_of(readings);
    json_decref(readings);
    if (ms > 2 * DAY_MS)
        *(int64_t *)near_ms = ms;
    return ms <= 2 * DAY_MS;
}

/* Mosquitto 2.0 writes a Z before the offset. */
static bool read_arrival(const struct message_log *log, const char *text, size_t size,
                         int64_t *ms) {
    char time[64];
    text_format(time, sizeof time, "%.*s", (int)MIN_OF(size, sizeof time), text);
    char *stray = strchr(time, 'Z');
    if (stray && stray[1])
        memmove(stray, stray + 1, strlen(stray));
    return isdigit((unsigned char)*time) && date_parse(time, ORDER_YMD, log->zone, 0, ms);
}

/* Home Assistant's mqtt.dump has a comma, and other loggers have tabs. */
static char find_separator(const char *text) {
    size_t lead = strcspn(text, "{");
    size_t comma = strcspn(text, ",");
    if (memchr(text, '\t', lead))
        return '\t';
    bool follows_topic = comma < lead && memchr(text, '/', comma) &&
                         (text[comma + 1] == '{' || !memchr(text, ' ', comma));
    return follows_topic && !memmem(text, comma, " [", 2) ? ',' : ' ';
}

/* A topic and a payload, which may follow a time. */
static bool split_message(const struct message_log *log, char *text, size_t size,
                          struct message *message) {
    const char *end = text + size;
    const char separator[] = {find_separator(text), '\0'};
    int64_t arrival_ms = 0;
    size_t first = strcspn(text, separator);
    size_t second = text[first] ? first + 1 + strcspn(text + first + 1, separator) : first;
    if (*separator == ' ' && text[second] && read_arrival(log, text, second, &arrival_ms))
        text += second + 1;
    else if (text[first] && read_arrival(log, text, first, &arrival_ms))
        text += first + 1;
    else
        arrival_ms = 0;
    /* A topic may have spaces, which only JSON after it can show. */
    char *payload = text + strcspn(text, separator);
    char *object = *separator == ' ' && end[-1] == '}' ? strstr(text, " {") : NULL;
    payload = object ? object : payload;
    if (payload < end)
        *payload++ = '\0';
    size = strcmp(payload, "(null)") == 0 ? 0 : (size_t)(end - payload);
    *message = (struct message){arrival_ms, text, "", "", (const uint8_t *)payload, size, size};
    return *text && !strpbrk(text, "+#") && bson_utf8_validate(text, strlen(text), false);
}

/* As the format %j or %J prints it. A new reference, or NULL. */
static json_t *parse_envelope(const char *text, size_t size) {
    json_t *envelope = *text == '{' ? json_text_parse(text, size, 0, NULL) : NULL;
    return format_result(envelope, json_is_string(json_object_get(envelope, "topic")) &&
                                       json_object_get(envelope, "tst"));
}

static bool give_envelope(struct replaying *replaying, json_t *envelope, size_t line) {
    char digits[REAL_TEXT_SIZE];
    const char *time = value_text(json_object_get(envelope, "tst"), digits);
    json_t *payload = json_object_get(envelope, "payload");
    char *dumped = json_is_string(payload) || json_is_null(payload)
                       ? NULL
                       : json_dumps(payload, JSON_COMPACT | JSON_ENCODE_ANY);
    const char *text = dumped ? dumped : json_string_value(payload);
    size_t size = text ? strlen(text) : 0;
    struct message message = {0,
                              json_string_value(json_object_get(envelope, "topic")),
                              "",
                              "",
                              (const uint8_t *)(text ? text : ""),
                              size,
                              size};
    bool has_time = time && read_arrival(replaying->log, time, strlen(time), &message.arrival_ms);
    bool goes_on = replaying->sink.take(
        replaying->sink.context,
        has_time ? &(struct record){.message = &message, .line = line}
                 : &(struct record){.line = line, .fault = "its \"tst\" is not a time"});
    free(dumped);
    return goes_on;
}

static bool take_message(void *context, char *text, size_t size, size_t line) {
    struct replaying *replaying = context;
    json_t *envelope = parse_envelope(text, size);
    struct message message;
    struct record record = {.line = line};
    if (envelope) {
        bool goes_on = give_envelope(replaying, envelope, line);
        json_decref(envelope);
        return goes_on;
    }
    if (!strchr("{}[]\"", *text) && split_message(replaying->log, text, size, &message))
        record.message = &message;
    else
        record.fault = "it is not a topic and a payload; for payloads of several lines, record "
                       "with mosquitto_sub -F %j";
    return replaying->sink.take(replaying->sink.context, &record);
}

static bool parses_as(format_parser *parser, const char *text, size_t size, bool needs_time) {
    json_t *readings = parse(parser, text, size, 0, &(struct error){""});
    bool parses = readings && (!needs_time || time_of(readings) != 0);
    json_decref(readings);
    return parses;
}

/* With tabs or commas, a row below a header may be that of a table with a column of topics. */
static bool is_message(const struct message_log *log, char *text, size_t size, size_t line) {
    bool may_be_row = find_separator(text) != ' ' && line > 1;
    struct message message;
    json_t *envelope = parse_envelope(text, size);
    bool is_envelope = envelope != NULL;
    json_decref(envelope);
    return is_envelope || (!strchr("{[<", *text) && split_message(log, text, size, &message) &&
                           strchr(message.topic, '/') && !strpbrk(message.topic, ",;\t\"") &&
                           !date_is_spelled(message.topic) && message.payload_size > 0 &&
                           (*message.payload == '{' ||
                            (!may_be_row && types_route(log->types, message.topic, NULL))));
}

static bool recognise_line(void *context, char *text, size_t size, size_t line) {
    struct message_log *log = context;
    bool is_markup = strchr("{[<", *text) != NULL;
    if (strchr("$!", *text) && parses_as(format_parse_nmea, text, size, false))
        log->kind = LOG_OF_NMEA;
    else if (text_after(text, "# INFLUXDB EXPORT") || strcmp(text, "# DML") == 0 ||
             (!is_markup && parses_as(format_parse_influx, text, size, true)))
        log->kind = LOG_OF_INFLUX;
    else if (is_message(log, text, size, line))
        log->kind = LOG_OF_MQTT;
    return log->kind == LOG_OF_NOTHING && !is_markup && line < LINES_SEARCHED;
}

void message_log_recognise(struct message_log *log) {
    if (!read_lines(log->file, recognise_line, log, &(struct error){""}))
        log->kind = LOG_OF_NOTHING;
}

bool message_log_read(const struct message_log *log, struct record_sink sink, struct error *error) {
    struct replaying replaying = {log, sink};
    if (log->kind == LOG_OF_NMEA &&
        !(read_lines(log->file, find_first_date, &replaying.near_ms, error) &&
          (replaying.near_ms > 0 ||
           FAIL(error, "no RMC sentence in it has a fix, and only that gives the date"))))
        return false;
    return read_lines(log->file, log->kind == LOG_OF_MQTT ? take_message : take_sentence,
                      &replaying, error);
}
