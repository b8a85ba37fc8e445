#include "engine/store/registry/keeper.h"

#include "schema/values/document.h"

struct keeper_search {
    const char *ours;
    enum device_keeper keeper;
};

static bool note_keeper(void *context, const bson_t *record, struct error *error) {
    (void)error;
    struct keeper_search *search = context;
    const char *broker = document_text(record, "broker");
    if (broker)
        search->keeper = strcmp(broker, search->ours) == 0 ? KEEPER_THIS : KEEPER_OTHER;
    return true;
}

enum device_keeper registry_find_keeper(const struct registry *registry, struct mongo_link *link,
                                        const char *device) {
    struct keeper_search search = {registry->broker, KEEPER_UNKNOWN};
    struct error error;
    return mongo_find(link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(device)),
                      BCON_NEW("projection", "{", "broker", BCON_INT32(1), "}"), note_keeper,
                      &search, &error)
               ? search.keeper
               : KEEPER_UNKNOWN;
}
