#include "engine/store/rings/page_removal.h"

#include "base/clock.h"
#include "schema/pages/keys.h"
#include "schema/values/document.h"

bool pages_set_expiry(struct mongo_link *link, const char *device,
                      const struct ring_location *location, int64_t retention_ms,
                      struct error *error) {
    /* As when a page is written: a time from a clock that was not set gives none. */
    bson_t *expires =
        BCON_NEW("$cond", "[", "{", "$gte", "[", "$" KEY_TIME_MAX,
                 BCON_DATE_TIME(retention_ms > 0 ? CLOCK_SET_MS : INT64_MAX), "]", "}", "{", "$add",
                 "[", "$" KEY_TIME_MAX, BCON_INT64(retention_ms), "]", "}", "$$REMOVE", "]");
    bool ok = mongo_write_one(link, MONGO_UPDATE, location->collection,
                              BCON_NEW("q", "{", KEY_DEVICE, BCON_UTF8(device), "$expr", "{", "$ne",
                                       "[", "$" KEY_EXPIRES, BCON_DOCUMENT(expires), "]", "}", "}",
                                       "multi", BCON_BOOL(true), "u", "[", "{", "$set", "{",
                                       KEY_EXPIRES, BCON_DOCUMENT(expires), "}", "}", "]"),
                              error);
    bson_destroy(expires);
    return ok;
}

struct id_list {
    bson_t *ids;
    size_t count;
};

static bool add_id(void *context, const bson_t *page, struct error *error) {
    struct id_list *list = context;
    bson_iter_t id;
    return (bson_iter_init_find(&id, page, "_id") &&
            bson_append_iter(list->ids, INDEX_KEY(list->count++), -1, &id)) ||
           FAIL_MEMORY(error);
}

bool pages_find_ids(struct mongo_link *link, const char *collection, const char *device,
                    int64_t most, bson_t *ids, struct error *error) {
    return mongo_find(link, collection, BCON_NEW(KEY_DEVICE, BCON_UTF8(device)),
                      BCON_NEW("sort", "{", KEY_PN, BCON_INT32(1), "}", "limit", BCON_INT64(most),
                               "batchSize", BCON_INT64(most), "projection", "{", "_id",
                               BCON_INT32(1), "}"),
                      add_id, &(struct id_list){.ids = ids}, error);
}

bool pages_delete_ids(struct mongo_link *link, const char *collection, const char *device,
                      const bson_t *ids, struct error *error) {
    return mongo_delete_all(
        link, collection,
        BCON_NEW(KEY_DEVICE, BCON_UTF8(device), "_id", "{", "$in", BCON_ARRAY(ids), "}"), error);
}

static bson_t *aged_filter(const struct page_reader *reader, int64_t time) {
    return BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device), KEY_TIME_MAX, "{", "$gte",
                    BCON_DATE_TIME(CLOCK_SET_MS), "$lt", BCON_DATE_TIME(time), "}");
}

/* Full pages have an index by time, and the only other one is the newest. */
bool pages_any_aged(const struct page_reader *reader, int64_t time, bool *found,
                    struct error *error) {
    const char *collection = reader->location->collection;
    bson_t *filter = aged_filter(reader, time);
    bson_t *newest = NULL;
    BCON_APPEND(filter, KEY_SUMMARY, "{", "$exists", BCON_BOOL(true), "}");
    bool ok =
        mongo_exists(reader->link, collection, filter, found, error) &&
        (*found ||
         mongo_find_one(reader->link, collection, BCON_NEW(KEY_DEVICE, BCON_UTF8(reader->device)),
                        BCON_NEW("sort", "{", KEY_START, BCON_INT32(-1), "}", "projection", "{",
                                 KEY_TIME_MAX, BCON_INT32(1), "}"),
                        &newest, error));
    int64_t time_max = newest ? document_integer(newest, KEY_TIME_MAX, 0) : 0;
    *found = *found || (time_max >= CLOCK_SET_MS && time_max < time);
    bson_destroy(newest);
    return ok;
}

bool pages_delete_aged(const struct page_reader *reader, int64_t time, int64_t seq,
                       struct error *error) {
    bson_t *filter = aged_filter(reader, time);
    BCON_APPEND(filter, KEY_END, "{", "$lte", BCON_INT64(seq), "}");
    return mongo_delete_all(reader->link, reader->location->collection, filter, error);
}
