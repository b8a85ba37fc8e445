/* Immutable items that were read or written lately, within a limit of memory. Those that have not
 * been used lately make way.
 *
 * Whoever reads something to cache takes a ticket first. If the thing is changed after that, the
 * cache refuses the item, so a slow reader cannot put back what a writer has just replaced.
 *
 * Ownership: items count their references. The cache holds one of its own.
 * Threads: safe from any. NULL is a cache that holds nothing. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cache;

struct cache_key {
    const char *device;
    uint64_t numbers[3];
};

/* The first member of what is cached, which comes from malloc. Set those before `references`. */
struct cache_item {
    size_t size;
    int64_t expires_ms; /* wall time; INT64_MAX for never */
    _Atomic uint64_t ticket;
    void (*clear)(struct cache_item *item); /* frees what it points to; may be NULL */

    _Atomic size_t references; /* beyond the first, so that zero is right for a new item */
    bool is_transient;
    bool was_used; /* since it last went to the end of the queue */
    uint64_t hash[2];
    struct cache_item *prev, *next;
};

MUST_USE struct cache *cache_create(size_t memory_limit);
void cache_destroy(struct cache *cache);
void cache_set_limit(struct cache *cache, size_t memory_limit);

struct cache_usage {
    size_t memory;
    size_t memory_limit;
    uint64_t evicted; /* bytes that have had to make way so far */
};

struct cache_usage cache_measure(struct cache *cache);

/* Each is greater than all before it. */
uint64_t cache_ticket(struct cache *cache);

/* A new reference, or NULL. */
MUST_USE void *cache_get(struct cache *cache, struct cache_key key);

/* For what was read. The caller keeps its reference, here and below. */
void cache_put(struct cache *cache, struct cache_key key, struct cache_item *item);

/* The same, for a reader that has already used most of the cache, and would push out what its next
 * run needs first. Such items take turns within one of so many parts of the cache. */
enum { CACHE_TRANSIENT_PARTS = 16 };
void cache_put_transient(struct cache *cache, struct cache_key key, struct cache_item *item);
/* For what the caller alone has changed. Without an item, the key is only removed. */
void cache_replace(struct cache *cache, struct cache_key key, struct cache_item *item);

/* The same, but if another may have changed it since the item's ticket, the key is removed. */
void cache_replace_unless_raced(struct cache *cache, struct cache_key key, struct cache_item *item);

void cache_clear(struct cache *cache);

/* Both take NULL. */
void *cache_retain(void *item);
void cache_release(void *item);
