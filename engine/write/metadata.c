/* The metadata thread: the writing to MongoDB that is neither pages nor the lease. It stores
 * rejects, and keeps the registry and what we know of it fresh. */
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

struct metadata {
    struct services *services;
    struct mongo_link link;
    struct review review;
    int64_t refresh_at;
    int64_t positions_at;
    bool recalled;
};

/* Each id only as far as its own records go: a copy of the folder may have further ones. */
static bool announce_checkpoint(struct metadata *metadata, struct error *error) {
    struct services *services = metadata->services;
    const struct lineage *lineage = journal_lineage(services->journal);
    uint64_t checkpoint = journal_checkpoint(services->journal);
    for (size_t i = 0; i < lineage->count; i++) {
        uint64_t released = MIN_OF(checkpoint, lineage->starts[i].end);
        if (released > services->announced &&
            !journals_announce(&metadata->link, lineage->starts[i].id, released, error))
            return false;
    }
    services->announced = checkpoint;
    return true;
}

static bool store_rejects(struct metadata *metadata, struct error *error) {
    struct services *services = metadata->services;
    return rejects_measure(&services->rejects).bytes == 0 ||
           (services_confirm_database(services, &metadata->link, error) &&
            rejects_flush(&services->rejects, &metadata->link, error));
}

static bool do_rounds(struct metadata *metadata, struct error *error) {
    struct services *services = metadata->services;
    struct mongo_link *link = &metadata->link;
    int64_t now = clock_steady_ms();
    if (now >= metadata->refresh_at) {
        if (!prototypes_refresh(services->prototypes, link, error) ||
            !owners_refresh(&services->owners, link, error) ||
            !announce_checkpoint(metadata, error))
            return false;
        metadata->refresh_at = now + REFRESH_INTERVAL_MS;
    }
    if (!metadata->recalled && !(metadata->recalled = status_recall(services, link, error)))
        return false;
    event_close(&services->first_contact);
    if (!store_rejects(metadata, error) ||
        (!services->takes_points && !review_go_on(&metadata->review, services, link, error)))
        return false;
    if (now < metadata->positions_at)
        return true;
    metadata->positions_at = now + POSITION_INTERVAL_MS;
    size_t most = (size_t)MIN_OF(services->flush_budget / BUDGET_DIVISOR + 1, POSITION_UPDATES_MAX);
    return status_write(services, link, &most, now - POSITION_INTERVAL_MS, error);
}

static bool finish(struct metadata *metadata, struct error *error) {
    bool ok = announce_checkpoint(metadata, error);
    for (size_t count = POSITION_UPDATES_MAX; ok && count == POSITION_UPDATES_MAX;)
        ok = status_write(metadata->services, &metadata->link, &count, INT64_MAX, error);
    return ok;
}

void *metadata_run(void *argument) {
    struct services *services = argument;
    struct metadata metadata = {.services = services, .link.mongo = services->mongo};
    struct error error;
    bool ok = true;
    int64_t pause_ms;
    do {
        pause_ms = POLL_MS;
        if (!services_may_write(services))
            continue;
        if ((ok = do_rounds(&metadata, &error))) {
            health_worked(&services->health, HEALTH_METADATA);
            if (rejects_measure(&services->rejects).bytes > 0 || metadata.review.is_under_way)
                pause_ms = 0;
        } else {
            health_failed(&services->health, HEALTH_METADATA, &error);
            event_close(&services->first_contact);
            metadata.refresh_at = 0;
            pause_ms = RETRY_MS;
        }
    } while (event_wait(&services->metadata_wake, pause_ms));

    if (ok && services_may_write(services) && !finish(&metadata, &error))
        log_write(&services->log, LOG_LEVEL_INFO, "the registry keeps older write positions: %s",
                  error.message);
    mongo_link_close(&metadata.link);
    return NULL;
}
