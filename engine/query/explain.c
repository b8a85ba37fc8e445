#include "engine/query/explain.h"

#include "base/text.h"
#include "engine/query/newest.h"
#include "schema/time/timestamp.h"
#include "schema/values/number_text.h"

enum { NAMES_SHOWN = 12 };

static bool wants_numbers(const struct request *request) {
    return request->range.kind == BY_BUCKET &&
           request->measures.set & ~(unsigned)STATS_OF_ANY_VALUE;
}

bool explanation_is_due(const struct request *request, const struct answer *answer) {
    bool is_by_position = request->range.kind <= BY_SEQ_RISING;
    /* Whoever polls for new points expects to get none. */
    if (request->has_cursor || answer->partial ||
        (is_by_position && (answer->count == 0 || !request->fields)))
        return false;
    const struct coverage *coverage = &answer->coverage;
    return (wants_numbers(request) ? coverage->numeric : coverage->answered) !=
           coverage_of_all(request->fields);
}

static void explain_absence(const struct newest *fields, const char *name,
                            struct warnings *warnings) {
    char list[WARNING_SIZE / 2] = "";
    size_t length = 0;
    size_t count = 0;
    for (const struct newest *field = fields; field; field = field->hh.next) {
        if (strcasecmp(name, field->name) == 0 ||
            text_distance(name, field->name) <= strlen(field->name) / 3) {
            warnings_add(warnings, "the device has no field \"%.100s\"; did you mean \"%.100s\"?",
                         name, field->name);
            return;
        }
        if (count++ < NAMES_SHOWN)
            length += text_format(list + length, sizeof list - length, "%s%s", length ? ", " : "",
                                  field->name);
    }
    warnings_add(warnings, "the device has no field \"%.100s\"; it has %s%s", name, list,
                 count > NAMES_SHOWN ? " and more" : "");
}

/* Returns whether the field's kind of value is the reason. */
static bool explain_kind(const struct newest *field, const struct request *request,
                         bool is_answered, struct warnings *warnings) {
    bson_iter_t value;
    if (!wants_numbers(request) || !datum_get(&field->value, &value) ||
        value_as_number(&value, &(double){0}))
        return false;
    if (BSON_ITER_HOLDS_UTF8(&value) &&
        number_parse(bson_iter_utf8(&value, NULL), SPELLING_POINT, &(struct number){0}))
        warnings_add(warnings,
                     "\"%.100s\" holds text that is not plainly a number; declare it as "
                     "\"number\" in its type's datatype, and new ones get statistics",
                     field->name);
    else if (is_answered)
        return true;
    else if (BSON_ITER_HOLDS_ARRAY(&value))
        warnings_add(warnings,
                     "\"%.100s\" is an array; if it has over %d elements, name those that you "
                     "need, as in \"%.100s.0\"",
                     field->name, SPLIT_ELEMENTS_MAX, field->name);
    else
        warnings_add(
            warnings,
            "\"%.100s\" holds no numbers; ask for the \"stats\" durations, changes, first or last",
            field->name);
    return true;
}

static bool is_named(const struct newest *field, const char *name) {
    bson_iter_t value;
    return !name || name_selects(name, field->name) ||
           (name_selects(field->name, name) && datum_get(&field->value, &value) &&
            BSON_ITER_HOLDS_ARRAY(&value));
}

/* `name` is NULL for all fields. */
static void explain_name(const struct newest *fields, const struct request *request,
                         const char *name, bool is_answered, struct warnings *warnings) {
    const struct newest *newest = NULL;
    bool has_numbers = false;
    for (const struct newest *field = fields; field; field = field->hh.next) {
        bson_iter_t value;
        if (!is_named(field, name))
            continue;
        newest = newest && newest->order.time > field->order.time ? newest : field;
        has_numbers = has_numbers ||
                      (datum_get(&field->value, &value) && value_as_number(&value, &(double){0}));
    }
    if (!newest && name)
        explain_absence(fields, name, warnings);
    if (!newest || request->range.kind <= BY_SEQ_RISING)
        return;
    bool is_explained = false;
    bool may_be_in_range = newest->order.time >= request->range.low;
    for (const struct newest *field = fields; may_be_in_range && field; field = field->hh.next)
        if (is_named(field, name) &&
            explain_kind(field, request, is_answered || has_numbers, warnings))
            is_explained = !has_numbers;
    char time[TIMESTAMP_TEXT_SIZE];
    timestamp_format(newest->order.time, time);
    if (!is_explained && !is_answered)
        warnings_add(warnings, "%s%s%.100s%s in this range%s; the newest %s is from %s",
                     request->only_changes ? "nothing changes" : "there is nothing",
                     name ? " of \"" : "", name ? name : "", name ? "\"" : "",
                     request->has_area ? " and area" : "", name ? "value" : "point", time);
}

static bool has_position(const struct newest *field) {
    while (field && strcmp(field->name, "lat") != 0)
        field = field->hh.next;
    return field != NULL;
}

void explain(struct view *view, const struct request *request, struct coverage coverage,
             struct warnings *warnings) {
    struct newest_search search = {view, NULL, -UNBOUNDED, UNBOUNDED};
    bool partial = view->partial;
    const char *advice = view->advice;
    newest_find(&search);
    uint64_t lacking = coverage_of_all(request->fields) &
                       ~(wants_numbers(request) ? coverage.numeric : coverage.answered);
    if (view->state != VIEW_OPEN || view->partial)
        warnings_add(warnings, "some of what was asked for has no value here");
    else if (!search.fields)
        warnings_add(warnings, "the device has no points yet");
    else if (request_is_of_track(request) && request->measures.count == 0 &&
             !has_position(search.fields))
        warnings_add(warnings, "the device has no position, which needs the fields lat and lon");
    else
        for (size_t i = 0; i < 64; i++)
            if (lacking >> i & 1)
                explain_name(search.fields, request,
                             json_string_value(json_array_get(request->fields, i)),
                             coverage.answered >> i & 1, warnings);
    newest_free(&search);
    view->state = VIEW_OPEN;
    view->partial = partial;
    view->advice = advice;
}
