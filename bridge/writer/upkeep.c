/* The upkeep thread: all the writing to MongoDB that is not pages. It sets the database up, stores
 * rejects, and keeps the registry and what we know of it fresh. */
#include "base/clock.h"
#include "bridge/mongo/setup.h"
#include "bridge/registry/journals.h"
#include "bridge/registry/lease.h"
#include "bridge/registry/status.h"

enum {
    POLL_MS = 200,
    RETRY_MS = 500,
    REVIEW_INTERVAL_MS = 2000,
    POSITION_INTERVAL_MS = 1000,
    POSITION_UPDATES_MAX = 1000,
    /* Copies of write positions are a convenience, and get this part of the flush budget. */
    BUDGET_DIVISOR = 8,
};

struct upkeep {
    struct services *services;
    struct mongo_link link;
    int64_t review_at;
    int64_t positions_at;
    int64_t epoch;
    int64_t confirmed_epoch;
    bool recalled;
};

/* Checked again and again: in a dropped database, writes would go on without the unique index. */
static bool ensure_setup(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    size_t collections = services->registry.ranges.count;
    bool complete;
    bool sharded;
    bool readable = setup_is_complete(&upkeep->link, collections, &complete, error);
    atomic_store(&services->database_unreadable, !readable);
    if (!readable || complete)
        return readable;
    atomic_store(&services->may_write_until, 0);
    if (!setup_database(&upkeep->link, collections, &sharded, error))
        return false;
    blocks_forget_rings(services->blocks);
    log_write(&services->log, LOG_LEVEL_INFO, "set up the database %s%s",
              mongo_database_name(services->mongo), sharded ? ", with sharded pages" : "");

    return true;
}

static bool announce_checkpoint(struct upkeep *upkeep, struct error *error) {
    struct mark retired = journal_retired(upkeep->services->journal);
    if (upkeep->services->announced == 0 && retired.journal != 0 &&
        !journals_announce(&upkeep->link, retired.journal, retired.position, error))
        return false;
    uint64_t checkpoint = journal_checkpoint(upkeep->services->journal);
    if (checkpoint != upkeep->services->announced &&
        !journals_announce(&upkeep->link, upkeep->services->journal_id, checkpoint, error))
        return false;
    upkeep->services->announced = checkpoint;
    return true;
}

static bool renew_lease(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    int64_t start = clock_steady_ms();
    int64_t epoch;
    if (blocks_have_forgotten(services->blocks))
        upkeep->confirmed_epoch = upkeep->epoch;
    if (!lease_renew(&upkeep->link, services->journal_id, upkeep->confirmed_epoch, &epoch, error))
        return false;
    if (epoch != upkeep->epoch)
        blocks_forget_rings(services->blocks);
    upkeep->epoch = epoch;
    atomic_store(&services->may_write_until, start + LEASE_MS);
    return true;
}

static bool do_rounds(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    int64_t now = clock_steady_ms();
    if (now >= upkeep->review_at) {
        if (!ensure_setup(upkeep, error) || !renew_lease(upkeep, error) ||
            !prototypes_refresh(services->prototypes, &upkeep->link, error) ||
            !announce_checkpoint(upkeep, error))
            return false;
        upkeep->review_at =
            now + (upkeep->epoch == upkeep->confirmed_epoch ? REVIEW_INTERVAL_MS : 0);
    }
    if (!upkeep->recalled && !(upkeep->recalled = status_recall(services, &upkeep->link, error)))
        return false;
    if (now >= upkeep->positions_at) {
        upkeep->positions_at = now + POSITION_INTERVAL_MS;
        size_t most =
            (size_t)MIN_OF(services->flush_budget / BUDGET_DIVISOR + 1, POSITION_UPDATES_MAX);
        if (!status_write(services, &upkeep->link, most, now - POSITION_INTERVAL_MS, error))
            return false;
    }
    return rejects_flush(&services->rejects, &upkeep->link, error);
}

void *upkeep_run(void *argument) {
    struct services *services = argument;
    struct upkeep upkeep = {.services = services, .link.mongo = services->mongo};
    struct error error;
    bool ok;
    int64_t pause_ms;
    do {
        ok = do_rounds(&upkeep, &error);
        if (ok) {
            health_worked(&services->health, HEALTH_UPKEEP);
            pause_ms = rejects_measure(&services->rejects).bytes > 0 ? 0 : POLL_MS;
        } else {
            health_failed(&services->health, HEALTH_UPKEEP, &error);
            upkeep.review_at = 0;
            pause_ms = RETRY_MS;
        }
        event_close(&services->first_contact);
    } while (event_wait(&services->upkeep_wake, pause_ms));

    if (ok && !(announce_checkpoint(&upkeep, &error) &&
                lease_end(&upkeep.link, services->journal_id, &error) &&
                status_write(services, &upkeep.link, POSITION_UPDATES_MAX, INT64_MAX, &error)))
        log_write(&services->log, LOG_LEVEL_INFO, "the registry keeps older write positions: %s",
                  error.message);
    mongo_link_close(&upkeep.link);
    return NULL;
}
