/* Sparkplug B. Metrics of one time become one point, a template's instance becomes an object, and
 * a data set an object with an array for each column. A metric that cannot be read is left out. */
#include "base/text.h"
#include "schema/formats/grouping.h"
#include "schema/sparkplug/birth.h"
#include "schema/sparkplug/metric_value.h"
#include "schema/sparkplug/unpack.h"

#include <inttypes.h>
#include <string.h>

struct reader {
    struct payload *payload;
    struct unpacker unpacker;
    struct grouping grouping;
    bool has_failed; /* for the whole message */
    struct error *error;
};

/* A metric, with what its birth adds to it. */
struct named {
    const Spb__Metric *metric;
    uint32_t type;
    int depth;
    uint64_t time;    /* 0 if neither it nor anything around it has one */
    const char *name; /* the end of the path */
    char path[FIELD_NAME_MAX + 8];
};

static void *unpack(struct reader *reader, const ProtobufCMessageDescriptor *kind,
                    ProtobufCBinaryData bytes) {
    void *message =
        reader->has_failed ? NULL : sparkplug_unpack(&reader->unpacker, kind, bytes, reader->error);
    reader->has_failed = !message;
    return message;
}

static bool weigh(struct reader *reader, size_t weight) {
    reader->has_failed =
        reader->has_failed || !format_weigh(reader->payload, weight, reader->error);
    return !reader->has_failed;
}

/* Takes `value` over. NULL is left out. */
static void set_member(struct reader *reader, json_t *object, const char *name, json_t *value) {
    if (value && weigh(reader, WEIGHT_KEY + strlen(name)) &&
        json_object_set(object, name, value) != 0)
        reader->has_failed = !FAIL_MEMORY(reader->error);
    json_decref(value);
}

static json_t *leave_out(struct reader *reader, const char *name, const char *cause) {
    problems_add(reader->payload->problems, "metric \"%s\": %s", name, cause);
    return NULL;
}

static json_t *read_scalar(struct reader *reader, const char *name, struct scalar scalar,
                           uint32_t type) {
    if (!weigh(reader, WEIGHT_NUMBER + scalar.text.len))
        return NULL;
    struct error cause;
    json_t *value = scalar_to_json(scalar, type, &cause);
    return value ? value : leave_out(reader, name, cause.message);
}

static json_t *read_bytes(struct reader *reader, const struct named *named) {
    ProtobufCBinaryData bytes = named->metric->octets;
    if (bytes.len > POINT_SIZE_MAX)
        return leave_out(reader, named->name, "it is larger than a point can be");
    bool is_array = named->type != METRIC_BYTES && named->type != METRIC_FILE;
    if (!weigh(reader,
               WEIGHT_ARRAY + (is_array ? WEIGHT_TEXT * metric_array_length(bytes.len, named->type)
                                        : 2 * bytes.len)))
        return NULL;
    struct error cause = {"out of memory"};
    json_t *value = is_array ? metric_array_to_json(bytes, named->type, &cause)
                             : format_hexadecimal(bytes.data, bytes.len);
    return value ? value : leave_out(reader, named->name, cause.message);
}

static json_t *read_column(struct reader *reader, const char *name, const Spb__Table *table,
                           size_t column) {
    json_t *items = json_array();
    for (size_t row = 0; row < table->n_rows && !reader->has_failed; row++) {
        json_t *item = read_scalar(reader, name, scalar_of_cell(table->rows[row]->cells[column]),
                                   table->types[column]);
        if (json_array_append_new(items, item ? item : json_null()) != 0)
            reader->has_failed = !FAIL_MEMORY(reader->error);
    }
    return items;
}

static json_t *read_table(struct reader *reader, const char *name, const Spb__Table *table) {
    bool is_even = table->n_types == table->n_columns;
    for (size_t row = 0; row < table->n_rows; row++)
        is_even = is_even && table->rows[row]->n_cells == table->n_columns;
    if (!is_even)
        return leave_out(reader, name, "its columns, types and rows differ in length");
    json_t *columns = json_object();
    for (size_t column = 0; column < table->n_columns && weigh(reader, WEIGHT_ARRAY); column++) {
        char heading[FIELD_NAME_MAX + 1];
        if (sparkplug_name(table->columns[column], heading) && !json_object_get(columns, heading))
            set_member(reader, columns, heading, read_column(reader, name, table, column));
        else
            (void)leave_out(reader, name, "a column's name comes twice, or is not text");
    }
    return columns;
}

static bool name_metric(struct reader *reader, const struct named *parent, struct named *named) {
    const Spb__Metric *metric = named->metric;
    const struct birth *birth = reader->payload->birth;
    struct born_metric born = {0};
    char own[FIELD_NAME_MAX + 1];
    const char *name = sparkplug_name(metric->name, own) ? own : NULL;
    if (name && !*name && metric->has_alias) {
        if (!(born = birth_find_alias(birth, metric->alias)).path) {
            reader->payload->lacks_birth = true;
            problems_add(reader->payload->problems,
                         "the alias %" PRIu64 " is in no BIRTH that ringstore has seen; after the "
                         "node's next, use `ringstore rejects --replay`",
                         metric->alias);
            return false;
        }
        const char *separator = parent ? strrchr(born.path, *PATH_SEPARATOR) : NULL;
        name = separator ? separator + 1 : born.path;
    }
    size_t start =
        parent ? text_format(named->path, sizeof named->path, "%s" PATH_SEPARATOR, parent->path)
               : 0;
    if (!name || !*name || start + strlen(name) > FIELD_NAME_MAX) {
        problems_add(reader->payload->problems,
                     "a metric has no name, or one that is not text of up to %d bytes",
                     FIELD_NAME_MAX);
        return false;
    }
    named->name = memcpy(named->path + start, name, strlen(name) + 1);
    named->depth = parent ? parent->depth + 1 : 1;
    named->type = metric->type;
    if (named->type == METRIC_UNKNOWN)
        named->type = born.path ? born.type : birth_find_path(birth, named->path).type;
    return true;
}

/* NULL if there is none to store. */
static json_t *read_value(struct reader *reader, const struct named *named) {
    const Spb__Metric *metric = named->metric;
    if (metric->value_case == SPB__METRIC__VALUE_TABLE) {
        Spb__Table *table = unpack(reader, &spb__table__descriptor, metric->table);
        json_t *value = table ? read_table(reader, named->name, table) : NULL;
        sparkplug_free(&reader->unpacker, table);
        return value;
    }
    bool is_bytes = metric->value_case == SPB__METRIC__VALUE_OCTETS;
    if (named->type == METRIC_UNKNOWN &&
        (is_bytes || scalar_needs_type(scalar_of_metric(metric)))) {
        reader->payload->lacks_birth = true;
        return leave_out(reader, named->name,
                         "its type is in no BIRTH that ringstore has seen; after the node's next, "
                         "use `ringstore rejects --replay`");
    }
    return is_bytes ? read_bytes(reader, named)
                    : read_scalar(reader, named->name, scalar_of_metric(metric), named->type);
}

/* Takes `value` over. NULL is left out. */
static void add_value(struct reader *reader, uint64_t time, const char *path, json_t *value) {
    if (value && weigh(reader, WEIGHT_KEY))
        reader->has_failed = !grouping_add(
            &reader->grouping, time ? (double)time : (double)reader->payload->arrival_ms,
            time ? json_from_unsigned(time) : json_null(), path, value, reader->error);
    else
        json_decref(value);
}

static void add_metrics(struct reader *reader, const ProtobufCBinaryData *metrics, size_t count,
                        const struct named *parent, uint64_t time);

static void add_instance(struct reader *reader, const struct named *named,
                         const Spb__Template *instance) {
    if (named->depth >= NESTING_MAX) {
        (void)leave_out(reader, named->name, "its templates are nested too deeply");
        return;
    }
    for (size_t i = 0; i < instance->n_parameters && !reader->has_failed; i++) {
        const Spb__Parameter *parameter = instance->parameters[i];
        char name[FIELD_NAME_MAX + 1];
        char path[sizeof named->path + sizeof name];
        if (!sparkplug_name(parameter->name, name))
            continue;
        text_format(path, sizeof path, "%s" PATH_SEPARATOR "%s", named->path, name);
        add_value(reader, named->time, path,
                  read_scalar(reader, name, scalar_of_parameter(parameter), parameter->type));
    }
    add_metrics(reader, instance->metrics, instance->n_metrics, named, named->time);
}

/* The specification has 192 for good, 0 for bad and 500 for stale. OPC has more kinds of good. */
static bool is_of_bad_quality(const Spb__Properties *properties) {
    enum { GOOD_MIN = 192, GOOD_MAX = 255 };
    for (size_t i = 0; properties && i < MIN_OF(properties->n_keys, properties->n_values); i++) {
        const Spb__Property *property = properties->values[i];
        char key[FIELD_NAME_MAX + 1];
        if (property->value_case == SPB__PROPERTY__VALUE__NOT_SET ||
            !sparkplug_name(properties->keys[i], key) || strcasecmp(key, "Quality") != 0)
            continue;
        uint64_t code =
            property->value_case == SPB__PROPERTY__VALUE_NARROW ? property->narrow : property->wide;
        return code < GOOD_MIN || code > GOOD_MAX;
    }
    return false;
}

static void note_time(struct payload *payload, bool is_historical, uint64_t time) {
    struct history_times *history = payload->history;
    int64_t ms = time > 0 && time < INT64_MAX ? (int64_t)time : payload->arrival_ms;
    if (history && is_historical)
        history->until = MAX_OF(history->until, ms);
    else if (history)
        history->present[history->present[0] != 0] = ms;
}

static void add_metric(struct reader *reader, const struct named *named) {
    const Spb__Metric *metric = named->metric;
    if (metric->is_transient || strcmp(named->path, METRIC_SESSION) == 0 ||
        text_after(named->path, METRIC_CONTROLS))
        return;
    if (metric->is_null || is_of_bad_quality(metric->properties)) {
        add_value(reader, named->time, named->path, json_null());
        return;
    }
    if (metric->value_case == SPB__METRIC__VALUE__NOT_SET)
        return;
    if (metric->value_case != SPB__METRIC__VALUE_INSTANCE) {
        add_value(reader, named->time, named->path, read_value(reader, named));
        return;
    }
    Spb__Template *instance = unpack(reader, &spb__template__descriptor, metric->instance);
    if (instance && !instance->is_definition)
        add_instance(reader, named, instance);
    sparkplug_free(&reader->unpacker, instance);
}

static void add_metrics(struct reader *reader, const ProtobufCBinaryData *metrics, size_t count,
                        const struct named *parent, uint64_t time) {
    for (size_t i = 0; i < count && !reader->has_failed; i++) {
        struct named named;
        Spb__Metric *metric = unpack(reader, &spb__metric__descriptor, metrics[i]);
        if ((named.metric = metric) && name_metric(reader, parent, &named)) {
            named.time = metric->time ? metric->time : time;
            if (!parent)
                note_time(reader->payload, metric->is_historical, named.time);
            add_metric(reader, &named);
        }
        sparkplug_free(&reader->unpacker, metric);
    }
}

json_t *format_parse_sparkplug(struct payload *payload, struct error *error) {
    struct reader reader = {
        payload, {payload->weight_max}, {payload, *PATH_SEPARATOR}, .error = error};
    Spb__Payload *whole =
        sparkplug_unpack_payload(&reader.unpacker, payload->bytes, payload->size, error);
    if (!whole)
        return NULL;
    payload->has_sequence = whole->has_sequence;
    payload->sequence = (uint8_t)whole->sequence;
    add_metrics(&reader, whole->metrics, whole->n_metrics, NULL, whole->time);
    sparkplug_free(&reader.unpacker, whole);
    return grouping_finish(&reader.grouping, !reader.has_failed, error);
}
