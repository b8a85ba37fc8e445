#include "engine/store/registry/owners.h"

#include "base/clock.h"
#include "base/hash.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#include <stdatomic.h>

/* A long list is read less often: after a millisecond for so many gateways. */
enum { GATEWAYS_PER_MS = 10 };

struct owned {
    uint64_t gateway;
    uint64_t owner;
};

uint64_t id_hash(const char *id) {
    return id && *id ? (XXH3_64bits(id, strlen(id)) & ID_HASH_MASK) | 1 : 0;
}

static int by_gateway(const void *a, const void *b) {
    uint64_t left = ((const struct owned *)a)->gateway;
    uint64_t right = ((const struct owned *)b)->gateway;
    return (left > right) - (left < right);
}

static bool collect(void *gateways, const bson_t *record, struct error *error) {
    struct owned owned = {id_hash(document_text(record, "_id")),
                          id_hash(document_text(record, "owner"))};
    return buffer_append(gateways, &owned, sizeof owned) || FAIL_MEMORY(error);
}

bool owners_refresh(struct owners *owners, struct mongo_link *link, bool is_forced,
                    struct error *error) {
    int64_t start = clock_steady_ms();
    if (!is_forced && start < atomic_load(&owners->fresh_until))
        return true;
    struct buffer gateways = {0};
    bool ok = mongo_find(
        link, COLLECTION_GATEWAYS, BCON_NEW("owner", "{", "$gt", "", "}"),
        BCON_NEW("projection", "{", "owner", BCON_INT32(1), "}", "batchSize", BCON_INT32(5000)),
        collect, &gateways, error);
    struct owned *list = (struct owned *)(void *)gateways.data;
    size_t count = gateways.size / sizeof *list;
    if (ok) {
        bool has_several = false;
        owners->hash = XXH3_64bits(gateways.data, gateways.size);
        for (size_t i = 1; i < count; i++)
            has_several = has_several || list[i].owner != list[0].owner;
        if (has_several)
            qsort(list, count, sizeof *list, by_gateway);
        mutex_lock(&owners->lock);
        struct buffer outdated = owners->gateways;
        owners->gateways = gateways;
        gateways = outdated;
        atomic_store(&owners->has_several, has_several);
        mutex_unlock(&owners->lock);
        atomic_store(&owners->fresh_until, start + (int64_t)count / GATEWAYS_PER_MS);
    }
    buffer_free(&gateways);
    return ok;
}

void owners_free(struct owners *owners) {
    buffer_free(&owners->gateways);
}

uint64_t owners_find(struct owners *owners, uint64_t gateway) {
    if (gateway == 0 || !atomic_load(&owners->has_several))
        return 0;
    mutex_lock(&owners->lock);
    const struct owned *found =
        owners->has_several
            ? bsearch(&(struct owned){gateway}, owners->gateways.data,
                      owners->gateways.size / sizeof *found, sizeof *found, by_gateway)
            : NULL;
    uint64_t owner = found ? found->owner : 0;
    mutex_unlock(&owners->lock);
    return owner;
}

bool owners_differ(struct owners *owners, uint64_t gateway, uint64_t other) {
    uint64_t owner = gateway == other ? 0 : owners_find(owners, gateway);
    uint64_t others_owner = owner ? owners_find(owners, other) : 0;
    return others_owner != 0 && others_owner != owner;
}
