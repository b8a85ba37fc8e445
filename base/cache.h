/* Bytes that were read lately, within a limit. The least recently used make way.
 *
 * Threads: safe from any. NULL is a cache that holds nothing. */
#pragma once

#include "base/buffer.h"

struct cache;

struct cache_key {
    const char *device;
    uint64_t numbers[3];
};

MUST_USE struct cache *cache_create(size_t memory_limit);
void cache_destroy(struct cache *cache);

/* An entry is a head of a size that its users know, and a body. */
struct cache_entry {
    const void *head;
    size_t head_size;
    const uint8_t *body;
    size_t body_size;
    int64_t expires_ms;
};

void cache_put(struct cache *cache, struct cache_key key, struct cache_entry entry);

/* If it is there, copies the head out and appends the body. */
MUST_USE bool cache_get(struct cache *cache, struct cache_key key, void *head, struct buffer *body);
bool cache_has(struct cache *cache, struct cache_key key);
void cache_remove(struct cache *cache, struct cache_key key);

/* Counts the calls of cache_clear, so that what was read before one can be kept apart. */
uint64_t cache_generation(struct cache *cache);
void cache_clear(struct cache *cache);
