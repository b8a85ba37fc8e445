/* Integers by 64-bit hashes, in one array. All zeros is empty. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct int_map {
    struct int_map_slot *slots;
    size_t capacity;
    size_t count;
};

/* A new one is 0. It is valid until the next call. NULL when out of memory. */
MUST_USE int64_t *int_map_at(struct int_map *map, uint64_t hash);

/* 0 for one that it lacks. */
int64_t int_map_get(const struct int_map *map, uint64_t hash);

void int_map_free(struct int_map *map);
