#include "engine/query/latest.h"
#include "engine/query/newest.h"
#include "engine/query/tiers/rollup_reader.h"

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
    if (newest->state == SINCE_UNKNOWN && !request->skips_since)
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

/* A value from a clock that ran ahead gives way to one that has arrived since with a true time. */
static void replace_premature(struct newest_search *search, int64_t now_ms) {
    struct newest_search since = {.view = search->view,
                                  .names = search->names,
                                  .from = search->from,
                                  .to = now_ms + CLOCK_SLACK_MS,
                                  .wants_since = search->wants_since,
                                  .first_seq = INT64_MAX};
    for (const struct newest *newest = search->fields; newest; newest = newest->hh.next)
        if (newest->order.time >= since.to)
            since.first_seq = MIN_OF(since.first_seq, newest->order.seq + 1);
    if (since.first_seq >= search->view->end)
        return;
    newest_find(&since);
    for (struct newest *later = since.fields; later; later = later->hh.next) {
        struct newest *newest;
        HASH_FIND_STR(search->fields, later->name, newest);
        if (!newest || newest->order.time < since.to || newest->order.seq > later->order.seq)
            continue;
        struct datum premature = newest->value;
        newest->value = later->value;
        later->value = premature;
        newest->order = later->order;
        newest->since = later->since;
        newest->other = later->other;
        newest->state = later->other.time > INT64_MIN ? later->state : SINCE_BEFORE_RING;
    }
    newest_free(&since);
}

static bool has_never_changed(const struct newest *newest) {
    return newest->state == SINCE_FOUND && newest->other.time == INT64_MIN;
}

/* A value that the ring has always had may be older than the ring. */
static void check_beginnings(struct newest_search *search) {
    struct newest *newest = search->fields;
    while (newest && !has_never_changed(newest))
        newest = newest->hh.next;
    if (!newest || search->view->state != VIEW_OPEN)
        return;
    struct rollup_reader rollup_reader;
    rollup_reader_open(&rollup_reader, search->view, false);
    int64_t horizon = rollup_reader_ring_horizon(&rollup_reader);
    bool knows_fields = rollup_reader_lost_until(&rollup_reader) == -UNBOUNDED;
    for (; horizon > -UNBOUNDED && search->from <= horizon && newest; newest = newest->hh.next) {
        const struct known_field *field;
        HASH_FIND_STR(rollup_reader.head.fields, newest->name, field);
        if (has_never_changed(newest) &&
            !(knows_fields && field && field->first_ms == newest->since))
            newest->state = SINCE_BEFORE_RING;
    }
    rollup_reader_close(&rollup_reader);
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
    if (search.to == UNBOUNDED)
        replace_premature(&search, request->now_ms);
    check_beginnings(&search);
    HASH_SORT(search.fields, by_name);
    bool ok = view->state == VIEW_OPEN;
    answer->count = 1;
    for (const struct newest *newest = search.fields; ok && newest; newest = newest->hh.next)
        ok = !sink->latest || give_value(newest, request, sink, answer);
    newest_free(&search);
    return ok;
}
