#include "schema/decode/readings.h"

#include "base/hash.h"
#include "base/text.h"
#include "schema/decode/inner_payload.h"
#include "schema/decode/plain_json.h"
#include "schema/decode/point.h"
#include "schema/formats/payload.h"
#include "schema/media/file_row.h"
#include "schema/media/wrapping.h"
#include "schema/types/tag_rules.h"
#include "schema/types/value.h"
#include "schema/values/marker.h"

#include <inttypes.h>

bool decoding_fail(struct decoding *decoding, const struct error *cause) {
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

bool decoding_identify(struct decoding *decoding, struct reading *reading) {
    struct error cause;
    if (!identify_device(&decoding->origin, reading, decoding->result->device, &cause) ||
        !source_qualify(&decoding->source, decoding->sink->holders, decoding->result->device,
                        &cause))
        return !decoding_fail(decoding, &cause);
    decoding_follow_device(decoding);
    return true;
}

void decoding_follow_device(struct decoding *decoding) {
    const struct point_sink *sink = decoding->sink;
    const struct prototype *own =
        sink->own.find ? sink->own.find(sink->own.all, decoding->result->device) : NULL;
    decoding->rules.prototype = own ? own : decoding->usual_prototype;
    if (sink->note_device)
        sink->note_device(sink->context, decoding->result->device);
}

static bool count_occurrence(struct decoding *decoding) {
    enum { ROWS_REMEMBERED = 8192 };
    struct point *point = &decoding->point;
    if (decoding->occurrences.count >= ROWS_REMEMBERED)
        int_map_free(&decoding->occurrences);
    int64_t *count =
        int_map_at(&decoding->occurrences,
                   row_hash(point->row) + XXH3_64bits(point->device, strlen(point->device)));
    if (count)
        point->occurrence = (uint16_t)(*count = MIN_OF(*count + 1, UINT16_MAX));
    return count != NULL;
}

static bool give(struct decoding *decoding, const bson_t *row) {
    struct point *point = &decoding->point;
    point->row = bson_get_data(row);
    point->source = &decoding->source;
    const struct history_times *history = &decoding->history;
    int64_t time = row_time(point->row);
    point->is_historical = history->until > 0 && time <= history->until &&
                           time != history->present[0] && time != history->present[1];
    point->counters = prototype_counters(decoding->rules.prototype);
    point->expects_files = point->expects_files || prototype_first_media(decoding->rules.prototype);
    return !decoding->sink->accept ||
           ((!decoding->is_batch || !point_may_repeat(point) || count_occurrence(decoding)) &&
            decoding->sink->accept(decoding->sink->context, point));
}

bool decoding_emit(struct decoding *decoding, const bson_t *row) {
    decoding->result->points++;
    return give(decoding, row);
}

/* It comes after its reading, and has an index of its own. */
static bool emit_marker(struct decoding *decoding, int64_t time, const bson_t *names,
                        bool follows_reading) {
    bson_t marker = BSON_INITIALIZER;
    decoding->point.index += follows_reading;
    decoding->point.follows_reading = follows_reading;
    bool ok = marker_write_names(&marker, time, names) && give(decoding, &marker);
    decoding->point.follows_reading = false;
    bson_destroy(&marker);
    return ok;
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
        json_t *value = reading_find(reading, path).value;
        if ((value || !decoding->lacks_envelope) && !is_wanted(value, wanted)) {
            decoding->failed_condition = true;
            return false;
        }
    }
    return decoding->met_condition = true;
}

/* A copy is published one level below the topic of its device, just after the original. */
static bool is_copy(const struct decoding *decoding, const struct reading *reading) {
    const struct device_type *type = decoding->rules.type;
    const struct id_holders *holders = &decoding->sink->holders;
    const char *device = decoding->result->device;
    const char *slash = type->copy_topics && decoding->knows_device ? strrchr(device, '/') : NULL;
    if (!slash || !holders->find || !type_may_copy_to(type, decoding->origin.message->topic) ||
        (type->never_copied && reading_find(reading, type->never_copied).value))
        return false;
    char parent[DEVICE_ID_MAX + 1];
    text_format(parent, sizeof parent, "%.*s", (int)(slash - device), device);
    source_hash holder = holders->find(holders->context, parent);
    return holder != 0 && !sources_conflict(holder, decoding->source.hash);
}

/* A payload that lacks a tag, or has no text or number for it, leaves it as it is. */
static bool take_tags(struct decoding *decoding, struct reading *reading, char tags[TAGS_SIZE]) {
    const char *key;
    json_t *rule;
    if (!decoding->rules.type->tag_rules)
        return true;
    decoding->point.tags = memcpy(tags, decoding->topic_tags, strlen(decoding->topic_tags) + 1);
    json_object_foreach (decoding->rules.type->tag_rules, key, rule) {
        char digits[REAL_TEXT_SIZE];
        struct error cause;
        const char *path = tag_rule_path(rule);
        struct member member = path ? reading_find(reading, path) : (struct member){0};
        const char *text = value_text(member.value, digits);
        if (text && *text && !tags_put(tags, device_tag_of(key, text), &cause))
            (void)decoding_fail(decoding, &cause);
        else if (text)
            reading_use(reading, member);
    }
    return true;
}

bool decode_reading(struct decoding *decoding, struct reading *reading) {
    if (is_copy(decoding, reading))
        return true;
    reading->nests = decoding->nests;
    bson_t row = BSON_INITIALIZER;
    bson_t absent = BSON_INITIALIZER;
    struct buffer files = {0};
    char tags[TAGS_SIZE];
    /* The condition is on the payload around an inner one. */
    bool built = (reading->is_inner || meets_condition(decoding, reading)) &&
                 (decoding->knows_device || decoding_identify(decoding, reading)) &&
                 take_tags(decoding, reading, tags) &&
                 point_build(&decoding->rules, reading, &row, &files, &absent,
                             &decoding->point.has_device_time, &decoding->result->problems);
    decoding->point.files = files.data;
    decoding->rows_size += row.len + files.size;
    bool ok = !stays_within_limit(decoding, decoding->rows_size) || !built ||
              decoding_emit(decoding, &row);
    if (ok && decoding->sink->takes_markers && !bson_empty(&absent) && !decoding->is_cut_short)
        ok = emit_marker(decoding, row_time(bson_get_data(&row)), &absent, built);
    bson_destroy(&absent);
    buffer_free(&files);
    bson_destroy(&row);
    decoding->point.tags = decoding->topic_tags;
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
    decoding->is_batch |= count > 1;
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
bool decode_envelope(struct decoding *decoding, struct reading *reading) {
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
    decoding->is_batch |= json_array_size(values) > 1;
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
    decoding->is_batch |= is_many && json_array_size(batch) > 1;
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
    decoding->is_batch = true;
    payload->take = decode_item;
    payload->context = decoding;
    return format_parse(payload, cause);
}

static bool decode_tree(struct decoding *decoding, struct payload *payload) {
    struct error cause = {""};
    decoding->payload = payload;
    payload->history = &decoding->history;
    json_t *root = parse(decoding, payload, &cause);
    decoding->result->lacks_birth = payload->lacks_birth;
    decoding->result->sequence = payload->has_sequence ? payload->sequence : -1;
    if (!root && (decoding->sink_gave_up || decoding->is_cut_short))
        return !decoding->sink_gave_up;
    const char *kind =
        root ? NULL : media_type_by_signature((const uint8_t *)payload->bytes, payload->size);
    if (kind)
        error_set(&cause,
                  "the payload is a file (%s); to store files, give its type \"kind\": \"media\"",
                  kind);
    if (!root)
        return decoding_fail(decoding, &cause);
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

bool decode_bytes(struct decoding *decoding, const void *bytes, size_t size) {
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
    bool ok = plain ? decoding_emit(decoding, &row) : decode_tree(decoding, &payload);
    decoding->payload = NULL;
    bson_destroy(&row);
    return ok;
}
