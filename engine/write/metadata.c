#include "engine/write/metadata.h"

#include "base/clock.h"
#include "engine/sparkplug/keeping.h"
#include "engine/store/registry/journals.h"

enum {
    POLL_MS = 200,
    RETRY_MS = 500,
    REFRESH_INTERVAL_MS = 2000,
    SHARD_REST_MS = 20000,
    POSITION_INTERVAL_MS = 1000,
    POSITION_UPDATES_MAX = 1000,
    /* Copies of write positions are a convenience, and get this part of the flush budget. */
    BUDGET_DIVISOR = 8,
};

/* Each id only as far as its own records go: a copy of the folder may have further ones. */
static bool announce_checkpoint(struct metadata *metadata, struct error *error) {
    const struct lineage *lineage = journal_lineage(metadata->journal);
    uint64_t checkpoint = journal_checkpoint(metadata->journal);
    for (size_t i = 0; i < lineage->count; i++) {
        uint64_t released = MIN_OF(checkpoint, lineage->starts[i].end);
        if (released > metadata->announced &&
            !journals_announce(&metadata->link, lineage->starts[i].id, released, error))
            return false;
    }
    metadata->announced = checkpoint;
    return true;
}

/* With the Sparkplug births that replaying them needs. */
static bool store_rejects(struct metadata *metadata, struct error *error) {
    bool has_births = metadata->births->unstored > 0;
    return (!has_births && rejects_measure(metadata->rejects).bytes == 0) ||
           (permit_confirm_database(metadata->permit, &metadata->link, error) &&
            (!has_births ||
             births_store(metadata->births, &metadata->births_quota, &metadata->link, error)) &&
            rejects_flush(metadata->rejects, &metadata->link, error));
}

static bool write_positions(struct metadata *metadata, struct error *error) {
    int64_t now = clock_steady_ms();
    size_t most = (size_t)MIN_OF(metadata->flush_budget / BUDGET_DIVISOR + 1, POSITION_UPDATES_MAX);
    if (now < metadata->positions_at)
        return true;
    bool ok =
        status_write(&metadata->status, &metadata->link, &most, now - POSITION_INTERVAL_MS, error);
    metadata->positions_at = clock_steady_ms() + POSITION_INTERVAL_MS;
    return ok;
}

/* These read `devices` on every shard. One that is down must not hold the rejects up for long. */
static bool read_devices(struct metadata *metadata, bool refreshes, struct error *error) {
    struct mongo_link *link = &metadata->link;
    if (clock_steady_ms() < metadata->devices_at)
        return true;
    link->patience_ms = mongo_patience_ms(link->mongo);
    bool ok = (!refreshes || prototypes_refresh(metadata->prototypes, link, error)) &&
              (metadata->recalled ||
               (metadata->recalled = status_recall(&metadata->status, link, error)));
    link->patience_ms = 0;
    if (!ok && link->code == MONGO_OUT_OF_TIME)
        metadata->devices_at = clock_steady_ms() + SHARD_REST_MS;
    return ok || link->code == MONGO_OUT_OF_TIME;
}

static bool do_rounds(struct metadata *metadata, struct error *error) {
    struct mongo_link *link = &metadata->link;
    int64_t now = clock_steady_ms();
    bool refreshes = now >= metadata->refresh_at;
    if (!read_devices(metadata, refreshes, error))
        return false;
    if (refreshes) {
        if (!owners_refresh(metadata->owners, link, error) ||
            (metadata->alerts && !alerts_refresh_rules(metadata->alerts, link, error)) ||
            !announce_checkpoint(metadata, error))
            return false;
        metadata->refresh_at = now + REFRESH_INTERVAL_MS;
    }
    event_close(&metadata->health->first_contact);
    return store_rejects(metadata, error) && unmatched_store(&metadata->unmatched, link, error) &&
           (!metadata->catalog || clock_steady_ms() < metadata->devices_at ||
            review_go_on(&metadata->review, link, error)) &&
           write_positions(metadata, error);
}

static bool finish(struct metadata *metadata, struct error *error) {
    bool ok = announce_checkpoint(metadata, error) && store_rejects(metadata, error);
    for (size_t count = POSITION_UPDATES_MAX; ok && count == POSITION_UPDATES_MAX;)
        ok = status_write(&metadata->status, &metadata->link, &count, INT64_MAX, error);
    return ok;
}

static void *run(void *argument) {
    struct metadata *metadata = argument;
    struct error error;
    bool ok = true;
    int64_t pause_ms;
    do {
        pause_ms = POLL_MS;
        if (!permit_holds(metadata->permit))
            continue;
        if ((ok = do_rounds(metadata, &error))) {
            health_worked(metadata->health, HEALTH_METADATA);
            if (rejects_measure(metadata->rejects).bytes > 0 ||
                (metadata->review.is_under_way && clock_steady_ms() >= metadata->devices_at))
                pause_ms = 0;
        } else {
            health_failed(metadata->health, HEALTH_METADATA, &error);
            metadata->refresh_at = 0;
            pause_ms = RETRY_MS;
        }
    } while (event_wait(&metadata->permit->granted, pause_ms));

    if (ok && permit_holds(metadata->permit) && !finish(metadata, &error))
        log_write(metadata->log, LOG_LEVEL_INFO, "the registry keeps older write positions: %s",
                  error.message);
    mongo_link_close(&metadata->link);
    return NULL;
}

bool metadata_start(struct metadata *metadata, struct error *error) {
    metadata->review = (struct review){
        .sources = &metadata->status, .catalog = metadata->catalog, .log = metadata->log};
    metadata->births_quota = births_quota();
    return thread_start(&metadata->thread, "rs-metadata", run, metadata, error);
}

void metadata_stop(struct metadata *metadata) {
    if (metadata->thread.started)
        event_close(&metadata->permit->granted);
    thread_join(&metadata->thread);
}
