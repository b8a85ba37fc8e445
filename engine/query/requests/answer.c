#include "engine/query/requests/answer.h"

#include "schema/types/tiers.h"
#include "schema/values/selection.h"

enum { COVERED_MAX = 64 };

/* The lines of the warnings are long, and need no clearing. */
void answer_reset(struct answer *answer, enum answer_kind kind, int64_t end) {
    memset(answer, 0, offsetof(struct answer, warnings.lines));
    answer->kind = kind;
    answer->end = end;
    answer->distance = -1;
}

void answer_advise(struct answer *answer, const char *advice) {
    if (!answer->partial) {
        answer->partial = answer->is_advised = true;
        error_set(&answer->cause, "%s", advice);
    }
    warnings_add(&answer->warnings, "%s", advice);
}

void answer_warn_of_resolution(struct answer *answer) {
    char span[TIERS_TEXT_SIZE];
    if (answer->resolution == 0)
        return;
    keep_format(answer->resolution, span, sizeof span);
    warnings_add(&answer->warnings,
                 "for some of this time only rollups of %s are left, and each counts in the bucket "
                 "in which it begins",
                 span);
}

void coverage_add(uint64_t *set, json_t *fields, const char *field) {
    *set |= !fields;
    for (size_t i = 0; i < MIN_OF(json_array_size(fields), COVERED_MAX); i++)
        if (name_selects(json_string_value(json_array_get(fields, i)), field))
            *set |= UINT64_C(1) << i;
}

uint64_t coverage_of_all(json_t *fields) {
    return UINT64_MAX >> (COVERED_MAX - MAX_OF(MIN_OF(json_array_size(fields), COVERED_MAX), 1));
}

struct covering {
    uint64_t *set;
    json_t *fields;
};

static bool cover(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)length, (void)value;
    const struct covering *covering = context;
    coverage_add(covering->set, covering->fields, name);
    return true;
}

bool answer_give_point(struct answer *answer, const struct answer_sink *sink,
                       const struct request *request, int64_t seq, const uint8_t *row) {
    struct covering covering = {&answer->coverage.answered, request->fields};
    if (row_clock(row, &(bson_iter_t){0}))
        warnings_add(&answer->warnings,
                     "points with \"" ROW_CLOCK "\" have the time of their arrival, because the "
                     "device's own was not understood or not believed");
    answer->count++;
    answer->size += row_size(row);
    answer->coverage.answered |= !request->fields;
    return (answer->coverage.answered == coverage_of_all(request->fields) ||
            row_visit(row, selection_visit,
                      &(struct selection){request->fields, false, cover, &covering})) &&
           sink->point(sink->context, seq, row, request->fields);
}
