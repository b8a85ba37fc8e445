/* The `rollups` collection. A head or a page is saved only over the revision that was read. */
#pragma once

#include "engine/mongo/mongo.h"
#include "schema/rollups/folding.h"

struct rollup_store {
    struct mongo_link *link;
    const char *device;
    /* Asked before each write; may be NULL. */
    bool (*may_write)(void *context, struct error *error);
    void *context;
    bool met_rival; /* a save failed because another process was first */
};

/* A device without one has the empty head. */
MUST_USE bool rollups_read_head(const struct rollup_store *store, struct rollup_head *head,
                                struct error *error);
MUST_USE bool rollups_save_head(struct rollup_store *store, struct rollup_head *head,
                                struct error *error);

/* For a rewrite, which has the device to itself. Putting a head in place can be repeated. */
MUST_USE bool rollups_stage_head(struct rollup_store *store, struct rollup_head *head,
                                 struct error *error);
MUST_USE bool rollups_install_head(struct rollup_store *store, struct error *error);

struct rollup_page_io rollups_page_io(struct rollup_store *store);

/* The pages of a tier that may have buckets with from <= time < to. */
struct tier_range {
    const struct kept_tier *tier;
    int64_t from;
    int64_t to;
    bool newest_first;
};
MUST_USE bool rollups_find_pages(const struct rollup_store *store, struct tier_range range,
                                 mongo_visitor *visit, void *context, struct error *error);
/* For a document that was found with others. */
bool tier_range_holds(struct tier_range range, const bson_t *document);

/* Of many devices in one command, in no order. `devices` is an array of ids. Without `range`, it
 * finds their heads; with it, their pages of that span, whatever their series. */
MUST_USE bool rollups_find_many(struct mongo_link *link, const bson_t *devices,
                                const struct tier_range *range, mongo_visitor *visit, void *context,
                                struct error *error);
/* The same for heads, of which it gives only what these two read. */
MUST_USE bool rollups_find_progress(struct mongo_link *link, const bson_t *devices,
                                    mongo_visitor *visit, void *context, struct error *error);
const char *rollup_device_of(const bson_t *document);
int64_t rollup_through_of(const bson_t *document);

int64_t rollup_start_of(const bson_t *page);

/* Deletes the pages that lie before their tier's `from`. */
MUST_USE bool rollups_delete_old(struct rollup_store *store, const struct kept_tier *tier,
                                 struct error *error);
/* Deletes the pages that are of none of the head's tiers, unless they are for a later head. */
MUST_USE bool rollups_delete_unused(struct rollup_store *store, const struct rollup_head *head,
                                    struct error *error);
MUST_USE bool rollups_delete_all(struct rollup_store *store, struct error *error);
