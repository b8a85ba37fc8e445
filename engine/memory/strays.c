#include "engine/memory/strays.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/json_text.h"

#include <string.h>
#include <xxhash.h>

enum { SLOT_PAUSE_MS = 1000 };

void strays_note(struct strays *strays, const char *topic) {
    uint64_t hash = XXH3_64bits(topic, strlen(topic));
    int64_t now = clock_coarse_ms();
    if (topic[0] == '$' || now < strays->slot_opens_at[hash % STRAY_SLOTS])
        return;
    strays->slot_opens_at[hash % STRAY_SLOTS] = now + SLOT_PAUSE_MS;
    struct stray stray = {hash, clock_wall_ms()};
    text_format(stray.topic, sizeof stray.topic, "%.*s", STRAY_TOPIC_SIZE, topic);
    text_repair(stray.topic);
    mutex_lock(&strays->lock);
    size_t place = 0;
    while (place + 1 < STRAYS_KEPT && strays->list[place].hash != hash)
        place++;
    strays->version += strays->list[place].hash != hash;
    memmove(strays->list + 1, strays->list, place * sizeof stray);
    strays->list[0] = stray;
    mutex_unlock(&strays->lock);
}

json_t *strays_describe(struct strays *strays) {
    struct stray copy[STRAYS_KEPT];
    mutex_lock(&strays->lock);
    memcpy(copy, strays->list, sizeof copy);
    mutex_unlock(&strays->lock);
    json_t *list = json_array();
    for (size_t i = 0; list && i < STRAYS_KEPT && copy[i].topic[0]; i++) {
        if (json_array_append_new(list, json_pack("{ssso}", "topic", copy[i].topic, "time",
                                                  json_from_time(copy[i].seen_ms))) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}
