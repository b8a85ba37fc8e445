#include "base/cache.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"

#include <utlist.h>

struct entry {
    XXH128_hash_t key;
    int64_t expires_ms;
    size_t head_size;
    size_t body_size;
    struct entry *prev, *next;
    UT_hash_handle hh;
    uint8_t bytes[];
};

struct cache {
    pthread_mutex_t lock;
    size_t memory_limit;
    size_t memory;
    _Atomic uint64_t generation;
    struct entry *by_key;
    struct entry *by_age; /* least recently used first */
};

struct cache *cache_create(size_t memory_limit) {
    struct cache *cache = calloc(1, sizeof *cache);
    if (cache)
        *cache = (struct cache){MUTEX_INIT, memory_limit};
    return cache;
}

void cache_destroy(struct cache *cache) {
    if (!cache)
        return;
    HASH_DESTROY(cache->by_key, free);
    free(cache);
}

static XXH128_hash_t hash_of(struct cache_key key) {
    return XXH3_128bits_withSeed(key.device, strlen(key.device),
                                 XXH3_64bits(key.numbers, sizeof key.numbers));
}

static void evict(struct cache *cache, struct entry *entry) {
    DL_DELETE(cache->by_age, entry);
    HASH_DELETE(hh, cache->by_key, entry);
    cache->memory -= sizeof *entry + entry->head_size + entry->body_size;
    free(entry);
}

static struct entry *find(struct cache *cache, struct cache_key key) {
    XXH128_hash_t hash = hash_of(key);
    struct entry *entry;
    HASH_FIND(hh, cache->by_key, &hash, sizeof hash, entry);
    if (!entry || entry->expires_ms > clock_wall_ms())
        return entry;
    evict(cache, entry);
    return NULL;
}

bool cache_has(struct cache *cache, struct cache_key key) {
    if (!cache)
        return false;
    mutex_lock(&cache->lock);
    bool found = find(cache, key) != NULL;
    mutex_unlock(&cache->lock);
    return found;
}

bool cache_get(struct cache *cache, struct cache_key key, void *head, struct buffer *body) {
    if (!cache)
        return false;
    mutex_lock(&cache->lock);
    struct entry *entry = find(cache, key);
    bool found = entry && buffer_append(body, entry->bytes + entry->head_size, entry->body_size);
    if (found) {
        memcpy(head, entry->bytes, entry->head_size);
        DL_DELETE(cache->by_age, entry);
        DL_APPEND(cache->by_age, entry);
    }
    mutex_unlock(&cache->lock);
    return found;
}

void cache_remove(struct cache *cache, struct cache_key key) {
    if (!cache)
        return;
    mutex_lock(&cache->lock);
    struct entry *entry = find(cache, key);
    if (entry)
        evict(cache, entry);
    mutex_unlock(&cache->lock);
}

uint64_t cache_generation(struct cache *cache) {
    return cache ? cache->generation : 0;
}

void cache_clear(struct cache *cache) {
    mutex_lock(&cache->lock);
    HASH_DESTROY(cache->by_key, free);
    cache->by_age = NULL;
    cache->memory = 0;
    cache->generation++;
    mutex_unlock(&cache->lock);
}

void cache_put(struct cache *cache, struct cache_key key, struct cache_entry given) {
    size_t size = sizeof(struct entry) + given.head_size + given.body_size;
    struct entry *entry = cache && size <= cache->memory_limit / 4 ? malloc(size) : NULL;
    if (!entry)
        return;
    *entry = (struct entry){hash_of(key), given.expires_ms, given.head_size, given.body_size};
    memcpy(entry->bytes, given.head, given.head_size);
    memcpy(entry->bytes + given.head_size, given.body, given.body_size);
    mutex_lock(&cache->lock);
    while (cache->by_key && cache->by_age && cache->memory + size > cache->memory_limit)
        evict(cache, cache->by_age);
    if (!find(cache, key))
        HASH_ADD(hh, cache->by_key, key, sizeof entry->key, entry);
    if (HASH_WAS_ADDED(entry)) {
        DL_APPEND(cache->by_age, entry);
        cache->memory += size;
    } else {
        free(entry);
    }
    mutex_unlock(&cache->lock);
}
