#include "engine/query/tiers/tier_merge.h"

#include "base/text.h"

bool tier_merge_read(struct tier_merge *merge, const struct rollup_page *page, const char *name,
                     bool in_full) {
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
        (place >= merge->low && place < merge->high && aggregate->values > 0 &&
         !(bucket_set_open(set, place) && bucket_set_field(set, name, length, &field))))
        return false;
    if (aggregate->values > 0 && bucket_set_is_cut(set, place, end, merge->low, merge->high))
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

static bool fills_page(const struct tier_aggregates *aggregates) {
    size_t count = 0;
    for (size_t i = 0; i < aggregates->count; i++)
        count += aggregates->list[i].values > 0;
    return count == PAGE_BUCKETS;
}

/* A bucket with points is in the answer, even if they have none of its fields. */
static bool open_others(const struct merge_into_buckets *merge_into_buckets,
                        const struct rollup_page *page) {
    struct tier_merge *merge = merge_into_buckets->merge;
    for (const struct page_field *field = page->fields; field; field = field->hh.next) {
        if (names_select(merge->fields, field->name) || is_distance_field(field->name) ||
            !tier_merge_read(merge, page, field->name, false))
            continue;
        for (size_t i = 0; i < merge->aggregates->count; i++) {
            int64_t place =
                MAX_OF(merge->aggregates->list[i].first_ms, merge->time_ranges->earliest_ms);
            if (place >= MAX_OF(merge->low, merge_into_buckets->time_range->from) &&
                place < MIN_OF(merge->high, merge_into_buckets->time_range->to) &&
                merge->aggregates->list[i].values > 0 && !bucket_set_open(merge->set, place))
                return false;
        }
        if (fills_page(merge->aggregates))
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
        if (!tier_merge_takes(merge, field->name) ||
            !tier_merge_read(merge, page, field->name, in_full))
            continue;
        has_all_buckets = has_all_buckets || fills_page(merge->aggregates);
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
