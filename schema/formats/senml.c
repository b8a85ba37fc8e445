/* SenML in JSON (RFC 8428). Records of one time become one point, with bn + n as field names. */
#include "schema/formats/payload.h"

#include "base/text.h"
#include "schema/types/value.h"
#include "schema/values/limits.h"

enum { VERSION_MAX = 10 };
#define RELATIVE_BELOW 0x1p28

struct pack {
    struct payload *payload;
    json_t *bases; /* the base fields in force */
    json_t *readings;
    json_t *by_time; /* the latest values of each time */
    int64_t arrival_ms;
};

static bool check_labels(json_t *record, struct error *error) {
    static const char *const TEXTS[] = {"bn", "bu", "n", "u", "vs", "vd", NULL};
    static const char *const NUMBERS[] = {"bt", "bv", "bs", "bver", "t", "v", "s", "ut", NULL};
    if (!json_is_object(record))
        return FAIL(error, "it is not an object");
    const char *label;
    json_t *value;
    json_object_foreach (record, label, value) {
        if (*label && label[strlen(label) - 1] == '_')
            return FAIL(error, "the label \"%.64s\" must be understood, and is unknown", label);
        if (!json_is_null(value) &&
            ((text_find_word(TEXTS, label) >= 0 && !json_is_string(value)) ||
             (text_find_word(NUMBERS, label) >= 0 && !json_is_number(value))))
            return FAIL(error, "\"%s\" has the wrong type", label);
    }
    return json_number_value(json_object_get(record, "bver")) <= VERSION_MAX ||
           FAIL(error, "its version is above %d", VERSION_MAX);
}

static const char *text_in(json_t *object, const char *label) {
    const char *text = json_string_value(json_object_get(object, label));
    return text ? text : "";
}

static json_t *add_base(json_t *value, json_t *base) {
    if (!json_is_number(value) || !json_is_number(base))
        return json_incref(value);
    /* Fifteen digits, so that 0.1 and 0.2 make 0.3. */
    char digits[REAL_TEXT_SIZE];
    json_int_t sum;
    if (json_is_integer(value) && json_is_integer(base) &&
        !__builtin_add_overflow(json_integer_value(value), json_integer_value(base), &sum))
        return json_integer(sum);
    text_format(digits, sizeof digits, "%.15g", json_number_value(value) + json_number_value(base));
    return json_from_real(strtod(digits, NULL));
}

/* The values of the point that takes this field at this time. NULL when out of memory. */
static json_t *values_at(struct pack *pack, double seconds, const char *name) {
    char key[REAL_TEXT_SIZE];
    text_format(key, sizeof key, "%.17g", seconds);
    json_t *values = json_object_get(pack->by_time, key);
    if (values && !json_object_get(values, name))
        return values;
    double absolute = seconds < RELATIVE_BELOW ? (double)pack->arrival_ms / 1e3 + seconds : seconds;
    values = json_object();
    bool ok = json_object_set_new(pack->by_time, key, values) == 0 &&
              json_array_append_new(pack->readings,
                                    json_pack("{sosO}", WRAPPED_TIME,
                                              seconds == 0 ? json_null() : json_from_real(absolute),
                                              WRAPPED_VALUES, values)) == 0;
    return ok ? values : NULL;
}

static bool add_value(struct pack *pack, double seconds, const char *name, json_t *value) {
    return json_object_set_new(values_at(pack, seconds, name), name, value) == 0;
}

static bool add_record(struct pack *pack, json_t *record, struct error *error) {
    static const char *const BASES[] = {"bn", "bt", "bu", "bv", "bs"};
    static const char *const VALUES[] = {"v", "vs", "vb", "vd"};
    for (size_t i = 0; i < COUNT_OF(BASES); i++)
        if (json_object_get(record, BASES[i]) &&
            json_object_set(pack->bases, BASES[i], json_object_get(record, BASES[i])) != 0)
            return FAIL_MEMORY(error);
    const char *base = text_in(pack->bases, "bn");
    const char *unit = *text_in(record, "u") ? text_in(record, "u") : text_in(pack->bases, "bu");
    char name[FIELD_NAME_MAX + 8];
    if (*text_in(record, "n") || !*unit)
        text_format(name, sizeof name, "%s%s%s", base, text_in(record, "n"),
                    *base || *text_in(record, "n") ? "" : "v");
    else
        text_format(name, sizeof name, "%s", unit);
    double seconds = json_number_value(json_object_get(pack->bases, "bt")) +
                     json_number_value(json_object_get(record, "t"));
    json_t *value = NULL;
    for (size_t i = 0; !value && i < COUNT_OF(VALUES); i++)
        value = json_object_get(record, VALUES[i]);
    json_t *sum = json_object_get(record, "s");
    char sum_name[sizeof name + 4];
    text_format(sum_name, sizeof sum_name, "%s.sum", name);
    size_t before = json_array_size(pack->readings);
    return (((!value || add_value(pack, seconds, name,
                                  add_base(value, json_object_get(pack->bases, "bv")))) &&
             (!sum || add_value(pack, seconds, sum_name,
                                add_base(sum, json_object_get(pack->bases, "bs"))))) ||
            FAIL_MEMORY(error)) &&
           format_weigh(pack->payload,
                        strlen(name) + (json_array_size(pack->readings) - before) * WEIGHT_WRAPPING,
                        error);
}

struct timed {
    double seconds;
    size_t place;
};

static int compare_times(const void *left, const void *right) {
    const struct timed *a = left;
    const struct timed *b = right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

/* The RFC wants resolved records in order of time. */
static json_t *sorted_readings(const struct pack *pack, struct error *error) {
    size_t count = json_array_size(pack->readings);
    struct timed *order = calloc(count + 1, sizeof *order);
    json_t *sorted = json_array();
    bool ok = order && sorted;
    for (size_t i = 0; ok && i < count; i++) {
        json_t *time = json_object_get(json_array_get(pack->readings, i), WRAPPED_TIME);
        order[i] = (struct timed){
            json_is_number(time) ? json_number_value(time) : (double)pack->arrival_ms / 1e3, i};
    }
    if (ok)
        qsort(order, count, sizeof *order, compare_times);
    for (size_t i = 0; ok && i < count; i++)
        ok = json_array_append(sorted, json_array_get(pack->readings, order[i].place)) == 0;
    free(order);
    return format_result(sorted, ok || FAIL_MEMORY(error));
}

json_t *format_parse_senml(struct payload *payload, struct error *error) {
    /* Records of one time may lie anywhere, so all are needed at once. */
    payload->is_batch = false;
    json_t *records = format_parse_json(payload, error);
    if (!records)
        return NULL;
    struct pack pack = {payload, json_object(), json_array(), json_object(), payload->arrival_ms};
    bool ok = (pack.readings || FAIL_MEMORY(error)) &&
              (json_is_array(records) || FAIL(error, "SenML is an array of records"));
    for (size_t i = 0; ok && i < json_array_size(records); i++)
        ok = (check_labels(json_array_get(records, i), error) &&
              add_record(&pack, json_array_get(records, i), error)) ||
             FAIL_AT(error, "SenML record %zu", i + 1);
    json_decref(records);
    json_decref(pack.bases);
    json_decref(pack.by_time);
    json_t *readings = ok ? sorted_readings(&pack, error) : NULL;
    json_decref(pack.readings);
    return readings;
}
