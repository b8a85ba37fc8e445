#include "engine/store/rejects/following.h"

#include "schema/pages/collections.h"

static bson_t *filter_for(const char *device, int64_t from, int64_t to) {
    return BCON_NEW("device", BCON_UTF8(device), "time", "{", "$gte", BCON_DATE_TIME(from), "$lt",
                    BCON_DATE_TIME(to), "}");
}

bool rejects_delete(struct mongo_link *link, const char *device, int64_t from, int64_t to,
                    struct error *error) {
    return mongo_delete_all(link, COLLECTION_REJECTS, filter_for(device, from, to), error);
}

bool rejects_count(struct mongo_link *link, const char *device, int64_t from, int64_t to,
                   int64_t *count, struct error *error) {
    return mongo_count(link, COLLECTION_REJECTS, filter_for(device, from, to), count, error);
}

bool rejects_move(struct mongo_link *link, const char *device, const char *new_device,
                  struct error *error) {
    return mongo_update_all(link, COLLECTION_REJECTS, BCON_NEW("device", BCON_UTF8(device)),
                            BCON_NEW("$set", "{", "device", BCON_UTF8(new_device), "}"), error);
}
