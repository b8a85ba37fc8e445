#include "schema/decode/decode.h"

#include "base/text.h"
#include "schema/decode/file_payload.h"
#include "schema/decode/posted.h"
#include "schema/decode/series.h"
#include "schema/formats/payload.h"
#include "schema/media/wrapping.h"
#include "schema/values/charset.h"

static bool decode_payload(struct decoding *decoding) {
    const struct message *message = decoding->origin.message;
    const char *charset = decoding->rules.type->charset;
    const struct format *format = decoding->rules.type->format;
    if (message->is_disconnect)
        return true;
    if (decoding->file)
        return decode_file_facts(decoding, decoding->file);
    if (message->is_oversized || message->sent_size > message->payload_size) {
        bool is_file = format_takes_as_file(format, message->payload, message->payload_size);
        problems_add(&decoding->result->problems,
                     "a payload of %zu bytes is over the limit; raise %s", message->sent_size,
                     is_file ? "max_file, or journal_max"
                     : message->sent_size > message->payload_size
                         ? "max_payload"
                         : "max_payload, and run `ringstore rejects --replay`");
        return true;
    }
    if (format->is_file)
        return decode_file_payload(decoding);
    if (charset[0] == '\0')
        return decode_bytes(decoding, message->payload, message->payload_size);
    struct buffer utf8 = {0};
    struct error cause;
    bool ok = charset_to_utf8(charset, (const char *)message->payload, message->payload_size, &utf8,
                              &cause)
                  ? decode_bytes(decoding, utf8.data, utf8.size)
                  : decoding_fail(decoding, &cause);
    buffer_free(&utf8);
    return ok;
}

/* With a condition, a later type might take the message, and for another device. */
static bool is_unwanted(const struct decoding *decoding) {
    const struct point_sink *sink = decoding->sink;
    return sink->wants && !decoding->rules.type->when &&
           !sink->wants(sink->context, decoding->result->device);
}

/* Of several types that take the topic, the first counts. */
static void give_sign(const struct decoding *decoding, enum availability said) {
    const struct origin *origin = &decoding->origin;
    struct life_sign *sign = &decoding->result->sign;
    struct error unused;
    if (said != AVAILABILITY_UNSAID && sign->said == AVAILABILITY_UNSAID &&
        !origin->route->id_needs_payload && identify_device(origin, NULL, sign->device, &unused) &&
        source_qualify(&decoding->source, decoding->sink->holders, sign->device, &unused) &&
        topic_capture(origin->route->pattern, origin->message->topic, LEVEL_GATEWAY, sign->gateway,
                      sizeof sign->gateway)) {
        sign->said = origin->message->is_disconnect ? AVAILABILITY_OFF : said;
        sign->type = origin->route->type;
        sign->source = decoding->source;
    }
}

/* False for a death, which has no readings. */
static bool follow_sparkplug(struct decoding *decoding) {
    const struct point_sink *sink = decoding->sink;
    struct sparkplug_address sender;
    if (decoding->rules.type->format->syntax != SYNTAX_SPARKPLUG ||
        !sparkplug_address_parse(decoding->origin.message->topic, &sender))
        return true;
    if (sender.verb != SPARKPLUG_DATA)
        give_sign(decoding, sender.verb == SPARKPLUG_BIRTH ? AVAILABILITY_ON : AVAILABILITY_OFF);
    else if (sink->find_birth)
        decoding->birth = sink->find_birth(sink->context, &sender);
    return sender.verb != SPARKPLUG_DEATH;
}

static bool decode_routed(struct decoding *decoding) {
    const struct route *route = decoding->origin.route;
    const char *topic = decoding->origin.message->topic;
    char gateway[DEVICE_ID_MAX + 1];
    char field[FIELD_NAME_MAX + 1];
    decoding->nests = !route->type->is_plain && topic_pattern_has(route->pattern, LEVEL_FIELD);
    if (!topic_capture(route->pattern, topic, LEVEL_GATEWAY, gateway, sizeof gateway) ||
        (decoding->nests &&
         !topic_capture(route->pattern, topic, LEVEL_FIELD, field, sizeof field))) {
        problems_add(&decoding->result->problems,
                     "the limits are %d bytes for a gateway id and %d for a field name",
                     DEVICE_ID_MAX, FIELD_NAME_MAX);
        return true;
    }
    char tags[TAGS_SIZE];
    struct error cause;
    tags[0] = '\0';
    if (!topic_capture_tags(route->pattern, topic, tags, &cause))
        (void)decoding_fail(decoding, &cause);
    decoding->point.tags = decoding->topic_tags = tags;
    decoding->point.gateway = gateway;
    decoding->field = decoding->nests ? field : decoding->field;
    decoding->knows_device = !route->id_needs_payload;
    bool ok =
        (decoding->knows_device && (!decoding_identify(decoding, NULL) || is_unwanted(decoding))) ||
        !follow_sparkplug(decoding) || decode_payload(decoding);
    decoding->point.gateway = decoding->point.tags = decoding->topic_tags = decoding->field = NULL;
    int_map_free(&decoding->occurrences);
    return ok;
}

static struct decoding begin(struct origin origin, const struct prototype *prototype,
                             const struct point_sink *sink, struct decode_result *result) {
    const struct device_type *type = origin.route->type;
    result->type = type;
    result->ignored_because = "it holds no value";
    return (struct decoding){
        .origin = origin,
        .rules = {type, prototype, origin.message->arrival_ms, origin.message->clock_lag_ms,
                  sink->offsets, result->device},
        .source = source_of(&origin),
        .usual_prototype = prototype,
        .point = {.type = type, .device = result->device, .gateway = ""},
        .topic_tags = "",
        .field = type->field ? type->field : "v",
        .size_max =
            DECODED_TIMES_MAX * (uint64_t)MAX_OF(origin.message->payload_size, LIMITS_PAYLOAD_MIN),
        .sink = sink,
        .result = result,
    };
}

static void reset(struct decode_result *result) {
    result->points = 0;
    result->problems.count = 0;
    result->type = NULL;
    result->lacks_birth = false;
    result->sequence = -1;
    result->fails_condition = false;
    result->sign.said = AVAILABILITY_UNSAID;
    result->device[0] = '\0';
}

static bool decode_lines(const struct types *types, const struct message *message, int64_t unit_ns,
                         const struct point_sink *sink, struct decode_result *result) {
    const char *text = (const char *)message->payload;
    struct series_reader reader = {.types = types,
                                   .gateway = message->client_id,
                                   .unit_ns = unit_ns,
                                   .arrival_ms = message->arrival_ms,
                                   .holders = sink->holders,
                                   .scanner = {.at = text, .end = text + message->payload_size}};
    bool ok = series_decode(&reader, sink, result);
    series_reader_free(&reader);
    return ok;
}

/* A device whose type has no entry, such as a series, takes plain JSON. */
static bool decode_posted(const struct types *types, const struct message *message,
                          const char *name, const struct point_sink *sink,
                          struct decode_result *result) {
    struct device_type copy;
    const struct device_type *named = types_named(types, name);
    if (!named)
        types_copy_for_series(types, name, &copy);
    const struct device_type *type = named ? named : &copy;
    struct route route = {type, &type->topics[type->availability_count]};
    struct message bare = *message;
    bare.topic = "";
    struct decoding decoding =
        begin((struct origin){&route, &bare, ""}, type->prototype, sink, result);
    decoding.knows_device = true;
    decoding.point.gateway = message->client_id;
    /* The request names the device, whichever source holds it. */
    decoding.source = (struct id_origin){0};
    decoding_follow_device(&decoding);
    bool ok = is_unwanted(&decoding) || decode_payload(&decoding);
    int_map_free(&decoding.occurrences);
    result->type = named;
    result->ignored_because = decoding.failed_condition && !decoding.met_condition
                                  ? "it does not meet the type's \"when\""
                                  : result->ignored_because;
    return ok;
}

bool decode_message(const struct types *types, const struct message *message,
                    const struct point_sink *sink, struct decode_result *result) {
    return decode_file(types, message, NULL, sink, result);
}

bool decode_file(const struct types *types, const struct message *message,
                 const struct file_facts *facts, const struct point_sink *sink,
                 struct decode_result *result) {
    reset(result);
    const char *name = text_after(message->topic, POSTED_LINES);
    if (name && precision_ns(name) > 0)
        return decode_lines(types, message, precision_ns(name), sink, result);
    if (posted_payload_names(message, result->device, &name))
        return decode_posted(types, message, name, sink, result);
    for (const struct route *route = NULL; (route = types_route(types, message->topic, route));) {
        struct decoding decoding =
            begin((struct origin){route, message, ""}, route->type->prototype, sink, result);
        decoding.file = facts;
        if (route->tells_availability) {
            give_sign(&decoding, message->is_disconnect
                                     ? AVAILABILITY_OFF
                                     : availability_read(message->payload, message->payload_size));
            result->ignored_because =
                "it says neither that the device is online nor that it is offline";
            continue;
        }
        if (type_excludes(route->type, message->topic)) {
            result->ignored_because = "the type excludes its topic";
            continue;
        }
        if ((facts || message->sent_size > 0 || message->is_disconnect) &&
            !decode_routed(&decoding))
            return false;
        if (decoding.met_condition || !decoding.failed_condition)
            return true;
        result->ignored_because = "it does not meet the type's \"when\"";
    }
    if (!result->type)
        problems_add(&result->problems, "no type matches this topic");
    return true;
}

bool decode_record(const struct device_type *type, const struct prototype *prototype,
                   const char *device, struct reading *record, const struct point_sink *sink,
                   struct decode_result *result) {
    struct route route = {type, &type->topics[type->availability_count]};
    struct message message = {record->time_ms, "", "", "", NULL, 0, 0};
    reset(result);
    struct decoding decoding =
        begin((struct origin){&route, &message, ""}, prototype, sink, result);
    struct error cause;
    if (device && !device_id_check(device, &cause))
        return decoding_fail(&decoding, &cause);
    if ((decoding.knows_device = device != NULL))
        memcpy(result->device, device, strlen(device) + 1);
    record->field = decoding.field;
    /* A table has the fields of a type's payloads, but not their envelope. */
    bool is_wrapped = type->values.text && member_at_path(record->values, type->values.text).value;
    decoding.lacks_envelope = !is_wrapped;
    bool ok = is_wrapped ? decode_envelope(&decoding, record) : decode_reading(&decoding, record);
    result->fails_condition = decoding.failed_condition && !decoding.met_condition;
    int_map_free(&decoding.occurrences);
    return ok;
}
