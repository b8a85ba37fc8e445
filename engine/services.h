/* The parts of the engine that its threads share. The engine owns them all. */
#pragma once

#include "base/cache.h"
#include "base/thread.h"
#include "engine/config/catalog.h"
#include "engine/ingest/arrival.h"
#include "engine/journal/deaths.h"
#include "engine/journal/journal.h"
#include "engine/memory/blocks.h"
#include "engine/memory/feed.h"
#include "engine/memory/presence.h"
#include "engine/memory/uploads.h"
#include "engine/mongo/health.h"
#include "engine/serve/mqtt/requests.h"
#include "engine/store/registry/owners.h"
#include "engine/store/registry/prototypes.h"
#include "engine/store/rejects/rejects.h"

/* How memory_max is shared out. What is left covers malloc's slack and the parser. */
struct memory_plan {
    size_t blocks;
    size_t rejects;
    size_t cache; /* of pages, and as much again of files */
    size_t uploads;
    size_t file_bundle; /* a writer of files holds several copies of one */
    size_t presence;
    size_t outbox;
    size_t answer;  /* the points of one reply; a query thread holds several copies of them */
    size_t batch;   /* the points that one writer takes; it holds several copies of them */
    size_t page;    /* the most of one page that a writer holds; 0 for all of it */
    size_t reply;   /* the most that a query takes from MongoDB at once; 0 for any reply */
    size_t segment; /* up to three are mapped */
};

struct services {
    struct log log;
    struct counters counters;
    struct memory_plan memory;
    int64_t flush_budget;
    bool live;
    bool takes_points; /* the journal holds decoded points, not messages; see carrier.h */
    struct catalog catalog;
    struct prototypes *prototypes;
    struct journal *journal;
    uint64_t journal_id; /* of this run */
    struct deaths deaths;
    struct arrival_clock clock;
    struct owners owners;
    struct buffer replayed; /* see rejects_find_replayed; fixed before the first lease */
    struct blocks *blocks;
    struct rejects rejects;
    struct mongo *mongo;
    struct registry registry;
    struct health health;
    struct cache *cache;
    struct cache *file_cache;
    struct uploads uploads;
    struct requests requests;
    struct outbox outbox;
    struct presence presence;
    struct feed feed;

    uint64_t first_live;             /* records before this position are from an earlier run */
    _Atomic uint64_t decoded_before; /* the blocks have all that is before this position */
    _Atomic uint64_t announced;      /* the released position that MongoDB knows */
    _Atomic int64_t may_write_until; /* steady time; see lease.h */
    _Atomic bool database_unreadable;
    _Atomic bool review_is_due;
    _Atomic bool shares_requests; /* with other bridges on the same broker */
    _Atomic bool draining;        /* shutting down: store what can be stored */
    struct event first_contact;   /* closed once MongoDB has answered or failed to */
    struct event writers_wake[LANE_COUNT];
    struct event sweeper_wake;
    struct event metadata_wake;
    struct event lease_wake;
    struct event ingest_wake;
};

/* The backlog is measured here, so that it can never be 0 while a received message is unstored. */
const struct counters *services_counters(struct services *services);

bool services_may_write(struct services *services);

/* For a database that was dropped or restored: nothing is written until it has been checked, and
 * nothing that was read from it is trusted. */
void services_forget_database(struct services *services);

/* Before a write that would create a collection, without its settings, in a dropped database. */
MUST_USE bool services_confirm_database(struct services *services, struct mongo_link *link,
                                        struct error *error);

/* The threads. Each takes the services, and ends when its event is closed. */
void *ingest_run(void *argument);
void *writer_run(void *argument);
void *file_writer_run(void *argument);
void *sweeper_run(void *argument);
void *metadata_run(void *argument);
void *leaseholder_run(void *argument);

#define LEASE_LAPSED "it has not confirmed lately that this broker may write"
#define DATABASE_REPLACED "the database was dropped or restored, so its rings are read again"
