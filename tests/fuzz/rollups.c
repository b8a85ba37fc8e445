/* A rollup page or head. Aggregates that can be read must be safe to merge, and to write again. */
#include "schema/rollups/rollup_head.h"
#include "schema/rollups/rollup_page.h"
#include "tests/fuzz/fuzz.h"

static void try_field(const struct rollup_page *page, const char *name) {
    static struct tier_aggregates aggregates;
    struct rollup_page copy = {page->grid};
    struct error error;
    if (!rollup_page_get(page, name, true, &aggregates, &error) || aggregates.count == 0)
        return;
    size_t count = aggregates.count;
    struct tier_aggregate all = aggregates.list[count - 1];
    for (size_t i = 0; i < count; i++)
        tier_aggregate_merge(&all, &aggregates.list[i], (struct counter_rule){0});
    INVARIANT(rollup_page_set(&copy, name, &aggregates, &error));
    INVARIANT(rollup_page_get(&copy, name, false, &aggregates, &error) &&
              aggregates.count == count);
    rollup_page_free(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct rollup_page page = {0};
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    struct error error;
    bson_t document;
    if (!bson_init_static(&document, data, size) ||
        !bson_validate(&document, BSON_VALIDATE_UTF8, NULL))
        return 0;
    if (rollup_page_read(&page, &document, &error))
        for (const struct page_field *field = page.fields; field; field = field->hh.next)
            try_field(&page, field->name);
    if (rollup_head_read(&head, &document, &error))
        rollup_head_trim(&head, head.through, head.latest_ms);
    rollup_page_free(&page);
    rollup_head_free(&head);
    return 0;
}
