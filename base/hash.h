/* uthash, set up so that running out of memory is an error instead of an exit. */
#pragma once

#include <xxhash.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, length, hash) ((hash) = (unsigned)XXH3_64bits(key, length))
#include <uthash.h>

/* Chains of up to ten make a lookup in a large table miss the processor's cache several times. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

#define HASH_WAS_ADDED(item) ((item)->hh.tbl != NULL)

/* Empties a table, calling `destroy` on each item. */
#define HASH_DESTROY(head, destroy)                                                                \
    do {                                                                                           \
        __typeof__(head) item_ = (head);                                                           \
        HASH_CLEAR(hh, head);                                                                      \
        while (item_) {                                                                            \
            __typeof__(head) next_ = item_->hh.next;                                               \
            destroy(item_);                                                                        \
            item_ = next_;                                                                         \
        }                                                                                          \
    } while (0)
