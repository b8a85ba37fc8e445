#include "engine/query/tiers/tier_merge.h"

#include "base/text.h"

static bool read_aggregates(struct tier_merge *merge, const struct rollup_page *page,
                            const char *name, bool in_full) {
    struct error error;
    bool ok = (merge->aggregates || (merge->aggregates = malloc(sizeof *merge->aggregates)) ||
               FAIL_MEMORY(&error)) &&
              rollup_page_get(page, name, in_full, merge->aggregates, &error);
    if (!ok)
        rollup_reader_fail(merge->rollup_reader, &error);
    return ok;
}

struct merge_into_buckets {
    struct tier_merge *merge;
    const struct time_range *time_range;
};

static bool add_aggregate(const struct merge_into_buckets *merge_into_buckets, const char *name,
                          size_t length, const struct tier_aggregate *aggregate) {
    struct tier_merge *merge = merge_into_buckets->merge;
    struct bucket_set *set = merge->set;
    int64_t every = merge_into_buckets->time_range->tier->every;
    int64_t start = floor_to(aggregate->first_ms, every);
    int64_t place = MAX_OF(start, merge->time_ranges->earliest_ms);
    int64_t end = MIN_OF(start + every, merge->time_ranges->latest_ms + 1);
    bool is_exact = true;
    struct bucket_aggregate *field = NULL;
    if (start + every <= merge_into_buckets->time_range->from ||
        place >= merge_into_buckets->time_range->to)
        return true;
    if ((merge->timeline &&
         !timeline_add_aggregate(merge->timeline, name, aggregate, place, &is_exact)) ||
        (place >= merge->low &&
         !(bucket_set_open(set, place) && bucket_set_field(set, name, length, &field))))
        return false;
    if (field ? end > MIN_OF(set->current->end, merge->high)
              : place < merge->low && end > merge->low)
        merge->resolution = MAX_OF(merge->resolution, every);
    if (!field)
        return true;
    merge->inexact |=
        set->measures->set &
        ((is_exact ? 0 : 1U << STAT_INCREASE) |
         (aggregate->inexact & INEXACT_ORDER ? STATS_WEIGHTED | 1U << STAT_CHANGES : 0));
    merge->has_replaced = merge->has_replaced || aggregate->inexact & INEXACT_REPLACED;
    return bucket_aggregate_add_aggregate(field, set->measures, aggregate, &set->current->memory,
                                          &merge->lacking);
}

/* A bucket with points is in the answer, even if they have none of its fields. */
static bool open_others(const struct merge_into_buckets *merge_into_buckets,
                        const struct rollup_page *page) {
    struct tier_merge *merge = merge_into_buckets->merge;
    for (const struct page_field *field = page->fields; field; field = field->hh.next) {
        if (names_select(merge->fields, field->name) ||
            !read_aggregates(merge, page, field->name, false))
            continue;
        for (size_t i = 0; i < merge->aggregates->count; i++) {
            int64_t place =
                MAX_OF(merge->aggregates->list[i].first_ms, merge->time_ranges->earliest_ms);
            if (place >= MAX_OF(merge->low, merge_into_buckets->time_range->from) &&
                place < merge_into_buckets->time_range->to && !bucket_set_open(merge->set, place))
                return false;
        }
        if (merge->aggregates->count == PAGE_BUCKETS)
            break;
    }
    return true;
}

static bool add_page(void *context, const struct rollup_page *page) {
    const struct merge_into_buckets *merge_into_buckets = context;
    struct tier_merge *merge = merge_into_buckets->merge;
    bool in_full = merge->set->measures->set & ~(unsigned)STATS_USUAL;
    if (merge->timeline ? timeline_is_past(merge->timeline, page->grid.start)
                        : page->grid.start >= merge->set->cutoff)
        return false;
    merge->is_cut = merge->is_cut || page->is_cut;
    bool ok = true;
    bool has_all_buckets = false;
    for (const struct page_field *field = page->fields; ok && field; field = field->hh.next) {
        if (!names_select(merge->fields, field->name) ||
            !read_aggregates(merge, page, field->name, in_full))
            continue;
        has_all_buckets = has_all_buckets || merge->aggregates->count == PAGE_BUCKETS;
        for (size_t i = 0; ok && i < merge->aggregates->count; i++)
            ok = add_aggregate(merge_into_buckets, field->name, field->hh.keylen,
                               &merge->aggregates->list[i]);
    }
    if (ok && (has_all_buckets || open_others(merge_into_buckets, page)))
        return true;
    merge->rollup_reader->view->state = VIEW_OUT_OF_MEMORY;
    return false;
}

void tier_merge_add_time_range(struct tier_merge *merge, const struct time_range *time_range) {
    rollup_reader_visit(merge->rollup_reader,
                        (struct tier_range){time_range->tier, time_range->from, time_range->to},
                        add_page, &(struct merge_into_buckets){merge, time_range});
}

struct carry {
    struct tier_merge *merge;
    json_t *missing; /* for each field, a time before which its value lies */
    int64_t before;
    int64_t reached;
    int64_t begin; /* of the tier in hand, whose first page may lack points before that */
};

static int64_t latest_missing(const struct carry *carry) {
    int64_t latest = -UNBOUNDED;
    const char *name;
    json_t *time;
    json_object_foreach (carry->missing, name, time)
        latest = MAX_OF(latest, MIN_OF(json_integer_value(time), carry->reached));
    return latest;
}

static bool carry_field(struct carry *carry, const char *name) {
    struct tier_merge *merge = carry->merge;
    for (size_t i = merge->aggregates->count;
         i-- > 0 && merge->aggregates->list[i].first_ms >= carry->begin;) {
        const struct tier_aggregate *aggregate = &merge->aggregates->list[i];
        bool is_whole = aggregate->last_ms < carry->before;
        if (aggregate->first_ms >= carry->before)
            continue;
        if (!is_whole && aggregate->changes > 0 && aggregate->values > 2)
            merge->inexact |= merge->set->measures->set & STATS_ORDERED;
        return json_object_del(carry->missing, name) == 0 &&
               timeline_carry_sample(merge->timeline, name,
                                     is_whole ? aggregate->last_ms : aggregate->first_ms,
                                     is_whole ? aggregate->last : aggregate->first);
    }
    return true;
}

/* It stops where pages can be passed over. */
static bool carry_page(void *context, const struct rollup_page *page) {
    struct carry *carry = context;
    for (const struct page_field *field = page->fields; field; field = field->hh.next)
        if (json_object_get(carry->missing, field->name) &&
            read_aggregates(carry->merge, page, field->name, true) &&
            !carry_field(carry, field->name))
            carry->merge->rollup_reader->view->state = VIEW_OUT_OF_MEMORY;
    carry->reached = page->grid.start;
    return latest_missing(carry) == carry->reached;
}

static void carry_from_tier(struct carry *carry, const struct kept_tier *tier) {
    carry->begin = tier_begin(tier);
    for (int64_t to; (to = latest_missing(carry)) > tier->from;) {
        carry->reached = to;
        rollup_reader_visit(carry->merge->rollup_reader,
                            (struct tier_range){tier, tier->from, to, true}, carry_page, carry);
        if (carry->reached == to)
            break;
    }
    carry->reached = MIN_OF(carry->before, tier->from);
}

void tier_merge_carry(struct tier_merge *merge, int64_t before) {
    const struct rollup_reader *rollup_reader = merge->rollup_reader;
    const struct rollup_head *head = &rollup_reader->head;
    struct carry carry = {merge, json_object(), before, before};
    for (const struct known_field *field = head->fields; field; field = field->hh.next) {
        int64_t last = field->last_ms > -UNBOUNDED ? MIN_OF(field->last_ms, rollup_reader->horizon)
                                                   : rollup_reader->horizon;
        if (field->first_ms < MIN_OF(before, rollup_reader->horizon + 1) &&
            names_select(merge->fields, field->name) &&
            !timeline_has_value_since(merge->timeline, field->name, last) &&
            json_object_set_new_nocheck(carry.missing, field->name, json_integer(last + 1)) != 0)
            rollup_reader->view->state = VIEW_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < head->tier_count && rollup_reader->view->state == VIEW_OPEN; i++)
        carry_from_tier(&carry, &head->tiers[i]);
    json_decref(carry.missing);
}

static const char *list_of(const struct measures *measures, unsigned set, char *text, size_t size) {
    const char *names[MEASURES_MAX + 1] = {NULL};
    for (size_t i = 0, count = 0; i < measures->count; i++)
        if (set & 1U << measures->list[i].statistic)
            names[count++] = measures->list[i].name;
    text_list_words(names, text, size);
    return text;
}

void tier_merge_report(const struct tier_merge *merge, struct warnings *warnings) {
    const struct measures *measures = merge->set->measures;
    char list[128];
    if (merge->inexact)
        warnings_add(warnings,
                     "some buckets may not have the exact %s, as the rollups do not know the order "
                     "of all their values; late points are the usual cause",
                     list_of(measures, merge->inexact, list, sizeof list));
    if (merge->lacking)
        warnings_add(warnings,
                     "some buckets have no %s, as the rollups do not keep that for such values",
                     list_of(measures, merge->lacking, list, sizeof list));
    if (merge->has_replaced)
        warnings_add(warnings, "some buckets still have values that an import has replaced; import "
                               "whole buckets, or delete them first");
    if (merge->is_cut)
        view_advise(merge->rollup_reader->view,
                    "the rollups lack some fields, as the device had too many");
}

void tier_merge_free(struct tier_merge *merge) {
    free(merge->aggregates);
}
