#include "engine/query/tiers/tier_carry.h"

#include "schema/values/selection.h"

/* A field that is still being looked for. */
struct sought {
    const char *name; /* NULL once it is found */
    int64_t before;   /* a time before which the rest lies */
    int64_t end_ms;   /* of the latest end that was met, or -UNBOUNDED */
    bool wants_meter;
};

struct carry {
    struct tier_merge *merge;
    struct sought *fields;
    size_t count;
    int64_t before;
    int64_t reached;
    int64_t begin; /* of the tier in hand, whose first page may lack points before that */
};

static int64_t latest_missing(const struct carry *carry) {
    int64_t latest = -UNBOUNDED;
    for (const struct sought *field = carry->fields; field < carry->fields + carry->count; field++)
        if (field->name)
            latest = MAX_OF(latest, MIN_OF(field->before, carry->reached));
    return latest;
}

static void note_marks(const struct carry *carry, struct sought *field, struct edge_marks marks) {
    if (marks.has_end && marks.end_ms < carry->before)
        field->end_ms = MAX_OF(field->end_ms, marks.end_ms);
    field->wants_meter = field->wants_meter && !marks.has_merge;
}

static bool carry_values(const struct carry *carry, struct sought *field,
                         const struct tier_aggregate *aggregate) {
    struct tier_merge *merge = carry->merge;
    bool is_whole = aggregate->last_ms < carry->before;
    int64_t time = is_whole ? aggregate->last_ms : aggregate->first_ms;
    if (!is_whole && aggregate->changes > 0 && aggregate->values > 2)
        merge->inexact |= merge->set->measures->set & STATS_ORDERED;
    if (is_whole)
        note_marks(carry, field, aggregate->tail);
    if (!timeline_carry_sample(merge->timeline, field->name, time,
                               is_whole ? aggregate->last : aggregate->first))
        return false;
    timeline_carry_end(merge->timeline, field->name, field->end_ms);
    if (!field->wants_meter || aggregate->numbers.count == 0)
        return true;
    field->wants_meter = false;
    return timeline_carry_meter(merge->timeline, field->name, time,
                                is_whole ? aggregate->exit : aggregate->entry,
                                is_whole ? aggregate->last_number : aggregate->first_number);
}

static bool carry_field(const struct carry *carry, struct sought *field) {
    const struct tier_aggregates *aggregates = carry->merge->aggregates;
    for (size_t i = aggregates->count;
         field->name && i-- > 0 && aggregates->list[i].first_ms >= carry->begin;) {
        const struct tier_aggregate *aggregate = &aggregates->list[i];
        if (aggregate->first_ms >= carry->before)
            continue;
        if (aggregate->values > 0 && !carry_values(carry, field, aggregate))
            return false;
        note_marks(carry, field, aggregate->lead);
        if (aggregate->values > 0 && !field->wants_meter)
            field->name = NULL;
    }
    return true;
}

/* It stops where pages can be passed over. */
static bool carry_page(void *context, const struct rollup_page *page) {
    struct carry *carry = context;
    for (struct sought *field = carry->fields; field < carry->fields + carry->count; field++)
        if (field->name && tier_merge_read(carry->merge, page, field->name, true) &&
            !carry_field(carry, field))
            carry->merge->rollup_reader->view->state = VIEW_OUT_OF_MEMORY;
    carry->reached = page->grid.start;
    return latest_missing(carry) == carry->reached;
}

static void carry_from_tier(struct carry *carry, const struct kept_tier *tier) {
    struct rollup_reader *rollup_reader = carry->merge->rollup_reader;
    int64_t to = latest_missing(carry);
    carry->begin = tier_begin(tier);
    /* The first page mostly has all, and only a search forwards uses the cache. */
    if (to > tier->from) {
        int64_t start = tier_page_start(tier, to - 1);
        rollup_reader_visit(rollup_reader,
                            (struct tier_range){.tier = tier, .from = start, .to = to}, carry_page,
                            carry);
        carry->reached = start;
    }
    while ((to = latest_missing(carry)) > tier->from) {
        carry->reached = to;
        rollup_reader_visit(
            rollup_reader,
            (struct tier_range){.tier = tier, .from = tier->from, .to = to, .newest_first = true},
            carry_page, carry);
        if (carry->reached == to)
            break;
    }
    carry->reached = MIN_OF(carry->before, tier->from);
}

static void list_fields(struct carry *carry) {
    const struct tier_merge *merge = carry->merge;
    int64_t horizon = merge->rollup_reader->horizon;
    for (const struct known_field *field = merge->rollup_reader->head.fields; field;
         field = field->hh.next) {
        int64_t last = field->last_ms > -UNBOUNDED ? field->last_ms : UNBOUNDED;
        bool wants_meter = merge->set->measures->set & STATS_OF_STEPS &&
                           (field->meter.has_begun || field->marked_ms >= field->last_ms);
        bool wants_value =
            field->first_ms <= horizon &&
            !timeline_has_value_since(merge->timeline, field->name, MIN_OF(last, horizon));
        int64_t before =
            MIN_OF(MAX_OF(last, field->marked_ms), wants_meter ? UNBOUNDED : horizon) + 1;
        if (field->first_ms < carry->before && (wants_meter || wants_value) &&
            tier_merge_takes(merge, field->name))
            carry->fields[carry->count++] = (struct sought){.name = field->name,
                                                            .before = before,
                                                            .end_ms = -UNBOUNDED,
                                                            .wants_meter = wants_meter};
    }
}

void tier_carry(struct tier_merge *merge, int64_t before) {
    const struct rollup_head *head = &merge->rollup_reader->head;
    struct view *view = merge->rollup_reader->view;
    struct carry carry = {.merge = merge,
                          .fields = calloc(HASH_COUNT(head->fields) + 1, sizeof *carry.fields),
                          .before = before,
                          .reached = before};
    if (carry.fields)
        list_fields(&carry);
    else
        view->state = VIEW_OUT_OF_MEMORY;
    for (size_t i = 0; i < head->tier_count && view->state == VIEW_OPEN; i++)
        carry_from_tier(&carry, &head->tiers[i]);
    free(carry.fields);
}
