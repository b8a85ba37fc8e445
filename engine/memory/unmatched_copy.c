#include "engine/memory/unmatched_copy.h"

#include "base/clock.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

#define ID_PREFIX "unmatched:"
#define PAUSE_MAX_MS (10 * MINUTE_MS)

static void append_topics(bson_t *topics, json_t *sample) {
    for (size_t i = 0; i < json_array_size(sample); i++) {
        const char *topic;
        const char *time;
        if (json_unpack(json_array_get(sample, i), "{ssss}", "topic", &topic, "time", &time) == 0)
            BCON_APPEND(topics, INDEX_KEY(i), "{", "topic", BCON_UTF8(topic), "time",
                        BCON_UTF8(time), "}");
    }
}

bool unmatched_store(struct unmatched_copy *copy, struct mongo_link *link, struct error *error) {
    int64_t now = clock_steady_ms();
    uint64_t version = copy->unmatched_topics->version;
    json_t *sample = version != copy->version && now >= copy->due_at
                         ? unmatched_topics_describe(copy->unmatched_topics)
                         : NULL;
    if (!sample)
        return true;
    bson_t topics = BSON_INITIALIZER;
    char *id = bson_strdup_printf(ID_PREFIX "%s", copy->broker);
    append_topics(&topics, sample);
    bool ok = mongo_write_one(link, MONGO_UPDATE, COLLECTION_STATE,
                              BCON_NEW("q", "{", "_id", BCON_UTF8(id), "}", "upsert",
                                       BCON_BOOL(true), "u", "{", "broker", BCON_UTF8(copy->broker),
                                       "topics", BCON_ARRAY(&topics), "}"),
                              error);
    bson_free(id);
    bson_destroy(&topics);
    json_decref(sample);
    if (!ok)
        return false;
    bool was_quiet = now - copy->due_at > MINUTE_MS;
    copy->pause_ms = was_quiet ? SECOND_MS : MIN_OF(2 * copy->pause_ms + SECOND_MS, PAUSE_MAX_MS);
    copy->due_at = now + copy->pause_ms;
    copy->version = version;
    return true;
}

bool unmatched_find(struct mongo_link *link, mongo_visitor *visit, void *context,
                    struct error *error) {
    return mongo_find(link, COLLECTION_STATE, BCON_NEW("_id", "{", "$regex", "^" ID_PREFIX, "}"),
                      NULL, visit, context, error);
}
