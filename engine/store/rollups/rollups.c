#include "engine/store/rollups/rollups.h"

#include "schema/pages/collections.h"
#include "schema/rollups/keys.h"
#include "schema/values/document.h"

/* A page is mostly 10 KB, but can be 4 MiB. */
enum { PAGES_A_REPLY = 128, PAGES_A_REPLY_BACKWARDS = 2 };

static bson_t *address_of(const struct rollup_store *store, int64_t series, struct page_grid grid) {
    return BCON_NEW(ROLLUP_DEVICE, BCON_UTF8(store->device), ROLLUP_SERIES, BCON_INT64(series),
                    ROLLUP_EVERY, BCON_INT64(grid.every), ROLLUP_START, BCON_DATE_TIME(grid.start));
}

static bson_t *new_document(const struct rollup_store *store, int64_t series) {
    return BCON_NEW(ROLLUP_DEVICE, BCON_UTF8(store->device), ROLLUP_SERIES, BCON_INT64(series));
}

static bool find_at(const struct rollup_store *store, int64_t series, struct page_grid grid,
                    mongo_visitor *visit, void *context, struct error *error) {
    return mongo_find(store->link, COLLECTION_ROLLUPS, address_of(store, series, grid),
                      BCON_NEW("limit", BCON_INT64(1), "singleBatch", BCON_BOOL(true)), visit,
                      context, error);
}

static bool may_write(const struct rollup_store *store, struct error *error) {
    return !store->may_write || store->may_write(store->context, error);
}

enum { ANY_REVISION = -1 };

/* Takes the document over. */
static bool save(struct rollup_store *store, int64_t series, struct page_grid grid,
                 int64_t revision, bson_t *document, struct error *error) {
    struct mongo_statement statement = {document};
    if (!may_write(store, error)) {
        bson_destroy(document);
        return false;
    }
    if (revision != 0) {
        bson_t *filter = address_of(store, series, grid);
        if (revision != ANY_REVISION)
            BCON_APPEND(filter, ROLLUP_REVISION, BCON_INT64(revision));
        statement.document = BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(document),
                                      "upsert", BCON_BOOL(revision == ANY_REVISION));
        bson_destroy(filter);
        bson_destroy(document);
    }
    if (!mongo_try_one(store->link, revision == 0 ? MONGO_INSERT : MONGO_UPDATE, COLLECTION_ROLLUPS,
                       &statement, error))
        return false;
    if (statement.outcome == MONGO_REFUSED)
        return FAIL_AS(error, ERROR_DAMAGED, "MongoDB refuses its rollups: %s", statement.cause);
    store->met_rival = statement.outcome != MONGO_APPLIED;
    return !store->met_rival ||
           FAIL_AS(error, ERROR_BUSY, "another process is writing its rollups");
}

static bool take_head(void *head, const bson_t *document, struct error *error) {
    return rollup_head_read(head, document, error);
}

static bool read_head(const struct rollup_store *store, int64_t series, struct rollup_head *head,
                      struct error *error) {
    rollup_head_free(head);
    return find_at(store, series, (struct page_grid){0}, take_head, head, error);
}

bool rollups_read_head(const struct rollup_store *store, struct rollup_head *head,
                       struct error *error) {
    return read_head(store, SERIES_HEAD, head, error);
}

static bool save_head(struct rollup_store *store, int64_t series, int64_t revision,
                      const struct rollup_head *head, struct error *error) {
    bson_t *document = new_document(store, series);
    rollup_head_append(head, document);
    return save(store, series, (struct page_grid){0}, revision, document, error);
}

bool rollups_save_head(struct rollup_store *store, struct rollup_head *head, struct error *error) {
    return save_head(store, SERIES_HEAD, head->revision++, head, error);
}

bool rollups_stage_head(struct rollup_store *store, struct rollup_head *head, struct error *error) {
    head->revision++;
    return save_head(store, SERIES_STAGED_HEAD, ANY_REVISION, head, error);
}

/* Takes the filter over. */
static bool delete_where(struct rollup_store *store, bson_t *filter, struct error *error) {
    BCON_APPEND(filter, ROLLUP_DEVICE, BCON_UTF8(store->device));
    bool ok = may_write(store, error) &&
              mongo_delete_all(store->link, COLLECTION_ROLLUPS, bson_copy(filter), error);
    bson_destroy(filter);
    return ok;
}

bool rollups_install_head(struct rollup_store *store, struct error *error) {
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    bool ok = read_head(store, SERIES_STAGED_HEAD, &head, error) &&
              (head.revision == 0 || save_head(store, SERIES_HEAD, ANY_REVISION, &head, error));
    for (size_t i = 0; ok && i < head.tier_count; i++)
        ok = rollups_delete_old(store, &head.tiers[i], error);
    ok = ok && (head.revision == 0 || rollups_delete_unused(store, &head, error));
    rollup_head_free(&head);
    return ok;
}

static bool take_page(void *page, const bson_t *document, struct error *error) {
    return rollup_page_read(page, document, error);
}

static bool load_page(void *store, const struct kept_tier *tier, struct rollup_page *page,
                      struct error *error) {
    return find_at(store, tier->series, page->grid, take_page, page, error);
}

static bool save_page(void *store, const struct kept_tier *tier, struct rollup_page *page,
                      struct error *error) {
    bson_t *document = new_document(store, tier->series);
    int64_t revision = page->revision++;
    if (rollup_page_append(page, document))
        return save(store, tier->series, page->grid, revision, document, error);
    bson_destroy(document);
    return FAIL_MEMORY(error);
}

struct rollup_page_io rollups_page_io(struct rollup_store *store) {
    return (struct rollup_page_io){store, load_page, save_page};
}

static void append_range(bson_t *filter, struct tier_range range) {
    BCON_APPEND(filter, ROLLUP_EVERY, BCON_INT64(range.tier->every), ROLLUP_START, "{", "$gte",
                BCON_DATE_TIME(tier_page_start(range.tier, range.from)), "$lt",
                BCON_DATE_TIME(range.to), "}");
}

bool rollups_find_pages(const struct rollup_store *store, struct tier_range range,
                        mongo_visitor *visit, void *context, struct error *error) {
    bson_t *filter = new_document(store, range.tier->series);
    append_range(filter, range);
    return mongo_find(
        store->link, COLLECTION_ROLLUPS, filter,
        BCON_NEW("sort", "{", ROLLUP_START, BCON_INT32(range.newest_first ? -1 : 1), "}",
                 "batchSize",
                 BCON_INT32(range.newest_first ? PAGES_A_REPLY_BACKWARDS : PAGES_A_REPLY)),
        visit, context, error);
}

bool tier_range_holds(struct tier_range range, const bson_t *document) {
    int64_t start = document_integer(document, ROLLUP_START, INT64_MAX);
    return document_integer(document, ROLLUP_SERIES, 0) == range.tier->series &&
           document_integer(document, ROLLUP_EVERY, 0) == range.tier->every &&
           start >= tier_page_start(range.tier, range.from) && start < range.to;
}

static bson_t *of_many(const bson_t *devices, const struct tier_range *range) {
    bson_t *filter = BCON_NEW(ROLLUP_DEVICE, "{", "$in", BCON_ARRAY(devices), "}");
    if (range)
        append_range(filter, *range);
    else
        BCON_APPEND(filter, ROLLUP_SERIES, BCON_INT64(SERIES_HEAD));
    return filter;
}

bool rollups_find_many(struct mongo_link *link, const bson_t *devices,
                       const struct tier_range *range, mongo_visitor *visit, void *context,
                       struct error *error) {
    return bson_empty(devices) ||
           mongo_find(link, COLLECTION_ROLLUPS, of_many(devices, range),
                      BCON_NEW("batchSize", BCON_INT32(PAGES_A_REPLY)), visit, context, error);
}

bool rollups_find_progress(struct mongo_link *link, const bson_t *devices, mongo_visitor *visit,
                           void *context, struct error *error) {
    return bson_empty(devices) ||
           mongo_find(link, COLLECTION_ROLLUPS, of_many(devices, NULL),
                      BCON_NEW("batchSize", BCON_INT64(bson_count_keys(devices) + 1), "projection",
                               "{", ROLLUP_DEVICE, BCON_INT32(1), ROLLUP_THROUGH, BCON_INT32(1),
                               "}"),
                      visit, context, error);
}

const char *rollup_device_of(const bson_t *document) {
    return document_text(document, ROLLUP_DEVICE);
}

int64_t rollup_through_of(const bson_t *document) {
    return document_integer(document, ROLLUP_THROUGH, 0);
}

int64_t rollup_start_of(const bson_t *page) {
    return MIN_OF(document_integer(page, ROLLUP_START, UNBOUNDED), UNBOUNDED);
}

bool rollups_delete_old(struct rollup_store *store, const struct kept_tier *tier,
                        struct error *error) {
    return delete_where(store,
                        BCON_NEW(ROLLUP_SERIES, BCON_INT64(tier->series), ROLLUP_EVERY,
                                 BCON_INT64(tier->every), ROLLUP_START, "{", "$lt",
                                 BCON_DATE_TIME(tier_page_start(tier, tier->from)), "}"),
                        error);
}

bool rollups_delete_unused(struct rollup_store *store, const struct rollup_head *head,
                           struct error *error) {
    bson_t *used = BCON_NEW("0", "{", ROLLUP_SERIES, BCON_INT64(SERIES_HEAD), "}");
    for (size_t i = 0; i < head->tier_count; i++)
        BCON_APPEND(used, INDEX_KEY(i + 1), "{", ROLLUP_SERIES, BCON_INT64(head->tiers[i].series),
                    ROLLUP_EVERY, BCON_INT64(head->tiers[i].every), "}");
    bson_t *filter = BCON_NEW(ROLLUP_SERIES, "{", "$lte", BCON_INT64(head->revision), "}", "$nor",
                              BCON_ARRAY(used));
    bson_destroy(used);
    return delete_where(store, filter, error);
}

bool rollups_delete_all(struct rollup_store *store, struct error *error) {
    return delete_where(store, bson_new(), error);
}
