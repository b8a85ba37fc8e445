#include "schema/types/prototype.h"

#include "base/hash.h"
#include "base/text.h"
#include "schema/values/limits.h"
#include "schema/values/selection.h"
#include "schema/values/settings.h"

#include <math.h>

/* Each field is an item of the table; the first stands for the whole. */
struct prototype {
    struct field field;
    size_t source_count;                         /* in the first item */
    const struct field *first_media;             /* the same */
    const struct counter_rules *counters;        /* the same */
    const struct field *first_calculated;        /* the same */
    enum { UNORDERED, ORDERING, ORDERED } order; /* of its calculation */
    UT_hash_handle hh;
    char name[];
};

static const char *const TYPE_NAMES[] = {"number", "integer", "boolean", "string", "object",
                                         "array",  "any",     "media",   NULL};
static const char *const FIELD_KEYS[] = {
    "type",   "unit",   "min", "max", "description", "fields", "items", "from", "scale",
    "offset", "binary", "at",  "bit", "kind",        "map",    "wrap",  "expr", NULL};
static const char *const KINDS[] = {"counter", "daily_counter", "state", "angle", NULL};
enum { KIND_DAILY_COUNTER = 1, CALCULATED_MAX = 100 };

const char *field_type_name(enum field_type type) {
    return TYPE_NAMES[type];
}

const struct field *prototype_find(const struct prototype *prototype, const char *name,
                                   size_t length) {
    const struct prototype *found;
    HASH_FIND(hh, prototype, name, length, found);
    return found ? &found->field : NULL;
}

const struct field *prototype_next(const struct prototype *prototype, const struct field *field) {
    const struct prototype *next = field ? ((const struct prototype *)field)->hh.next : prototype;
    return next ? &next->field : NULL;
}

bool prototype_has_sources(const struct prototype *prototype) {
    return prototype && prototype->source_count > 0;
}

const struct field *prototype_first_media(const struct prototype *prototype) {
    return prototype ? prototype->first_media : NULL;
}

const struct field *prototype_first_calculated(const struct prototype *prototype) {
    return prototype ? prototype->first_calculated : NULL;
}

const struct counter_rules *prototype_counters(const struct prototype *prototype) {
    return prototype ? prototype->counters : NULL;
}

static void free_item(struct prototype *item) {
    json_decref(item->field.map);
    calculation_free(item->field.calculation);
    free(item);
}

void prototype_free(struct prototype *prototype) {
    HASH_DESTROY(prototype, free_item);
}

static bool add_field(struct prototype **prototype, const char *name, struct field field,
                      struct error *error) {
    size_t length = strlen(name);
    if (prototype_find(*prototype, name, length))
        return FAIL(error, "it is declared twice; remove one");
    size_t from_size = field.from ? strlen(field.from) + 1 : 0;
    struct prototype *item = calloc(1, sizeof *item + length + 1 + from_size);
    if (!item)
        return FAIL_MEMORY(error);
    item->field = field;
    item->field.name = memcpy(item->name, name, length + 1);
    if (field.from)
        item->field.from = memcpy(item->name + length + 1, field.from, from_size);
    HASH_ADD_KEYPTR(hh, *prototype, item->name, length, item);
    if (!HASH_WAS_ADDED(item)) {
        free(item);
        return FAIL_MEMORY(error);
    }
    json_incref(field.map);
    if (field.type == FIELD_MEDIA && !(*prototype)->first_media)
        (*prototype)->first_media = &item->field;
    (*prototype)->source_count += field.from != NULL;
    return (*prototype)->source_count <= SOURCES_MAX ||
           FAIL(error, "at most %d fields can have a \"from\"", SOURCES_MAX);
}

/* A declaration, with the parts that are declared in turn. */
struct declaration {
    struct field field;
    json_t *fields;
    json_t *items;
    const char *expression;
};

static bool read_counter(json_t *json, struct counter_rule *rule, struct error *error) {
    int kind = 0;
    if (!settings_choice(json, "kind", KINDS, &kind, error) ||
        !settings_real(json, "wrap", &rule->wrap, error))
        return false;
    rule->kind = kind == KIND_DAILY_COUNTER ? COUNTER_DAILY : COUNTER_LIFETIME;
    if (!settings_get(json, "wrap"))
        return true;
    rule->kind = COUNTER_WRAPPING;
    return (rule->wrap > 0 && kind == 0) ||
           FAIL(error, "\"wrap\" must be above 0, and is for the kind counter");
}

static bool read_long_form(json_t *json, struct declaration *out, struct error *error) {
    int type = 0;
    const char *text;
    const char *unit = "";
    if (!settings_check_keys(json, FIELD_KEYS, error) ||
        !settings_choice(json, "type", TYPE_NAMES, &type, error) ||
        !read_counter(json, &out->field.counter, error) ||
        !settings_text(json, "unit", &unit, error) ||
        !settings_text(json, "description", &text, error) ||
        !settings_real(json, "min", &out->field.min, error) ||
        !settings_real(json, "max", &out->field.max, error) ||
        !settings_real(json, "scale", &out->field.scale, error) ||
        !settings_real(json, "offset", &out->field.offset, error) ||
        !settings_text(json, "from", &out->field.from, error) ||
        !settings_text(json, "expr", &out->expression, error) ||
        !layout_parse(json, &out->field.layout, error))
        return false;
    out->field.type = (enum field_type)type;
    text_format(out->field.unit, sizeof out->field.unit, "%s", unit);
    out->fields = settings_get(json, "fields");
    out->items = settings_get(json, "items");
    if ((out->field.map = settings_get(json, "map")) && !json_is_object(out->field.map))
        return FAIL(error,
                    "\"map\" must be an object of texts and their values, as in {\"open\": true}");
    if (out->field.min > out->field.max)
        return FAIL(error, "\"min\" is above \"max\"; swap them");
    if ((isfinite(out->field.min) || isfinite(out->field.max) || field_is_scaled(&out->field)) &&
        type != FIELD_NUMBER && type != FIELD_INTEGER)
        return FAIL(error,
                    "\"min\", \"max\", \"scale\" and \"offset\" need the type number or integer");
    if (out->fields && (type != FIELD_OBJECT || !json_is_object(out->fields)))
        return FAIL(error, "\"fields\" needs the type object, and must be an object itself");
    if (out->expression && (type > FIELD_STRING || out->field.from || out->field.layout.width))
        return FAIL(error,
                    "\"expr\" gives one plain value, and cannot go with \"from\" or \"binary\"");
    if (out->items && type != FIELD_ARRAY)
        return FAIL(error, "\"items\" needs the type array");
    return true;
}

/* An object may also have a field that is called expr. */
static bool is_long_form(json_t *json) {
    const char *expression = json_string_value(settings_get(json, "expr"));
    return json_is_string(settings_get(json, "type")) ||
           (expression && text_find_word(TYPE_NAMES, expression) < 0);
}

static bool read_declaration(json_t *json, struct declaration *out, struct error *error) {
    *out = (struct declaration){.field = {FIELD_OBJECT, -INFINITY, INFINITY, .scale = 1}};
    if (json_is_string(json)) {
        int type = text_find_word(TYPE_NAMES, json_string_value(json));
        if (type < 0) {
            char list[128];
            text_list_words(TYPE_NAMES, list, sizeof list);
            return FAIL(error, "unknown type \"%s\"; use %s", json_string_value(json), list);
        }
        out->field.type = (enum field_type)type;
    } else if (json_is_array(json) && json_array_size(json) <= 1) {
        out->field.type = FIELD_ARRAY;
        out->items = json_array_get(json, 0);
    } else if (is_long_form(json)) {
        return read_long_form(json, out, error);
    } else if (json_is_number(settings_get(json, "min")) ||
               json_is_number(settings_get(json, "max"))) {
        return FAIL(error, "it has a range but no type; add \"type\": \"number\"");
    } else if (json_is_object(json)) {
        out->fields = json;
    } else {
        return FAIL(
            error,
            "give a type, as in \"number\", [\"number\"] or {\"type\": \"number\", \"min\": 0}");
    }
    return true;
}

static bool declare_fields(struct prototype **prototype, const char *parent, json_t *fields,
                           int depth, struct error *error);

static bool add_calculation(struct field *field, const char *expression, json_t *json,
                            struct error *error) {
    if (!calculation_parse(expression, &field->calculation, error))
        return FAIL_AT(error, "\"expr\"");
    bool is_condition = calculation_is_condition(field->calculation);
    if (is_condition && !settings_get(json, "type"))
        field->type = FIELD_BOOLEAN;
    return (!strstr(field->name, PROTOTYPE_ITEMS) ||
            FAIL(error, "an array's item cannot have \"expr\"")) &&
           (!is_condition || field->type >= FIELD_BOOLEAN ||
            FAIL(error, "\"expr\" gives true or false, so it needs the type boolean"));
}

static bool declare(struct prototype **prototype, const char *name, json_t *json, int depth,
                    struct error *error) {
    if (depth > NESTING_MAX || strlen(name) > FIELD_NAME_MAX)
        return FAIL(error, "field \"%.80s\": the limits are %d levels and %d bytes for a name",
                    name, NESTING_MAX, FIELD_NAME_MAX);
    struct declaration declaration;
    if (!read_declaration(json, &declaration, error) ||
        !add_field(prototype, name, declaration.field, error) ||
        (declaration.expression &&
         !add_calculation((struct field *)prototype_find(*prototype, name, strlen(name)),
                          declaration.expression, json, error)))
        return FAIL_AT(error, "field \"%s\"", name);
    if ((declaration.field.from || declaration.field.layout.width) && strstr(name, PROTOTYPE_ITEMS))
        return FAIL(error, "field \"%s\": an array's item cannot have \"from\" or \"binary\"",
                    name);
    if (declaration.items) {
        char items[FIELD_NAME_MAX + 8];
        text_format(items, sizeof items, "%s" PROTOTYPE_ITEMS, name);
        return declare(prototype, items, declaration.items, depth + 1, error);
    }
    return declare_fields(prototype, name, declaration.fields, depth, error);
}

static bool declare_fields(struct prototype **prototype, const char *parent, json_t *fields,
                           int depth, struct error *error) {
    const char *key;
    json_t *value;
    json_object_foreach (fields, key, value) {
        char name[FIELD_NAME_MAX + 8];
        text_format(name, sizeof name, "%s%s%s", parent, depth > 0 ? "." : "", key);
        if (!declare(prototype, name, value, depth + 1, error))
            return false;
    }
    return true;
}

static bool collect_counters(struct prototype *prototype, struct error *error) {
    json_t *fields = NULL;
    bool ok = true;
    for (const struct field *field = NULL; ok && (field = prototype_next(prototype, field));) {
        struct counter_rule rule = field->counter;
        ok = rule.kind == COUNTER_LIFETIME ||
             ((fields || (fields = json_object())) &&
              json_object_set_new(fields, field->name,
                                  rule.kind == COUNTER_DAILY ? json_string("daily")
                                                             : json_real(rule.wrap)) == 0);
    }
    ok = ok && (!fields || counter_rules_from_json(fields, &prototype->counters));
    json_decref(fields);
    return ok || FAIL_MEMORY(error);
}

struct ordering {
    struct prototype *prototype;
    const struct field **end; /* of the list */
    size_t count;
};

/* Lists the item after all that it uses. */
static bool order_calculation(struct ordering *ordering, struct prototype *item,
                              struct error *error) {
    if (!item || !item->field.calculation || item->order == ORDERED)
        return true;
    if (++ordering->count > CALCULATED_MAX)
        return FAIL(error, "at most %d fields can have an \"expr\"", CALCULATED_MAX);
    item->order = ORDERING;
    json_t *inputs = calculation_inputs(item->field.calculation);
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *name = json_string_value(json_array_get(inputs, i));
        struct prototype *input =
            (struct prototype *)prototype_find(ordering->prototype, name, strlen(name));
        if (input == item)
            return FAIL(error,
                        "field \"%s\": its \"expr\" is a circle, as it uses the field itself; to "
                        "correct what is sent, use \"scale\" and \"offset\", or take it under "
                        "another name with \"from\"",
                        name);
        if (input && input->order == ORDERING)
            return FAIL(error,
                        "field \"%s\": its \"expr\" is a circle, as it uses \"%s\", which is "
                        "worked out from it",
                        item->name, name);
        if (!order_calculation(ordering, input, error))
            return false;
    }
    item->order = ORDERED;
    *ordering->end = &item->field;
    ordering->end = &item->field.next_calculated;
    return true;
}

static bool order_calculations(struct prototype *prototype, struct error *error) {
    struct ordering ordering = {prototype, prototype ? &prototype->first_calculated : NULL};
    for (struct prototype *item = prototype; item; item = item->hh.next)
        if (!order_calculation(&ordering, item, error))
            return false;
    return true;
}

bool prototype_parse(json_t *datatype, struct prototype **prototype, struct error *error) {
    *prototype = NULL;
    if (!json_is_object(datatype))
        return FAIL(error, "must be an object of fields, as in {\"temp\": \"number\"}");
    if (declare_fields(prototype, "", datatype, 0, error) && collect_counters(*prototype, error) &&
        order_calculations(*prototype, error))
        return true;
    prototype_free(*prototype);
    *prototype = NULL;
    return false;
}

size_t prototype_binary_size(const struct prototype *prototype) {
    size_t end = 0;
    size_t size = 0;
    for (const struct field *field = NULL; (field = prototype_next(prototype, field));) {
        if (field->layout.width > 0)
            (void)layout_place(&field->layout, &end);
        size = MAX_OF(size, end);
    }
    return size;
}
