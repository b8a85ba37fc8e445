#include "engine/memory/unmatched_topics.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/json_text.h"

#include <string.h>
#include <xxhash.h>

enum { SLOT_PAUSE_MS = 1000 };

/* The topic's own place, a free one, or else that of the oldest of the most common kind. So a
 * fleet's many topics do not push out the single one that an admin looks for. */
static size_t find_place(const struct unmatched_topic *list, uint64_t hash) {
    uint8_t roots[UINT8_MAX + 1] = {0};
    uint8_t kinds[UINT8_MAX + 1] = {0};
    for (size_t i = 0; i < UNMATCHED_TOPICS_KEPT; i++) {
        if (list[i].hash == hash || list[i].seen_ms == 0)
            return i;
        roots[list[i].root]++;
        kinds[list[i].kind]++;
    }
    size_t place = 0;
    for (size_t i = 1; i < UNMATCHED_TOPICS_KEPT; i++)
        if (roots[list[i].root] + kinds[list[i].kind] >=
            roots[list[place].root] + kinds[list[place].kind])
            place = i;
    return place;
}

void unmatched_topics_note(struct unmatched_topics *unmatched_topics, const char *topic) {
    uint64_t hash = XXH3_64bits(topic, strlen(topic));
    int64_t now = clock_coarse_ms();
    if (topic[0] == '$' || now < unmatched_topics->slot_opens_at[hash % UNMATCHED_TOPIC_SLOTS])
        return;
    unmatched_topics->slot_opens_at[hash % UNMATCHED_TOPIC_SLOTS] = now + SLOT_PAUSE_MS;
    uint64_t root = XXH3_64bits(topic, strcspn(topic, "/"));
    const char *slash = strrchr(topic, '/');
    uint64_t kind = slash ? XXH3_64bits_withSeed(slash, strlen(slash), root) : root;
    struct unmatched_topic unmatched_topic = {hash, clock_wall_ms(), (uint8_t)root, (uint8_t)kind};
    text_format(unmatched_topic.topic, sizeof unmatched_topic.topic, "%.*s", UNMATCHED_TOPIC_SIZE,
                topic);
    text_repair(unmatched_topic.topic);
    mutex_lock(&unmatched_topics->lock);
    size_t place = find_place(unmatched_topics->list, hash);
    unmatched_topics->version += unmatched_topics->list[place].hash != hash;
    memmove(unmatched_topics->list + 1, unmatched_topics->list, place * sizeof unmatched_topic);
    unmatched_topics->list[0] = unmatched_topic;
    mutex_unlock(&unmatched_topics->lock);
}

json_t *unmatched_topics_describe(struct unmatched_topics *unmatched_topics) {
    struct unmatched_topic copy[UNMATCHED_TOPICS_KEPT];
    mutex_lock(&unmatched_topics->lock);
    memcpy(copy, unmatched_topics->list, sizeof copy);
    mutex_unlock(&unmatched_topics->lock);
    json_t *list = json_array();
    for (size_t i = 0; list && i < UNMATCHED_TOPICS_KEPT && copy[i].topic[0]; i++) {
        if (json_array_append_new(list, json_pack("{ssso}", "topic", copy[i].topic, "time",
                                                  json_from_time(copy[i].seen_ms))) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
