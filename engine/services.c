#include "engine/services.h"

#include "base/clock.h"
#include "engine/store/registry/lease.h"

const struct counters *services_counters(struct services *services) {
    counter_set(&services->counters, COUNTER_BACKLOG_BYTES,
                journal_measure(services->journal).backlog_bytes);
    return &services->counters;
}

bool services_may_write(struct services *services) {
    return clock_steady_ms() < atomic_load(&services->may_write_until);
}

void services_forget_database(struct services *services) {
    atomic_store(&services->may_write_until, 0);
    blocks_forget_rings(services->blocks);
    blocks_forget_positions(services->blocks);
    cache_clear(services->cache);
    cache_clear(services->file_cache);
    atomic_store(&services->review_is_due, true);
    event_raise(&services->lease_wake);
}

bool services_confirm_database(struct services *services, struct mongo_link *link,
                               struct error *error) {
    bool is_known;
    if (!lease_is_known(link, services->journal_id, &is_known, error))
        return false;
    if (!is_known)
        services_forget_database(services);
    return is_known || FAIL(error, DATABASE_REPLACED);
}
