#include "schema/decode/decode.h"

#include "base/text.h"
#include "schema/decode/inner_payload.h"
#include "schema/decode/plain_json.h"
#include "schema/decode/point.h"
#include "schema/formats/payload.h"
#include "schema/media/file_row.h"
#include "schema/media/wrapping.h"
#include "schema/types/value.h"
#include "schema/values/charset.h"
#include "schema/values/key.h"

#include <inttypes.h>

struct decoding {
    struct origin origin;
    struct point_rules rules;
    const struct prototype *usual_prototype;
    struct point point; /* its index counts the readings */
    bool knows_device;
    const struct file_facts *file; /* stands for the payload */
    const char *field;
    bool nests;
    const struct birth *birth;
    bool met_condition;
    bool failed_condition;
    uint64_t size_max; /* of its rows, and of what its batches repeat from around them */
    uint64_t rows_size;
    uint64_t repeated_size;
    bool is_cut_short;
    bool sink_gave_up;
    const struct payload *payload; /* while its tree is decoded */
    const struct point_sink *sink;
    struct decode_result *result;
};

static bool fail_message(struct decoding *decoding, const struct error *cause) {
    problems_add(&decoding->result->problems, "%s", cause->message);
    return true;
}

static bool stays_within_limit(struct decoding *decoding, uint64_t size) {
    if (size > decoding->size_max && !decoding->is_cut_short) {
        problems_add(&decoding->result->problems,
                     "the message decodes to more than the limit of %" PRIu64
                     " bytes; send it in smaller messages, or with less around its batch",
                     decoding->size_max);
        decoding->is_cut_short = true;
    }
    return !decoding->is_cut_short;
}

static bool identify(struct decoding *decoding, struct reading *reading) {
    struct error cause;
    if (!identify_device(&decoding->origin, reading, decoding->result->device, &cause))
        return !fail_message(decoding, &cause);
    const struct point_sink *sink = decoding->sink;
    const struct prototype *own =
        sink->own.find ? sink->own.find(sink->own.all, decoding->result->device) : NULL;
    decoding->rules.prototype = own ? own : decoding->usual_prototype;
    if (sink->note_device)
        sink->note_device(sink->context, decoding->result->device);
    return true;
}

static bool emit(struct decoding *decoding, const bson_t *row) {
    decoding->point.row = bson_get_data(row);
    decoding->point.expects_files =
        decoding->point.expects_files || prototype_first_media(decoding->rules.prototype);
    decoding->result->points++;
    return !decoding->sink->accept ||
           decoding->sink->accept(decoding->sink->context, &decoding->point);
}

static bool is_wanted(json_t *value, json_t *wanted) {
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (is_wanted(value, json_array_get(wanted, i)))
            return true;
    bool present = value && !json_is_null(value);
    if (json_is_null(wanted))
        return !present;
    char digits[2][REAL_TEXT_SIZE];
    const char *text = value_text(value, digits[0]);
    const char *wanted_text = value_text(wanted, digits[1]);
    return wanted_text &&
           (strcmp(wanted_text, "*") == 0 ? present : text && strcmp(text, wanted_text) == 0);
}

static bool meets_condition(struct decoding *decoding, const struct reading *reading) {
    const char *path;
    json_t *wanted;
    json_object_foreach (decoding->rules.type->when, path, wanted) {
        if (!is_wanted(reading_find(reading, path).value, wanted)) {
            decoding->failed_condition = true;
            return false;
        }
    }
    return decoding->met_condition = true;
}

static bool decode_reading(struct decoding *decoding, struct reading *reading) {
    reading->nests = decoding->nests;
    bson_t row = BSON_INITIALIZER;
    struct buffer files = {0};
    /* The condition is on the payload around an inner one. */
    bool built = (reading->is_inner || meets_condition(decoding, reading)) &&
                 (decoding->knows_device || identify(decoding, reading)) &&
                 point_build(&decoding->rules, reading, &row, &files,
                             &decoding->point.has_device_time, &decoding->result->problems);
    decoding->point.files = files.data;
    decoding->rows_size += row.len + files.size;
    bool ok = !stays_within_limit(decoding, decoding->rows_size) || !built || emit(decoding, &row);
    buffer_free(&files);
    bson_destroy(&row);
    decoding->point.index++;
    return ok;
}

static bool takes_batches(const struct decoding *decoding) {
    return !decoding->nests && decoding->rules.type->format->syntax != SYNTAX_VALUE;
}

static bool is_batch(const struct decoding *decoding, json_t *value) {
    return json_is_array(value) && takes_batches(decoding);
}

/* Every reading of a batch looks through what is around it, and may copy from there. */
static uint64_t size_around(json_t *value, const json_t *batch) {
    if (value == batch)
        return 0;
    uint64_t size = 1 + json_string_length(value);
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        size += strlen(key) + size_around(member, batch);
    for (size_t i = 0; i < json_array_size(value); i++)
        size += size_around(json_array_get(value, i), batch);
    return size;
}

static struct payload payload_of(struct decoding *decoding, const struct format *format,
                                 struct bytes bytes) {
    const struct device_type *type = decoding->rules.type;
    struct payload payload = {
        .bytes = (const char *)bytes.data,
        .size = bytes.size,
        .type = type,
        .format = format,
        .prototype = decoding->rules.prototype,
        .field = decoding->field,
        .arrival_ms = decoding->rules.arrival_ms,
        .problems = &decoding->result->problems,
        .takes_words = decoding->origin.route->pattern->has_named_field,
        .birth = decoding->birth,
        .weight_max =
            MAX_OF(type->tree_weight_max, TREE_TIMES_MAX * MAX_OF(bytes.size, LIMITS_PAYLOAD_MIN))};
    if (format->is_text || format->is_file)
        text_trim(&payload.bytes, &payload.size);
    return payload;
}

static bool decode_inner_readings(struct decoding *decoding, const struct reading *outer,
                                  json_t *text, const struct payload *payload, json_t *tree) {
    bool is_many =
        json_is_array(tree) && payload->format->syntax != SYNTAX_VALUE &&
        (!decoding->nests || payload->format->wraps || payload->format->syntax == SYNTAX_BINARY);
    size_t count = is_many ? json_array_size(tree) : 1;
    decoding->repeated_size += size_around(outer->values, text) * count;
    for (size_t i = 0; i < count && stays_within_limit(decoding, decoding->repeated_size); i++) {
        struct reading item = *outer;
        json_t *values = is_many ? json_array_get(tree, i) : tree;
        item.around = outer->values;
        item.values = payload->format->wraps ? json_object_get(values, WRAPPED_VALUES) : values;
        item.own_time = payload->format->wraps ? json_object_get(values, WRAPPED_TIME) : NULL;
        item.is_item = item.is_inner = true;
        item.spelling = payload->spelling;
        if (!decode_reading(decoding, &item))
            return false;
    }
    return true;
}

static bool decode_inner(struct decoding *decoding, const struct reading *outer) {
    const struct inner *inner = &decoding->rules.type->inner;
    json_t *text = member_at_path(outer->values, inner->at.text).value;
    if (!meets_condition(decoding, outer) || json_is_null(text) || (!text && inner->at.optional))
        return true;
    struct error cause = {"it is missing"};
    struct buffer room = {0};
    struct bytes bytes = {0};
    bool is_open = text && inner_payload_open(inner, text, &bytes, &room, &cause);
    struct payload payload =
        payload_of(decoding, inner->format, is_open ? bytes : (struct bytes){(const uint8_t *)""});
    json_t *tree = payload.size > 0 ? format_parse(&payload, &cause) : NULL;
    if (!tree && (!is_open || payload.size > 0))
        problems_add(&decoding->result->problems, "the payload at \"%s\": %s", inner->at.text,
                     cause.message);
    bool ok = !tree || decode_inner_readings(decoding, outer, text, &payload, tree);
    json_decref(tree);
    buffer_free(&room);
    return ok;
}

/* Goes down to the type's `values`, which may be a batch of their own. */
static bool decode_envelope(struct decoding *decoding, struct reading *reading) {
    const struct payload_path *path = &decoding->rules.type->values;
    json_t *values = path->text ? member_at_path(reading->values, path->text).value : NULL;
    if (!values && path->text && !path->optional) {
        if (meets_condition(decoding, reading))
            problems_add(&decoding->result->problems,
                         "there is no \"%s\", where the type expects the values", path->text);
        return true;
    }
    if (values) {
        reading->around = reading->values;
        reading->values = values;
    }
    if (!is_batch(decoding, values))
        return decode_reading(decoding, reading);
    decoding->repeated_size += size_around(reading->around, values) * json_array_size(values);
    for (size_t i = 0;
         i < json_array_size(values) && stays_within_limit(decoding, decoding->repeated_size);
         i++) {
        struct reading item = *reading;
        item.values = json_array_get(values, i);
        item.is_item = true;
        if (!decode_reading(decoding, &item))
            return false;
    }
    return true;
}

static bool decode_item(void *context, json_t *item) {
    struct decoding *decoding = context;
    struct reading reading;
    reading_init(&reading, item, decoding->field, decoding->payload->spelling);
    decoding->sink_gave_up =
        !(decoding->rules.type->inner.format ? decode_inner(decoding, &reading)
                                             : decode_envelope(decoding, &reading));
    return !decoding->sink_gave_up && !decoding->is_cut_short;
}

static bool decode_batch(struct decoding *decoding, json_t *batch) {
    bool is_many = is_batch(decoding, batch);
    for (size_t i = 0; i < (is_many ? json_array_size(batch) : 1); i++)
        if (!decode_item(decoding, is_many ? json_array_get(batch, i) : batch))
            return false;
    return true;
}

static json_t *parse(struct decoding *decoding, struct payload *payload, struct error *cause) {
    const struct device_type *type = payload->type;
    payload->is_batch = takes_batches(decoding) && !type->id.is_key;
    json_t *root = format_parse(payload, cause);
    if (!root || !payload->was_long)
        return root;
    json_decref(root);
    payload->take = decode_item;
    payload->context = decoding;
    return format_parse(payload, cause);
}

static bool decode_tree(struct decoding *decoding, struct payload *payload) {
    struct error cause = {""};
    decoding->payload = payload;
    json_t *root = parse(decoding, payload, &cause);
    decoding->result->lacks_birth = payload->lacks_birth;
    if (!root && (decoding->sink_gave_up || decoding->is_cut_short))
        return !decoding->sink_gave_up;
    const char *kind =
        root ? NULL : media_type_by_signature((const uint8_t *)payload->bytes, payload->size);
    if (kind)
        error_set(&cause,
                  "the payload is a file (%s); to store files, give its type \"kind\": \"media\"",
                  kind);
    if (!root)
        return fail_message(decoding, &cause);
    if (!payload->type->id.is_key) {
        (void)decode_batch(decoding, root);
    } else if (!json_is_object(root)) {
        problems_add(&decoding->result->problems,
                     "the payload must be an object with a key for each device");
    } else {
        json_t *batch;
        json_object_foreach (root, decoding->origin.key, batch)
            if (!decode_batch(decoding, batch))
                break;
    }
    json_decref(root);
    return !decoding->sink_gave_up;
}

static bool decode_bytes(struct decoding *decoding, const void *bytes, size_t size) {
    const struct point_rules *rules = &decoding->rules;
    struct payload payload = payload_of(decoding, rules->type->format, (struct bytes){bytes, size});
    if (payload.size == 0)
        return true;
    if (rules->type->drops_bare && payload.bytes[0] != '{') {
        decoding->result->ignored_because = "the type drops bare values";
        return true;
    }
    bson_t row = BSON_INITIALIZER;
    bool plain = rules->type->is_plain && decoding->knows_device &&
                 plain_json_build(rules, payload.bytes, payload.size, &row,
                                  &decoding->point.has_device_time);
    bool ok = plain ? emit(decoding, &row) : decode_tree(decoding, &payload);
    decoding->payload = NULL;
    bson_destroy(&row);
    return ok;
}

static bool emit_file(struct decoding *decoding, const struct file_facts *facts) {
    const struct field *declared = prototype_first_media(decoding->rules.prototype);
    if (!declared)
        declared = prototype_first_media(decoding->usual_prototype);
    bool is_named = decoding->nests || decoding->rules.type->field;
    char name[FIELD_NAME_MAX + 1];
    char key[KEY_SIZE];
    text_format(name, sizeof name, "%s", is_named ? decoding->field : declared->name);
    key_escape(name, true, key);
    bson_t row = BSON_INITIALIZER;
    decoding->point.expects_files = true;
    bool ok = BSON_APPEND_DATE_TIME(&row, "time", decoding->rules.arrival_ms) &&
              file_row_append(&row, key, facts) && emit(decoding, &row);
    bson_destroy(&row);
    return ok;
}

/* Other JSON is a file like any other. JSON that is cut short must not become one. */
static bool is_json_with_fields(const struct decoding *decoding, const char *text, size_t size) {
    const struct prototype *prototype = decoding->rules.prototype;
    if (format_takes_as_file(decoding->rules.type->format, (const uint8_t *)text, size))
        return false;
    for (const struct field *field = NULL; (field = prototype_next(prototype, field));) {
        const char *path = field->from ? field->from : field->name;
        char key[FIELD_NAME_MAX + 3];
        size_t length = text_format(key, sizeof key, "\"%.*s\"", (int)strcspn(path, ".["), path);
        if (memmem(text, size, key, length))
            return true;
    }
    return false;
}

static bool decode_file_payload(struct decoding *decoding) {
    const struct message *message = decoding->origin.message;
    bool unwraps = decoding->rules.type->format->unwraps;
    struct bytes file = {message->payload, message->payload_size};
    if (unwraps && is_json_with_fields(decoding, (const char *)file.data, file.size))
        return decode_bytes(decoding, file.data, file.size);
    struct buffer room = {0};
    struct file_facts facts;
    struct error cause;
    bool whole = file_unwrap(unwraps ? WRAPPING_IF_IT_LOOKS_SO : WRAPPING_NEVER, &file, &room,
                             &facts, &cause);
    decoding->point.files = file.data;
    bool ok = whole ? emit_file(decoding, &facts) : fail_message(decoding, &cause);
    buffer_free(&room);
    return ok;
}

static bool decode_payload(struct decoding *decoding) {
    const struct message *message = decoding->origin.message;
    const char *charset = decoding->rules.type->charset;
    const struct format *format = decoding->rules.type->format;
    if (decoding->file)
        return emit_file(decoding, decoding->file);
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
                  : fail_message(decoding, &cause);
    buffer_free(&utf8);
    return ok;
}

/* With a condition, a later type might take the message, and for another device. */
static bool is_unwanted(const struct decoding *decoding) {
    const struct point_sink *sink = decoding->sink;
    return sink->wants && !decoding->rules.type->when &&
           !sink->wants(sink->context, decoding->result->device);
}

static void give_sign(const struct origin *origin, enum availability said, struct life_sign *sign) {
    if (said != AVAILABILITY_UNSAID && !origin->route->id_needs_payload &&
        identify_device(origin, NULL, sign->device, &(struct error){""}) &&
        topic_capture(origin->route->pattern, origin->message->topic, LEVEL_GATEWAY, sign->gateway,
                      sizeof sign->gateway)) {
        sign->said = said;
        sign->interval_ms = origin->route->type->interval_ms;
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
        give_sign(&decoding->origin,
                  sender.verb == SPARKPLUG_BIRTH ? AVAILABILITY_ON : AVAILABILITY_OFF,
                  &decoding->result->sign);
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
    decoding->point.gateway = gateway;
    decoding->field = decoding->nests ? field : decoding->field;
    decoding->knows_device = !route->id_needs_payload;
    bool ok = (decoding->knows_device && (!identify(decoding, NULL) || is_unwanted(decoding))) ||
              !follow_sparkplug(decoding) || decode_payload(decoding);
    decoding->point.gateway = decoding->field = NULL;
    return ok;
}

static struct decoding begin(struct origin origin, const struct prototype *prototype,
                             const struct point_sink *sink, struct decode_result *result) {
    const struct device_type *type = origin.route->type;
    result->type = type;
    result->ignored_because = "it holds no value";
    return (struct decoding){
        .origin = origin,
        .rules = {type, prototype, origin.message->arrival_ms, origin.message->clock_lag_ms},
        .usual_prototype = prototype,
        .point = {.type = type, .device = result->device, .gateway = ""},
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
    result->sign.said = AVAILABILITY_UNSAID;
    result->device[0] = '\0';
}

bool decode_message(const struct types *types, const struct message *message,
                    const struct point_sink *sink, struct decode_result *result) {
    return decode_file(types, message, NULL, sink, result);
}

bool decode_file(const struct types *types, const struct message *message,
                 const struct file_facts *facts, const struct point_sink *sink,
                 struct decode_result *result) {
    reset(result);
    for (const struct route *route = NULL; (route = types_route(types, message->topic, route));) {
        struct decoding decoding =
            begin((struct origin){route, message, ""}, route->type->prototype, sink, result);
        decoding.file = facts;
        if (route->tells_availability) {
            give_sign(&decoding.origin, availability_read(message->payload, message->payload_size),
                      &result->sign);
            result->ignored_because =
                "it says neither that the device is online nor that it is offline";
            continue;
        }
        if (type_excludes(route->type, message->topic)) {
            result->ignored_because = "the type excludes its topic";
            continue;
        }
        if ((facts || message->sent_size > 0) && !decode_routed(&decoding))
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
        return fail_message(&decoding, &cause);
    if ((decoding.knows_device = device != NULL))
        memcpy(result->device, device, strlen(device) + 1);
    record->field = decoding.field;
    /* A table has the fields of a type's payloads, but not their envelope. */
    bool is_wrapped = type->values.text && member_at_path(record->values, type->values.text).value;
    return is_wrapped ? decode_envelope(&decoding, record) : decode_reading(&decoding, record);
}
