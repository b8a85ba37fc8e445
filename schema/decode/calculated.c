#include "schema/decode/calculated.h"

#include "base/text.h"
#include "schema/types/value.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/selection.h"

#include <math.h>

static bool uses_any(const struct calculation *calculation, const bson_t *names) {
    bson_iter_t name;
    for (bool has = bson_iter_init(&name, names); has && bson_iter_next(&name);)
        if (names_touch(calculation_inputs(calculation), bson_iter_utf8(&name, NULL)))
            return true;
    return false;
}

static enum value_outcome append_result(bson_t *row, const char *key, const struct field *field,
                                        json_t *value, struct error *error) {
    char digits[REAL_TEXT_SIZE];
    double number = json_real_value(value);
    if (json_is_real(value) && field->type == FIELD_INTEGER &&
        json_real_set(value, number = round(number)) != 0)
        return VALUE_ABSENT;
    const char *text = field->map ? value_text(value, digits) : NULL;
    if (text && json_is_real(value))
        text_format(digits, sizeof digits, "%.15g", number);
    json_t *mapped = text ? json_object_get(field->map, text) : NULL;
    return value_append(row, key, mapped ? mapped : value, field, SPELLING_TYPED, error);
}

size_t calculated_append(const struct prototype *prototype, bson_t *row, bson_t *absent,
                         struct problems *problems) {
    size_t count = 0;
    for (const struct field *field = prototype_first_calculated(prototype); field;
         field = field->next_calculated) {
        char key[KEY_SIZE];
        struct error error = {"out of memory"};
        json_t *value = NULL;
        enum value_outcome outcome = VALUE_REFUSED;
        key_escape(field->name, true, key);
        /* A line of line protocol is stored as it is. */
        if (bson_has_field(row, key))
            continue;
        if (calculation_run(field->calculation, bson_get_data(row), &value))
            outcome = value ? append_result(row, key, field, value, &error) : VALUE_ABSENT;
        if (outcome == VALUE_REFUSED)
            problems_add_field(problems, field->name, error.message);
        else if (outcome == VALUE_ABSENT && (value || uses_any(field->calculation, absent)))
            BCON_APPEND(absent, INDEX_KEY(bson_count_keys(absent)), BCON_UTF8(field->name));
        count += outcome == VALUE_STORED;
        json_decref(value);
    }
    return count;
}
