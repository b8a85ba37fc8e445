#include "engine/query/latest.h"
#include "engine/query/newest.h"

#include <string.h>

enum { FIELD_TEXT_SIZE = 100 };

static int by_name(const struct newest *a, const struct newest *b) {
    return strcmp(a->name, b->name);
}

static bool give_value(const struct newest *newest, const struct request *request,
                       const struct answer_sink *sink, struct answer *answer) {
    bson_iter_t value;
    if (!datum_get(&newest->value, &value))
        return true;
    if (newest->state != SINCE_FOUND && !request->skips_since)
        warnings_add(&answer->warnings,
                     "\"since\" is left out where it lies too far back; give a \"from\"");
    coverage_add(&answer->coverage.answered, request->fields, newest->name);
    answer->size += FIELD_TEXT_SIZE + newest->hh.keylen + newest->value.document.size;
    return sink->latest(
        sink->context,
        &(struct latest_value){.name = newest->name,
                               .seq = newest->order.seq,
                               .time = newest->order.time,
                               .value = &value,
                               .since = newest->state == SINCE_FOUND ? &newest->since : NULL,
                               .had_number = newest->had_number});
}

bool latest_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                 struct answer *answer) {
    struct newest_search search = {.view = view,
                                   .names = request->fields,
                                   .from = request->range.low,
                                   .to = request->range.high,
                                   .wants_since = !request->skips_since,
                                   .wants_kinds = request->wants_kinds};
    newest_find(&search);
    HASH_SORT(search.fields, by_name);
    bool ok = view->state == VIEW_OPEN;
    answer->count = 1;
    for (const struct newest *newest = search.fields; ok && newest; newest = newest->hh.next)
        ok = !sink->latest || give_value(newest, request, sink, answer);
    newest_free(&search);
    return ok;
}
