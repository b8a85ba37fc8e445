#include "engine/ingest/id_collisions.h"

#include "schema/types/presets.h"

#include <string.h>
#include <xxhash.h>

void id_collisions_check(struct id_collisions *id_collisions, const struct point *point,
                         const struct log *log) {
    if (point->type->preset < 0)
        return;
    uint64_t hash = XXH3_64bits(point->device, strlen(point->device));
    struct id_collision *slot = &id_collisions->slots[hash % ID_COLLISION_SLOTS];
    if (slot->hash != hash >> 32) {
        *slot = (struct id_collision){(uint32_t)(hash >> 32), (uint8_t)point->type->preset};
    } else if (slot->preset != point->type->preset && !slot->is_reported) {
        log_limited(log, &id_collisions->log_limit, LOG_LEVEL_WARNING,
                    "the presets %s and %s both feed the device %s, so their points share one "
                    "ring; if these are two devices, rename one",
                    PRESET_NAMES[slot->preset], PRESET_NAMES[point->type->preset], point->device);
        slot->is_reported = true;
    }
}
