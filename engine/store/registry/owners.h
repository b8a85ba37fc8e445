/* Who owns which gateway, so that one owner's messages stay out of another's device.
 *
 * Gateways and users are known by hashes of their ids, which are small enough for every waiting
 * point to carry one. The hash of no gateway, or no owner, is 0.
 *
 * Threads: safe from any. */
#pragma once

#include "base/buffer.h"
#include "base/thread.h"
#include "engine/mongo/mongo.h"

#define ID_HASH_MASK ((UINT64_C(1) << 48) - 1)

/* `id` may be NULL. */
uint64_t id_hash(const char *id);

/* Set `lock`, and zero the rest. */
struct owners {
    pthread_mutex_t lock;
    struct buffer gateways;
    _Atomic bool has_several; /* owners; otherwise no gateway is foreign */
    _Atomic int64_t fresh_until;
    _Atomic uint64_t hash; /* of who owns which */
};

/* Unless it is `forced`, it does nothing if it has only just been done. */
MUST_USE bool owners_refresh(struct owners *owners, struct mongo_link *link, bool is_forced,
                             struct error *error);
void owners_free(struct owners *owners);

/* 0 also while there is only one owner. */
uint64_t owners_find(struct owners *owners, uint64_t gateway);

/* Whether both have an owner, and not the same. */
bool owners_differ(struct owners *owners, uint64_t gateway, uint64_t other);

#define FOREIGN_GATEWAY "it came through a gateway of another owner than the device's"
