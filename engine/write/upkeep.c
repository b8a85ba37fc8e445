/* The upkeep thread: the writing to MongoDB that is neither pages nor the lease. It stores rejects,
 * and keeps the registry and what we know of it fresh. */
#include "base/clock.h"
#include "engine/store/registry/journals.h"
#include "engine/write/review.h"
#include "engine/write/status.h"

enum {
    POLL_MS = 200,
    RETRY_MS = 500,
    REFRESH_INTERVAL_MS = 2000,
    POSITION_INTERVAL_MS = 1000,
    POSITION_UPDATES_MAX = 1000,
    /* Copies of write positions are a convenience, and get this part of the flush budget. */
    BUDGET_DIVISOR = 8,
};

struct upkeep {
    struct services *services;
    struct mongo_link link;
    struct review review;
    int64_t refresh_at;
    int64_t positions_at;
    bool recalled;
};

/* Each id only as far as its own records go: a copy of the folder may have further ones. */
static bool announce_checkpoint(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    const struct lineage *lineage = journal_lineage(services->journal);
    uint64_t checkpoint = journal_checkpoint(services->journal);
    for (size_t i = 0; i < lineage->count; i++) {
        uint64_t released = MIN_OF(checkpoint, lineage->starts[i].end);
        if (released > services->announced &&
            !journals_announce(&upkeep->link, lineage->starts[i].id, released, error))
            return false;
    }
    services->announced = checkpoint;
    return true;
}

static bool store_rejects(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    return rejects_measure(&services->rejects).bytes == 0 ||
           (services_confirm_database(services, &upkeep->link, error) &&
            rejects_flush(&services->rejects, &upkeep->link, error));
}

static bool do_rounds(struct upkeep *upkeep, struct error *error) {
    struct services *services = upkeep->services;
    struct mongo_link *link = &upkeep->link;
    int64_t now = clock_steady_ms();
    if (now >= upkeep->refresh_at) {
        if (!prototypes_refresh(services->prototypes, link, error) ||
            !owners_refresh(&services->owners, link, error) || !announce_checkpoint(upkeep, error))
            return false;
        upkeep->refresh_at = now + REFRESH_INTERVAL_MS;
    }
    if (!upkeep->recalled && !(upkeep->recalled = status_recall(services, link, error)))
        return false;
    event_close(&services->first_contact);
    if (!store_rejects(upkeep, error) ||
        (!services->takes_points && !review_go_on(&upkeep->review, services, link, error)))
        return false;
    if (now < upkeep->positions_at)
        return true;
    upkeep->positions_at = now + POSITION_INTERVAL_MS;
    size_t most = (size_t)MIN_OF(services->flush_budget / BUDGET_DIVISOR + 1, POSITION_UPDATES_MAX);
    return status_write(services, link, &most, now - POSITION_INTERVAL_MS, error);
}

static bool finish(struct upkeep *upkeep, struct error *error) {
    bool ok = announce_checkpoint(upkeep, error);
    for (size_t count = POSITION_UPDATES_MAX; ok && count == POSITION_UPDATES_MAX;)
        ok = status_write(upkeep->services, &upkeep->link, &count, INT64_MAX, error);
    return ok;
}

void *upkeep_run(void *argument) {
    struct services *services = argument;
    struct upkeep upkeep = {.services = services, .link.mongo = services->mongo};
    struct error error;
    bool ok = true;
    int64_t pause_ms;
    do {
        pause_ms = POLL_MS;
        if (!services_may_write(services))
            continue;
        if ((ok = do_rounds(&upkeep, &error))) {
            health_worked(&services->health, HEALTH_UPKEEP);
            if (rejects_measure(&services->rejects).bytes > 0 || upkeep.review.is_under_way)
                pause_ms = 0;
        } else {
            health_failed(&services->health, HEALTH_UPKEEP, &error);
            event_close(&services->first_contact);
            upkeep.refresh_at = 0;
            pause_ms = RETRY_MS;
        }
    } while (event_wait(&services->upkeep_wake, pause_ms));

    if (ok && services_may_write(services) && !finish(&upkeep, &error))
        log_write(&services->log, LOG_LEVEL_INFO, "the registry keeps older write positions: %s",
                  error.message);
    mongo_link_close(&upkeep.link);
    return NULL;
}
