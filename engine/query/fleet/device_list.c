#include "engine/query/fleet/device_list.h"
#include "base/text.h"
#include "engine/store/registry/records.h"
#include "schema/values/document.h"

#include <stdlib.h>
#include <string.h>

enum { AT_ONCE = 1024, PATIENCE_MS = 8000 };

struct listing {
    struct device_list *device_list;
    struct device_filter filter;
    char last[DEVICE_ID_MAX + 1]; /* past which some source has more; or "" */
    bool lacks_memory;
    bool mirror_lags;  /* a writer has not yet heard that MongoDB has made its record */
    json_t *newcomers; /* as keys */
};

static int by_id(const void *left, const void *right) {
    const struct device_record *a = left;
    const struct device_record *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order : b->is_registered - a->is_registered;
}

static void end_at(struct listing *listing, const char *id) {
    if (!listing->last[0] || strcmp(id, listing->last) < 0)
        text_format(listing->last, sizeof listing->last, "%s", id);
}

static void keep_first(struct listing *listing) {
    struct buffer *members = &listing->device_list->records.members;
    if (members_count(members) <= AT_ONCE)
        return;
    qsort(members->data, members_count(members), sizeof(struct device_record), by_id);
    members->size = AT_ONCE * sizeof(struct device_record);
    end_at(listing, members_of(members)[AT_ONCE - 1].id);
}

static void take_block(void *context, const struct device_identity *device) {
    struct listing *listing = context;
    struct device_list *device_list = listing->device_list;
    if (!device_filter_passes(&listing->filter, device->id, device->type, device->gateway,
                              device->tags) ||
        (listing->last[0] && strcmp(device->id, listing->last) > 0) ||
        (device_list->choice->search && !strcasestr(device->id, device_list->choice->search)))
        return;
    listing->lacks_memory |= !device_records_add_identity(&device_list->records, device);
    if (members_count(&device_list->records.members) > (size_t)2 * AT_ONCE)
        keep_first(listing);
}

static bool forget_newcomer(void *context, const bson_t *record, struct error *error) {
    (void)error;
    struct listing *listing = context;
    const char *id = document_text(record, "_id");
    (void)json_object_del(listing->newcomers, id ? id : "");
    listing->mirror_lags = true;
    return true;
}

/* Devices that have only points in memory. For one that has a record after all, that decides. */
static bool list_newcomers(struct listing *listing, struct error *error) {
    const struct query_sources *sources = listing->device_list->sources;
    struct buffer *members = &listing->device_list->records.members;
    blocks_visit_devices(sources->blocks, !sources->link, take_block, listing);
    keep_first(listing);
    if (listing->lacks_memory || (members->size > 0 && !(listing->newcomers = json_object())))
        return FAIL_MEMORY(error);
    for (size_t i = 0; i < members_count(members); i++) {
        const char *id = members_of(members)[i].id;
        if (!(sources->link &&
              mirror_find(sources->mirror, id, true, &(struct device_record){0})) &&
            json_object_set_new_nocheck(listing->newcomers, id, json_true()) != 0)
            return FAIL_MEMORY(error);
    }
    if (!sources->link || json_object_size(listing->newcomers) == 0)
        return true;
    bson_t *filter = bson_new();
    append_one_of(filter, "_id", listing->newcomers);
    return mongo_find(sources->link, COLLECTION_DEVICES, filter,
                      BCON_NEW("projection", "{", "_id", BCON_INT32(1), "}", "batchSize",
                               BCON_INT32(AT_ONCE + 1)),
                      forget_newcomer, listing, error);
}

static bool take_record(void *records, const bson_t *document, struct error *error) {
    return device_records_add_document(records, document) || FAIL_MEMORY(error);
}

static size_t most_of(const struct device_list *device_list) {
    return device_list->most ? device_list->most : AT_ONCE;
}

static bool read_records(struct device_list *device_list, struct error *error) {
    const struct device_choice *choice = device_list->choice;
    struct record_search search = {.kind = RECORD_DEVICE,
                                   .owner = device_list->sources->viewer,
                                   .gateways = device_list->sources->gateways,
                                   .ids = choice->ids,
                                   .text = choice->search,
                                   .gateway = choice->gateway,
                                   .type = choice->type,
                                   .tags = choice->tags};
    *(device_list->has_begun ? &search.after : &search.from) = device_list->from;
    bson_t *projection = ring_location_projection();
    bson_t *options =
        BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit",
                 BCON_INT64((int64_t)most_of(device_list)), "batchSize", BCON_INT32(AT_ONCE + 1),
                 "projection", BCON_DOCUMENT(projection), "maxTimeMS", BCON_INT32(PATIENCE_MS));
    bson_destroy(projection);
    return mongo_find(device_list->sources->link, COLLECTION_DEVICES, record_filter(&search),
                      options, take_record, &device_list->records, error);
}

/* The mirror has no texts to search, and lacks the devices that other writers register. */
static bool list_records(struct listing *listing, struct error *error) {
    struct device_list *device_list = listing->device_list;
    const struct query_sources *sources = device_list->sources;
    struct buffer *members = &device_list->records.members;
    size_t most = most_of(device_list);
    size_t before = members_count(members);
    if (!(sources->is_only_writer && !listing->mirror_lags && !device_list->choice->search &&
          mirror_list(sources->mirror, &listing->filter, most, &device_list->records)) &&
        !read_records(device_list, error))
        return false;
    if (members_count(members) == before + most)
        end_at(listing, members_of(members)[before + most - 1].id);
    return true;
}

static void merge(const struct listing *listing) {
    struct buffer *members = &listing->device_list->records.members;
    struct device_record *list = members_of(members);
    size_t count = members_count(members);
    size_t kept = 0;
    qsort(list, count, sizeof *list, by_id);
    for (size_t i = 0; i < count && !(listing->last[0] && strcmp(list[i].id, listing->last) > 0);
         i++)
        if ((list[i].is_registered || json_object_get(listing->newcomers, list[i].id)) &&
            (kept == 0 || strcmp(list[kept - 1].id, list[i].id) != 0))
            list[kept++] = list[i];
    members->size = kept * sizeof *list;
}

bool device_list_next(struct device_list *device_list, struct error *error) {
    const struct query_sources *sources = device_list->sources;
    const struct device_choice *choice = device_list->choice;
    struct listing listing = {.device_list = device_list,
                              .filter = {.from = device_list->from,
                                         .excludes_from = device_list->has_begun,
                                         .ids = choice->ids,
                                         .type = choice->type,
                                         .gateway = choice->gateway,
                                         .tags = choice->tags,
                                         .is_limited = sources->viewer != NULL,
                                         .gateways = sources->gateways}};
    device_list->records.members.size = device_list->records.tags.size = 0;
    if (sources->viewer && !sources->link)
        return FAIL_AS(error, ERROR_UNAVAILABLE, "MongoDB is down");
    /* Only a record says whose a device is. */
    bool ok = (!sources->blocks || sources->viewer || list_newcomers(&listing, error)) &&
              (!sources->link || list_records(&listing, error));
    if (ok && listing.newcomers)
        merge(&listing);
    json_decref(listing.newcomers);
    if (!ok)
        return false;
    device_list->has_begun = true;
    device_list->is_done = !listing.last[0];
    memcpy(device_list->from, listing.last, sizeof device_list->from);
    return true;
}
