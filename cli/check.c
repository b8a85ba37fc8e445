#include "base/clock.h"
#include "base/file.h"
#include "cli/common/print_point.h"
#include "cli/common/storing.h"
#include "cli/common/terminal.h"
#include "engine/config/catalog.h"
#include "schema/time/dates.h"
#include "schema/time/timestamp.h"
#include "schema/types/part.h"
#include "schema/types/value.h"
#include "schema/values/json_text.h"
#include "schema/values/row.h"

static const struct flag FLAGS[] = {
    {"topic", "TOPIC", "Show what a message on this topic would store.", NULL, 't'},
    {"payload", "TEXT", "Its payload.", NULL, 'm'},
    {"payload-file", "FILE", "The same from a file; - is standard input.", NULL, 'f'},
    {"birth", "FILE", "For Sparkplug data, the payload of its sender's BIRTH."},
    {"client-id", "ID", "Its publisher's client id.", "", 'i'},
    {"username", "NAME", "Its publisher's user name.", "", 'u'},
    {NULL},
};

struct trial {
    const struct birth *birth;
    struct error *error;
    bool has_warned;
};

static void warn_of_clock(const struct point *point, const bson_iter_t *sent) {
    json_t *value = json_from_bson(sent);
    char digits[REAL_TEXT_SIZE];
    const char *text = value ? value_text(value, digits) : "";
    int64_t ms;
    char time[TIMESTAMP_TEXT_SIZE];
    const struct device_type *type = point->type;
    if (text && ((type->date_order >= 0 &&
                  date_parse(text, (enum date_order)type->date_order, type->zone, 0, &ms)) ||
                 timestamp_parse(text, type->zone, 0, &ms))) {
        timestamp_format(ms, time);
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  "the point gets its arrival time, as the device's, %s, is outside the type's "
                  "\"clock_earliest\" and \"clock_ahead\"",
                  time);
    } else {
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  "the point gets its arrival time, as \"%.60s\" is not understood%s",
                  text ? text : "",
                  text && date_is_spelled(text)
                      ? "; give the type the right \"date_order\": dmy, mdy or ymd"
                      : "");
    }
    json_decref(value);
}

static bool accept_point(void *context, const struct point *point) {
    struct trial *trial = context;
    bson_iter_t sent;
    if (!trial->has_warned && (trial->has_warned = row_clock(point->row, &sent)))
        warn_of_clock(point, &sent);
    return print_point(point->device, point->tags, point->row, trial->error);
}

static const struct birth *find_birth(void *trial, const struct sparkplug_address *sender) {
    (void)sender;
    return ((const struct trial *)trial)->birth;
}

static bool read_birth(const char *path, struct birth **birth, struct error *error) {
    struct buffer file = {0};
    struct buffer table = {0};
    bool ok = !path || (file_read(operand_path(path), 256 * MIB, &file, error) &&
                        birth_read_table(file.data, file.size, GIB, &table, &(int64_t){0}, error) &&
                        ((*birth = birth_create(table.data, table.size)) || FAIL_MEMORY(error)));
    buffer_free(&file);
    buffer_free(&table);
    return ok || FAIL_AT(error, "--birth");
}

static enum exit_code decode(const struct types *types, const struct message *message,
                             const struct birth *birth, struct error *error) {
    struct decode_result result;
    if (!decode_message(types, message,
                        &(struct point_sink){accept_point, &(struct trial){birth, error},
                                             .find_birth = find_birth,
                                             .offsets = OFFSETS_BY_MESSAGE},
                        &result))
        return EXIT_PROBLEM;
    bool is_sign = result.points == 0 && result.sign.said != AVAILABILITY_UNSAID;
    if (is_sign)
        log_write(&TERMINAL_LOG, LOG_LEVEL_INFO, "it stores nothing, and marks the device %s as %s",
                  result.sign.device, result.sign.said == AVAILABILITY_ON ? "on" : "off");
    if ((result.points > 0 || is_sign) && result.problems.count == 0)
        return EXIT_DONE;
    if (!result.type)
        error_set(error, "nothing would be stored: no type matches this topic");
    else if (result.problems.count == 0)
        error_set(error, "type %s would ignore the message: %s", result.type->name,
                  result.ignored_because);
    else
        error_set(error, "type %s would reject %sthe message: %s", result.type->name,
                  result.points > 0 ? "part of " : "", result.problems.first.message);
    return EXIT_PROBLEM;
}

static enum exit_code try_message(const struct types *types, const struct invocation *invocation,
                                  struct error *error) {
    const char *topic = flag_text(invocation, "topic");
    const char *text = flag_text(invocation, "payload");
    const char *path = flag_text(invocation, "payload-file");
    struct buffer file = {0};
    struct birth *birth = NULL;
    enum exit_code code = EXIT_USAGE;
    if (!topic || !text == !path) {
        error_set(error, "a message needs --topic, and either --payload or --payload-file");
    } else if (read_birth(flag_text(invocation, "birth"), &birth, error) &&
               (text || file_read(operand_path(path), 256 * MIB, &file, error))) {
        size_t size = text ? strlen(text) : file.size;
        const struct device_type *type = types_route_file(types, topic);
        bool is_file = type && format_takes_as_file(type->format,
                                                    text ? (const uint8_t *)text : file.data, size);
        code = decode(
            types,
            &(struct message){
                clock_wall_ms(), topic, flag_text(invocation, "client-id"),
                flag_text(invocation, "username"), text ? (const uint8_t *)text : file.data,
                is_file ? size : MIN_OF(size, (size_t)invocation->options.max_payload), size},
            birth, error);
    }
    free(birth);
    buffer_free(&file);
    return code;
}

static enum exit_code list_types(const struct types *types) {
    puts("The types are valid, and are tried in this order:");
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        for (size_t k = 0; k < type->topic_count; k++)
            printf("  %-24s %s%s\n", k == 0 ? type->name : "",
                   json_string_value(json_array_get(type->topic_texts, k)),
                   k < type->availability_count ? "  (availability)" : "");
    return EXIT_DONE;
}

static enum exit_code run(const struct invocation *invocation, struct error *error) {
    struct options options = invocation->options;
    if (invocation->operand_count + (options.types_file != NULL) > 1) {
        error_set(error, "name one types file");
        return EXIT_USAGE;
    }
    if (invocation->operand_count > 0)
        options.types_file = invocation->operands[0];
    struct types *types = catalog_load(&options, error);
    if (!types)
        return EXIT_PROBLEM;
    bool has_message = flag_text(invocation, "topic") || flag_text(invocation, "payload") ||
                       flag_text(invocation, "payload-file");
    enum exit_code code = has_message ? try_message(types, invocation, error) : list_types(types);
    types_release(types);
    return code;
}

const struct command COMMAND_CHECK = {
    .name = "check",
    .summary = "validate a types file, and show what a message would store; needs no server",
    .operands = "[TYPES_FILE]",
    .example =
        "ringstore check --preset esphome --topic porch/sensor/temperature/state --payload 21.5",
    .flags = {FLAGS},
    .options = (const char *const[]){TYPE_OPTIONS, "max_payload", NULL},
    .run = run,
};
