#include "schema/types/type.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/time/dates.h"
#include "schema/time/timestamp.h"
#include "schema/types/presets.h"
#include "schema/types/tag_rules.h"
#include "schema/values/charset.h"
#include "schema/values/settings.h"

#include <stdlib.h>
#include <string.h>

#define BASE "{base}"

static const char *const KINDS[] = {"numeric", "location", "custom", "media", NULL};
static const char *const KEEP_OR_DROP[] = {"keep", "drop", NULL};
enum { KEEP, DROP };
enum { PATTERNS_MAX = 1000 };

static const char *const TYPE_KEYS[] = {
    "name",          "topic",   "kind",           "format",      "datatype",   "datafifo",
    "extends",       "base",    "exclude",        "device",      "field",      "values",
    "time",          "zone",    "when",           "columns",     "separator",  "charset",
    "undeclared",    "repeats", "clock_earliest", "clock_ahead", "retention",  "description",
    "page_encoding", "rollups", "inner",          "bare",        "date_order", "availability",
    "clock",         "copies",  "tags",           NULL};
static const char *const CLOCKS[] = {"any", "present", NULL};
enum { CLOCK_ANY, CLOCK_PRESENT };
static const char *const DATAFIFO_KEYS[] = {"m", "n", "interval", NULL};

const char *device_kind_name(enum device_kind kind) {
    return KINDS[kind];
}

static bool read_name(json_t *json, struct device_type *type, struct error *error) {
    const char *name = "";
    if (!settings_text(json, "name", &name, error))
        return false;
    if (name[0] == '\0' || strlen(name) > TYPE_NAME_MAX)
        return FAIL(error, "give it a \"name\" of 1 to %d bytes", TYPE_NAME_MAX);
    text_format(type->name, sizeof type->name, "%s", name);
    return true;
}

static bool add_under_bases(json_t *patterns, const char *pattern, json_t *bases,
                            struct error *error) {
    const char *rest = text_after(pattern, BASE);
    if (rest && json_array_size(bases) == 0)
        return FAIL(error, BASE " needs a \"base\"");
    for (size_t i = 0; i < (rest ? json_array_size(bases) : 1); i++) {
        const char *base = rest ? json_string_value(json_array_get(bases, i)) : "";
        size_t length = strlen(base);
        length -= length > 0 && base[length - 1] == '/';
        const char *tail = rest ? rest + (length == 0 && *rest == '/') : pattern;
        if (json_array_size(patterns) == PATTERNS_MAX)
            return FAIL(error, "a type has at most %d patterns", PATTERNS_MAX);
        if (json_array_append_new(patterns, json_sprintf("%.*s%s", (int)length, base, tail)) != 0)
            return FAIL_MEMORY(error);
    }
    return true;
}

/* Adds the patterns under `key`, with each base in the place of {base}. */
static bool read_patterns(json_t *json, const char *key, json_t **patterns, struct error *error) {
    json_t *given = NULL;
    json_t *bases = NULL;
    bool ok = (*patterns || (*patterns = json_array()) || FAIL_MEMORY(error)) &&
              settings_texts(json, key, &given, error) &&
              settings_texts(json, "base", &bases, error);
    for (size_t i = 0; ok && i < json_array_size(given); i++)
        ok = add_under_bases(*patterns, json_string_value(json_array_get(given, i)), bases, error);
    json_decref(given);
    json_decref(bases);
    return ok;
}

static bool add_topic(struct device_type *type, const char *text, struct error *error) {
    const char *key = type->topic_count < type->availability_count ? "availability" : "topic";
    struct topic_pattern *pattern = &type->topics[type->topic_count++];
    if (!topic_pattern_parse(pattern, text, error))
        return FAIL_AT(error, "\"%s\"", key);
    if (device_id_needs_topic(&type->id) && !topic_pattern_has(pattern, LEVEL_DEVICE))
        return FAIL(error,
                    "\"%s\" must say where the device id is, as in \"devices/{device}/data\", "
                    "unless \"device\" does",
                    key);
    type->is_plain = type->is_plain && !topic_pattern_has(pattern, LEVEL_FIELD);
    return true;
}

static bool check_exclusions(json_t *exclusions, struct error *error) {
    for (size_t i = 0; i < json_array_size(exclusions); i++)
        if (!topic_exclusion_check(json_string_value(json_array_get(exclusions, i)), error))
            return false;
    return true;
}

static bool read_copies(json_t *json, struct device_type *type, struct error *error) {
    json_t *copies = settings_get(json, "copies");
    return !copies ||
           (settings_check_keys(copies, (const char *const[]){"topic", "unless", NULL}, error) &&
            settings_texts(copies, "topic", &type->copy_topics, error) &&
            check_exclusions(type->copy_topics, error) &&
            settings_text(copies, "unless", &type->never_copied, error)) ||
           FAIL_AT(error, "\"copies\"");
}

static bool read_topics(json_t *json, struct device_type *type, struct error *error) {
    bool ok = read_patterns(json, "availability", &type->topic_texts, error);
    json_t *patterns = type->topic_texts;
    type->availability_count = json_array_size(patterns);
    ok = ok && read_patterns(json, "topic", &patterns, error);
    if (ok && json_array_size(patterns) == type->availability_count)
        ok = FAIL(error, "give it a \"topic\", such as \"devices/{device}/data\"");
    if (ok && !(type->topics = calloc(json_array_size(patterns), sizeof *type->topics)))
        ok = FAIL_MEMORY(error);
    for (size_t i = 0; ok && i < json_array_size(patterns); i++)
        ok = add_topic(type, json_string_value(json_array_get(patterns, i)), error);
    type->id_needs_payload =
        ok && device_id_needs_payload(&type->id, &type->topics[type->availability_count]);
    if (type->format->is_file && type->id_needs_payload)
        return FAIL(error, "a file has no place for a device id; set \"format\": \"json\"");
    return ok && read_patterns(json, "exclude", &type->exclusions, error) &&
           (check_exclusions(type->exclusions, error) || FAIL_AT(error, "\"exclude\"")) &&
           read_copies(json, type, error);
}

static bool read_charset(json_t *json, struct device_type *type, struct error *error) {
    const char *charset = "";
    if (!settings_text(json, "charset", &charset, error))
        return false;
    if (charset[0] && !type->format->is_text)
        return FAIL(error, "\"charset\" needs a format that is text");
    text_format(type->charset, sizeof type->charset, "%s", charset);
    struct buffer nothing = {0};
    bool known = charset[0] == '\0' || charset_to_utf8(type->charset, "", 0, &nothing, error);
    buffer_free(&nothing);
    return known;
}

static bool read_format(json_t *json, struct device_type *type, struct error *error) {
    int kind = -1;
    if (!settings_choice(json, "kind", KINDS, &kind, error))
        return false;
    int format = kind == KIND_MEDIA ? text_find_word(FORMAT_NAMES, "file") : 0;
    const char *separator = NULL;
    if (!settings_choice(json, "format", FORMAT_NAMES, &format, error) ||
        !settings_texts(json, "columns", &type->columns, error) ||
        !settings_text(json, "separator", &separator, error))
        return false;
    type->format = &FORMATS[format];
    if (kind < 0 && type->format->is_file)
        kind = KIND_MEDIA;
    if (!inner_read(json, type->format, &type->inner, error))
        return false;
    if (kind < 0)
        kind = type_field_format(type)->syntax == SYNTAX_NMEA ? KIND_LOCATION : KIND_CUSTOM;
    type->kind = (enum device_kind)kind;
    if ((type->columns || separator) && type->format->syntax != SYNTAX_CSV &&
        type_field_format(type)->syntax != SYNTAX_CSV)
        return FAIL(error, "\"columns\" and \"separator\" need \"format\": \"csv\"");
    if (separator && (strlen(separator) != 1 || strchr("\"\r\n", *separator)))
        return FAIL(error, "\"separator\" must be one character, such as \";\" or \"\\t\"");
    type->separator = (char)(separator ? *separator : 0);
    return read_charset(json, type, error);
}

static bool read_paths(json_t *json, struct device_type *type, struct error *error) {
    const char *values = type->format->wraps ? WRAPPED_VALUES : NULL;
    int bare = KEEP;
    if (!settings_choice(json, "bare", KEEP_OR_DROP, &bare, error) ||
        !settings_text(json, "values", &values, error) ||
        (values && !payload_path_read(values, &type->values, error)) ||
        !settings_text(json, "field", &type->field, error) ||
        !settings_texts(json, "time", &type->times, error))
        return false;
    if (!type->times && type->format->wraps && !(type->times = json_pack("[s]", WRAPPED_TIME)))
        return FAIL_MEMORY(error);
    if (!tag_rules_read(json, &type->tag_rules, error))
        return false;
    type->drops_bare = bare == DROP;
    type->when = settings_get(json, "when");
    if (type->when && !json_is_object(type->when))
        return FAIL(
            error, "\"when\" must be an object of paths and values, as in {\"kind\": \"reading\"}");
    type->is_plain = type->format == FORMATS && !values && !type->field && !type->times &&
                     !type->when && !type->inner.format && !settings_get(json, "copies") &&
                     !settings_get(json, "date_order") && !type->tag_rules;
    return true;
}

static bool read_clock(json_t *json, struct device_type *type, const char *zone,
                       struct error *error) {
    const char *earliest = "2010-01-01";
    if (!settings_text(json, "clock_earliest", &earliest, error) || !strchr(earliest, '-') ||
        !timestamp_parse(earliest, NULL, 0, &type->clock_earliest_ms))
        return FAIL(error, "\"clock_earliest\" must be a date such as \"2010-01-01\"");
    type->clock_ahead_ms = DAY_MS;
    type->date_order = -1;
    int clock = CLOCK_ANY;
    bool ok = settings_choice(json, "date_order", DATE_ORDER_NAMES, &type->date_order, error) &&
              settings_choice(json, "clock", CLOCKS, &clock, error) &&
              settings_duration(json, "clock_ahead", &type->clock_ahead_ms, error) &&
              settings_text(json, "zone", &zone, error) &&
              (!zone || zone_open(zone, &type->zone, error) || FAIL_AT(error, "\"zone\""));
    type->infers_zone = clock == CLOCK_PRESENT && !zone;
    type->is_plain = type->is_plain && !type->infers_zone;
    return ok;
}

static bool read_prototype(json_t *json, struct device_type *type, struct error *error) {
    bool needs_media = type->kind == KIND_MEDIA || type->format->is_file;
    json_t *datatype = json_incref(settings_get(json, "datatype"));
    if (!datatype && !needs_media)
        return true;
    if (!datatype)
        datatype = json_pack("{ss}", type->field ? type->field : "image", "media");
    bool ok = prototype_parse(datatype, &type->prototype, error);
    json_decref(datatype);
    return ok && (!needs_media || prototype_first_media(type->prototype) ||
                  FAIL(error, "it needs a field for the file, as in {\"image\": \"media\"}"));
}

static bool read_fields(json_t *json, struct device_type *type, struct error *error) {
    int undeclared = KEEP;
    int repeats = DROP;
    if (!settings_choice(json, "undeclared", KEEP_OR_DROP, &undeclared, error) ||
        !settings_choice(json, "repeats", KEEP_OR_DROP, &repeats, error))
        return false;
    type->drop_undeclared = undeclared == DROP;
    type->keep_repeats = repeats == KEEP;
    if (!read_prototype(json, type, error))
        return FAIL_AT(error, "\"datatype\"");
    if (type->drop_undeclared && !type->prototype)
        return FAIL(error, "\"undeclared\": \"drop\" would drop every field; add a \"datatype\"");
    if ((type_field_format(type)->syntax == SYNTAX_BINARY) !=
        (prototype_binary_size(type->prototype) > 0))
        return FAIL(error, "\"format\": \"binary\" and fields such as {\"type\": \"number\", "
                           "\"binary\": \"i16be\"} need each other");
    return true;
}

static bool read_ring(json_t *json, struct device_type *type, struct error *error) {
    json_t *datafifo = settings_get(json, "datafifo");
    if (datafifo && !(settings_check_keys(datafifo, DATAFIFO_KEYS, error) &&
                      settings_integer(datafifo, "m", 1, PAGE_POINTS_MAX, &type->shape.m, error) &&
                      settings_integer(datafifo, "n", 0, RING_PAGES_MAX, &type->shape.n, error) &&
                      settings_duration(datafifo, "interval", &type->interval_ms, error)))
        return FAIL_AT(error, "\"datafifo\"");
    int encoding = (int)type->encoding;
    if (!settings_choice(json, "page_encoding", ENCODING_NAMES, &encoding, error) ||
        !settings_duration(json, "retention", &type->retention_ms, error))
        return false;
    type->encoding = (enum page_encoding)encoding;
    json_t *rollups = settings_get(json, "rollups");
    if (rollups && !tiers_read(rollups, &type->rollups, error))
        return FAIL_AT(error, "\"rollups\"");
    if (type->retention_ms > 0 && type->shape.n > 0)
        return FAIL(error,
                    "\"retention\" needs a ring that never wraps; add \"datafifo\": {\"n\": 0}");
    return true;
}

bool type_parse(struct device_type *type, json_t *settings, const struct type_defaults *defaults,
                struct error *error) {
    type->settings = json_incref(settings);
    type->preset = presets_find(json_string_value(settings_get(settings, "extends")));
    type->shape = defaults->shape;
    type->encoding = defaults->encoding;
    type->rollups = defaults->rollups;
    type->tree_weight_max = defaults->tree_weight_max;
    return settings_check_keys(settings, TYPE_KEYS, error) && read_name(settings, type, error) &&
           device_id_read(settings, &type->id, error) && read_format(settings, type, error) &&
           read_paths(settings, type, error) && read_topics(settings, type, error) &&
           read_clock(settings, type, defaults->zone, error) &&
           read_fields(settings, type, error) && read_ring(settings, type, error);
}

static bool is_among(json_t *exclusions, const char *topic) {
    for (size_t i = 0; i < json_array_size(exclusions); i++)
        if (topic_is_excluded(json_string_value(json_array_get(exclusions, i)), topic))
            return true;
    return false;
}

bool type_excludes(const struct device_type *type, const char *topic) {
    return is_among(type->exclusions, topic);
}

bool type_may_copy_to(const struct device_type *type, const char *topic) {
    return is_among(type->copy_topics, topic);
}

void type_free(struct device_type *type) {
    for (size_t i = 0; i < type->topic_count; i++)
        topic_pattern_free(&type->topics[i]);
    device_id_free(&type->id);
    free(type->inner.at.text);
    free(type->topics);
    free(type->values.text);
    json_decref(type->topic_texts);
    json_decref(type->exclusions);
    json_decref(type->copy_topics);
    json_decref(type->columns);
    json_decref(type->times);
    json_decref(type->settings);
    zone_free(type->zone);
    prototype_free(type->prototype);
}
