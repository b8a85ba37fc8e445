#include "engine/store/rings/page_removal.h"

#include "base/clock.h"
#include "schema/pages/keys.h"
#include "schema/values/document.h"

bool pages_set_expiry(struct mongo_link *link, const char *device,
                      const struct placement *placement, int64_t retention_ms,
                      struct error *error) {
    /* As when a page is written: a time from a clock that was not set gives none. */
    bson_t *expires =
        BCON_NEW("$cond", "[", "{", "$gte", "[", "$" KEY_TIME_MAX,
                 BCON_DATE_TIME(retention_ms > 0 ? CLOCK_SET_MS : INT64_MAX), "]", "}", "{", "$add",
                 "[", "$" KEY_TIME_MAX, BCON_INT64(retention_ms), "]", "}", "$$REMOVE", "]");
    bool ok = mongo_write_one(link, MONGO_UPDATE, placement->collection,
                              BCON_NEW("q", "{", KEY_DEVICE, BCON_UTF8(device), "$expr", "{", "$ne",
                                       "[", "$" KEY_EXPIRES, BCON_DOCUMENT(expires), "]", "}", "}",
                                       "multi", BCON_BOOL(true), "u", "[", "{", "$set", "{",
                                       KEY_EXPIRES, BCON_DOCUMENT(expires), "}", "}", "]"),
                              error);
    bson_destroy(expires);
    return ok;
}

bool pages_find_lowest(struct mongo_link *link, const char *collection, const char *device,
                       int64_t *pn, struct error *error) {
    bson_t *first;
    bool ok = mongo_find_one(link, collection, BCON_NEW(KEY_DEVICE, BCON_UTF8(device)),
                             BCON_NEW("sort", "{", KEY_PN, BCON_INT32(1), "}", "projection", "{",
                                      KEY_PN, BCON_INT32(1), "}"),
                             &first, error);
    *pn = first ? document_integer(first, KEY_PN, 0) : INT64_MAX;
    bson_destroy(first);
    return ok;
}

bool pages_delete_below(struct mongo_link *link, const char *collection, const char *device,
                        int64_t pn, struct error *error) {
    return mongo_write_one(link, MONGO_DELETE, collection,
                           BCON_NEW("q", "{", KEY_DEVICE, BCON_UTF8(device), KEY_PN, "{", "$lt",
                                    BCON_INT64(pn), "}", "}", "limit", BCON_INT32(0)),
                           error);
}
