#include "base/int_map.h"

#include <stdlib.h>

enum { CAPACITY_MIN = 32 };

struct int_map_slot {
    uint64_t key; /* 0 if it is empty */
    int64_t value;
};

static uint64_t key_of(uint64_t hash) {
    return hash | UINT64_C(1) << 63;
}

static struct int_map_slot *slot_for(const struct int_map *map, uint64_t key) {
    size_t index = (size_t)key & (map->capacity - 1);
    while (map->slots[index].key != 0 && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

static bool grow(struct int_map *map) {
    struct int_map larger = {.capacity = map->capacity ? 2 * map->capacity : CAPACITY_MIN,
                             .count = map->count};
    if (!(larger.slots = calloc(larger.capacity, sizeof *larger.slots)))
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key != 0)
            *slot_for(&larger, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = larger;
    return true;
}

int64_t *int_map_at(struct int_map *map, uint64_t hash) {
    if (2 * map->count >= map->capacity && !grow(map))
        return NULL;
    struct int_map_slot *slot = slot_for(map, key_of(hash));
    map->count += slot->key == 0;
    slot->key = key_of(hash);
    return &slot->value;
}

int64_t int_map_get(const struct int_map *map, uint64_t hash) {
    return map->count > 0 ? slot_for(map, key_of(hash))->value : 0;
}

void int_map_free(struct int_map *map) {
    free(map->slots);
    *map = (struct int_map){0};
}
