#include "engine/mongo/quota.h"

#include "base/text.h"
#include "schema/values/document.h"

enum { CHECKS_A_FILL = 8, DELETED_AT_ONCE = 5000, SENDERS_MAX = 2000 };

/* Senders are cut down in rounds, in each to no less than this part of the quota. So one client
 * that floods under many device ids pays before a device that has only a moderate share. */
static const int64_t FLOOR_DIVISORS[] = {4, 32, 1024};

struct eviction {
    const struct quota *quota;
    struct mongo_link *link;
    int64_t excess; /* bytes */
    int64_t *evicted;
};

struct victims {
    bson_t ids;
    size_t count;
    int64_t bytes;
    int64_t wanted;
};

static bson_t *size_expression(void) {
    return BCON_NEW("$bsonSize", "$$ROOT");
}

static bool add_victim(void *context, const bson_t *document, struct error *error) {
    struct victims *victims = context;
    bson_iter_t id;
    if (victims->bytes >= victims->wanted || !bson_iter_init_find(&id, document, "_id"))
        return true;
    victims->bytes += document_integer(document, "bytes", 1);
    return bson_append_iter(&victims->ids, INDEX_KEY(victims->count++), -1, &id) ||
           FAIL_MEMORY(error);
}

/* Deletes about that many bytes of the oldest documents that match. */
static bool evict(struct eviction *eviction, const bson_t *filter, int64_t bytes,
                  struct error *error) {
    const struct quota *quota = eviction->quota;
    bool ok = true;
    for (size_t found = 1; ok && found > 0 && bytes > 0;) {
        struct victims victims = {.ids = BSON_INITIALIZER, .wanted = bytes};
        ok = mongo_find(eviction->link, quota->collection, bson_copy(filter),
                        BCON_NEW("sort", "{", quota->time_key, BCON_INT32(1), "}", "limit",
                                 BCON_INT64(DELETED_AT_ONCE), "projection", "{", "bytes", "{",
                                 "$bsonSize", "$$ROOT", "}", "}"),
                        add_victim, &victims, error) &&
             mongo_delete_all(eviction->link, quota->collection,
                              BCON_NEW("_id", "{", "$in", BCON_ARRAY(&victims.ids), "}"), error);
        found = victims.count;
        bytes -= victims.bytes;
        eviction->excess -= victims.bytes;
        *eviction->evicted += ok ? (int64_t)found : 0;
        bson_destroy(&victims.ids);
    }
    return ok;
}

static bool next_sender(bson_iter_t *senders, const char **name, int64_t *bytes) {
    bson_t sender;
    if (!bson_iter_next(senders) || !document_at(senders, &sender))
        return false;
    *name = document_text(&sender, "_id");
    *bytes = document_integer(&sender, "bytes", 0);
    return *name != NULL;
}

/* The size to which the senders, heaviest first, must be cut in order to give up `excess`. */
static int64_t find_level(bson_iter_t senders, int64_t excess) {
    const char *name;
    int64_t level = 0;
    for (int64_t bytes, count = 0, sum = 0;
         next_sender(&senders, &name, &bytes) && (count == 0 || bytes > level);) {
        sum += bytes;
        level = (sum - excess) / ++count;
    }
    return level;
}

static bool cut_heavy_senders(struct eviction *eviction, const char *key, int64_t floor,
                              struct error *error) {
    char field[64];
    text_format(field, sizeof field, "$%s", key);
    bson_t *command = BCON_NEW(
        "aggregate", BCON_UTF8(eviction->quota->collection), "cursor", "{", "batchSize",
        BCON_INT32(SENDERS_MAX + 1), "}", "allowDiskUse", BCON_BOOL(true), "pipeline", "[", "{",
        "$match", "{", key, "{", "$gt", "", "}", "}", "}", "{", "$group", "{", "_id",
        BCON_UTF8(field), "bytes", "{", "$sum", "{", "$bsonSize", "$$ROOT", "}", "}", "}", "}", "{",
        "$match", "{", "bytes", "{", "$gt", BCON_INT64(floor), "}", "}", "}", "{", "$sort", "{",
        "bytes", BCON_INT32(-1), "}", "}", "{", "$limit", BCON_INT32(SENDERS_MAX), "}", "]");
    bson_t reply;
    bson_t list;
    bson_iter_t senders;
    bool ok = mongo_command(eviction->link, NULL, command, &reply, error);
    if (ok && document_child(&reply, "cursor.firstBatch", &list) &&
        bson_iter_init(&senders, &list)) {
        int64_t level = MAX_OF(floor, find_level(senders, eviction->excess));
        const char *name;
        for (int64_t bytes; ok && eviction->excess > 0 && next_sender(&senders, &name, &bytes);) {
            bson_t *filter = BCON_NEW(key, BCON_UTF8(name));
            ok = evict(eviction, filter, bytes - level, error);
            bson_destroy(filter);
        }
    }
    bson_destroy(&reply);
    bson_destroy(command);
    return ok;
}

static bool trim(struct eviction *eviction, struct error *error) {
    const struct quota *quota = eviction->quota;
    bson_t all = BSON_INITIALIZER;
    for (size_t round = 0; round < COUNT_OF(FLOOR_DIVISORS); round++)
        for (const char *const *key = quota->sender_keys; *key && eviction->excess > 0; key++)
            if (!cut_heavy_senders(eviction, *key, quota->size_max / FLOOR_DIVISORS[round], error))
                return false;
    return evict(eviction, &all, eviction->excess, error);
}

bool quota_enforce(struct quota *quota, struct mongo_link *link,
                   const struct mongo_statement *inserted, size_t count, int64_t *evicted,
                   struct error *error) {
    int64_t step = quota->size_max / CHECKS_A_FILL;
    int64_t added = 0;
    int64_t size;
    for (size_t i = 0; i < count; i++)
        added += inserted[i].document->len;
    if (added == 0 || atomic_fetch_sub(&quota->allowance, added) > added)
        return true;
    atomic_store(&quota->allowance, step);
    /* It leaves room for what comes before the next check. */
    bool ok =
        mongo_sum(link, quota->collection, bson_new(), size_expression(), &size, error) &&
        trim(&(struct eviction){quota, link, size - (quota->size_max - step), evicted}, error);
    if (!ok)
        atomic_store(&quota->allowance, 0);
    return ok;
}
