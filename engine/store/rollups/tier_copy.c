#include "engine/store/rollups/tier_copy.h"

#include <stdlib.h>

struct copying {
    const struct tier_copy *copy;
    struct tier_aggregates aggregates;
};

static bool copy_field(struct copying *copying, const struct rollup_page *page, const char *name,
                       struct error *error) {
    const struct tier_copy *copy = copying->copy;
    if (!rollup_page_get(page, name, true, &copying->aggregates, error))
        return false;
    for (struct tier_aggregate *aggregate = copying->aggregates.list;
         aggregate < copying->aggregates.list + copying->aggregates.count; aggregate++)
        if (aggregate->first_ms >= copy->range.from && aggregate->first_ms < copy->range.to &&
            (!copy->keeps || copy->keeps(copy->context, name, aggregate)) &&
            !folding_add_aggregate(copy->folding, name, aggregate, error))
            return false;
    return true;
}

static bool copy_page(void *context, const bson_t *document, struct error *error) {
    struct copying *copying = context;
    const struct tier_copy *copy = copying->copy;
    struct rollup_page page;
    bool ok = rollup_page_read(&page, document, error) &&
              (copy->through == 0 || page.through <= copy->through ||
               FAIL_AS(error, ERROR_BUSY, "another process is writing its rollups")) &&
              (!page.is_cut ||
               folding_mark_cut(copy->folding, MAX_OF(page.grid.start, copy->range.from), error));
    for (const struct page_field *field = page.fields; ok && field; field = field->hh.next)
        ok = copy_field(copying, &page, field->name, error);
    rollup_page_free(&page);
    return ok;
}

bool tier_copy_run(const struct tier_copy *copy, struct error *error) {
    if (copy->range.from >= copy->range.to)
        return true;
    struct copying *copying = malloc(sizeof *copying);
    if (!copying)
        return FAIL_MEMORY(error);
    copying->copy = copy;
    bool ok = rollups_find_pages(copy->store, copy->range, copy_page, copying, error) &&
              folding_finish(copy->folding, error);
    free(copying);
    return ok;
}
