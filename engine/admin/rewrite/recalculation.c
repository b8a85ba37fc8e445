#include "engine/admin/rewrite/recalculation.h"

#include "base/text.h"
#include "schema/types/value.h"
#include "schema/values/datum.h"
#include "schema/values/document.h"
#include "schema/values/key.h"
#include "schema/values/limits.h"
#include "schema/values/row.h"

#include <math.h>

struct replacement {
    json_t *value;
    enum recalculation_outcome outcome; /* FIELD_IS_NEW until the field is met */
    struct error *error;
};

static bool is_same(const bson_iter_t *stored, json_t *value) {
    if (json_is_boolean(value))
        return BSON_ITER_HOLDS_BOOL(stored) && bson_iter_bool(stored) == json_is_true(value);
    return value_is_number(stored) && bson_iter_as_double(stored) == json_number_value(value);
}

static bool put_value(bson_t *parent, const char *key, const struct replacement *replacement) {
    return value_append(parent, key, replacement->value, NULL, SPELLING_TYPED,
                        replacement->error) == VALUE_STORED;
}

/* It leaves out the mark of a merge, which the edition puts back at the end. */
static bool copy_replacing(const bson_t *document, const char *name, bson_t *copy,
                           struct replacement *replacement) {
    bson_iter_t item;
    bool ok = bson_iter_init(&item, document);
    while (ok && bson_iter_next(&item)) {
        char own[FIELD_NAME_MAX + 1];
        size_t length;
        bson_t child;
        const char *key = bson_iter_key(&item);
        const char *rest =
            key_unescape(key, own, sizeof own, &length) ? text_after(name, own) : NULL;
        bool is_object = BSON_ITER_HOLDS_DOCUMENT(&item);
        if (!rest || (*rest && *rest != '.') ||
            (*rest && !is_object && !BSON_ITER_HOLDS_ARRAY(&item))) {
            ok = BSON_ITER_HOLDS_NULL(&item) || bson_append_iter(copy, NULL, 0, &item);
        } else if (*rest && is_object) {
            bson_t changed = BSON_INITIALIZER;
            ok = document_at(&item, &child) &&
                 copy_replacing(&child, rest + 1, &changed, replacement) &&
                 BSON_APPEND_DOCUMENT(copy, key, &changed);
            bson_destroy(&changed);
        } else if (is_object || BSON_ITER_HOLDS_ARRAY(&item)) {
            ok = FAIL_AS(replacement->error, ERROR_BAD_REQUEST,
                         "\"%.100s\" is an object or an array, so it cannot be recalculated", own);
        } else {
            replacement->outcome =
                is_same(&item, replacement->value) ? ROW_STAYS : FIELD_IS_CHANGED;
            ok = put_value(copy, key, replacement);
        }
    }
    return ok;
}

static bool may_hold(const char *name, json_t *value) {
    double most = strcmp(name, "lat") == 0 ? 90 : (strcmp(name, "lon") == 0 ? 180 : 0);
    return most == 0 || (json_is_number(value) && fabs(json_number_value(value)) <= most);
}

enum recalculation_outcome recalculate_row(const struct erasure *erasure, const uint8_t *row,
                                           bson_t *copy, struct error *error) {
    const char *name = json_string_value(json_array_get(erasure->fields, 0));
    struct replacement replacement = {.outcome = FIELD_IS_NEW, .error = error};
    char key[KEY_SIZE];
    bson_t document;
    error_set_as(error, ERROR_DAMAGED, "a stored point cannot be read");
    if (!calculation_run(erasure->calculation, row, &replacement.value))
        return RECALCULATION_FAILED;
    if (!replacement.value || json_is_null(replacement.value))
        return ROW_STAYS;
    if (!may_hold(name, replacement.value)) {
        error_set_as(error, ERROR_BAD_REQUEST, "\"expr\" gives a \"%s\" that is no place on earth",
                     name);
        json_decref(replacement.value);
        return RECALCULATION_FAILED;
    }
    key_escape(name, true, key);
    bool ok = bson_init_static(&document, row, row_size(row)) &&
              copy_replacing(&document, name, copy, &replacement) &&
              (replacement.outcome != FIELD_IS_NEW || put_value(copy, key, &replacement));
    json_decref(replacement.value);
    return ok ? replacement.outcome : RECALCULATION_FAILED;
}
