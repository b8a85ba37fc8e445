/* Whether this process may write to MongoDB now. The lease thread grants that for a few seconds at
 * a time, and whoever sees that the database was replaced takes it back.
 *
 * Work on rings needs the lease as well. That costs a write, so it rests while nobody wants it.
 *
 * Threads: safe from any. The engine owns it. */
#pragma once

#include "base/cache.h"
#include "engine/head/head.h"
#include "engine/memory/blocks/blocks.h"
#include "engine/memory/observers.h"

#define DATABASE_REPLACED "the database was dropped or restored, so its rings are read again"

struct permit {
    uint64_t journal_id;
    struct blocks *blocks; /* these three hold what was read from the database */
    struct head *head;
    struct cache *file_cache;
    struct event renewal_wanted;  /* the lease thread waits on it */
    struct event granted;         /* and the metadata thread on this */
    _Atomic bool is_sharded;      /* the server is a mongos */
    _Atomic int64_t until;        /* steady time */
    _Atomic int64_t lease_until;  /* see lease.h */
    _Atomic bool is_lease_wanted; /* since its last renewal */
    _Atomic bool
        is_resting; /* set long before the lease ends, so that work that has begun can end */
    _Atomic uint64_t chore; /* one past the blocks' revision when it began, or 0 */
};

bool permit_holds(struct permit *permit);
void permit_grant(struct permit *permit, int64_t until);
void permit_revoke(struct permit *permit);

/* Whether work on rings may begin. */
bool permit_has_lease(struct permit *permit);
/* Before each write of such work. */
MUST_USE bool permit_check(struct permit *permit, struct error *error);
void permit_want_lease(struct permit *permit);
/* Wants it for each point, so that a command which follows a publish waits for that point. */
struct observer permit_observer(struct permit *permit);
void permit_grant_lease(struct permit *permit, int64_t until);
/* False if the lease is wanted. */
bool permit_let_lease_rest(struct permit *permit);

/* Around the rollup thread's work on a device, which begins by reading its record. */
void permit_begin_chore(struct permit *permit);
void permit_end_chore(struct permit *permit);
/* Whether all work has ended that began before the rings were last forgotten. */
bool permit_has_settled(struct permit *permit);

/* For a database that was dropped or restored: nothing is written until it has been checked, and
 * nothing that was read from it is trusted. */
void permit_forget_database(struct permit *permit);
/* Before a write that would create a collection, without its settings, in a dropped database. */
MUST_USE bool permit_confirm_database(struct permit *permit, struct mongo_link *link,
                                      struct error *error);
