#include "engine/store/rollups/bucket_count.h"

#include "schema/values/selection.h"

struct counting {
    struct bucket_count *count;
    struct tier_aggregates aggregates;
    bool is_inside[PAGE_BUCKETS];
};

static void note_aggregates(struct counting *counting, struct page_grid grid) {
    struct bucket_count *count = counting->count;
    struct tier_range range = count->range;
    for (const struct tier_aggregate *aggregate = counting->aggregates.list;
         aggregate < counting->aggregates.list + counting->aggregates.count; aggregate++) {
        int64_t bucket = (aggregate->first_ms - grid.start) / grid.every;
        count->is_from_cut |= aggregate->first_ms < range.from && aggregate->last_ms >= range.from;
        count->is_to_cut |= aggregate->first_ms < range.to && aggregate->last_ms >= range.to;
        if (aggregate->first_ms >= range.from && aggregate->last_ms < range.to && bucket >= 0 &&
            bucket < PAGE_BUCKETS)
            counting->is_inside[bucket] = true;
    }
}

static bool count_page(void *context, const bson_t *document, struct error *error) {
    struct counting *counting = context;
    struct rollup_page page;
    bool ok = rollup_page_read(&page, document, error);
    memset(counting->is_inside, 0, sizeof counting->is_inside);
    for (const struct page_field *field = page.fields; ok && field; field = field->hh.next)
        if (!is_distance_field(field->name) && names_select(counting->count->fields, field->name) &&
            (ok = rollup_page_get(&page, field->name, true, &counting->aggregates, error)))
            note_aggregates(counting, page.grid);
    for (size_t i = 0; i < PAGE_BUCKETS; i++)
        counting->count->inside += counting->is_inside[i];
    rollup_page_free(&page);
    return ok;
}

bool bucket_count_run(struct bucket_count *count, const struct rollup_store *store,
                      struct error *error) {
    /* A page can still hold buckets that its tier has given up. */
    count->range.from = MAX_OF(count->range.from, tier_begin(count->range.tier));
    if (count->range.from >= count->range.to)
        return true;
    struct counting *counting = malloc(sizeof *counting);
    if (!counting)
        return FAIL_MEMORY(error);
    counting->count = count;
    bool ok = rollups_find_pages(store, count->range, count_page, counting, error);
    free(counting);
    return ok;
}
