/* The lease thread: sees that the database is set up, is of our schema and is still the same, and
 * renews the leave to write. It does nothing that can take long, as all writing stops without it.
 */
#include "base/clock.h"
#include "engine/mongo/setup.h"
#include "engine/services.h"
#include "engine/store/registry/lease.h"

enum { RENEWAL_MS = 2000, CONFIRMATION_MS = 200, RETRY_MS = 500 };

struct leaseholder {
    struct services *services;
    struct mongo_link link;
    struct lease lease;
    int64_t epoch;
    bool has_recalled;
};

/* Checked again and again: in a dropped database, writes would go on without the unique index. */
static bool ensure_setup(struct leaseholder *holder, struct error *error) {
    struct services *services = holder->services;
    struct mongo_link *link = &holder->link;
    size_t collections = services->registry.ranges.count;
    int64_t version = 0;
    bool complete;
    bool sharded;
    bool readable = setup_read_version(link, &version, error) &&
                    setup_is_complete(link, collections, &complete, error);
    atomic_store(&services->database_unreadable, !readable);
    if (version > SCHEMA_VERSION)
        atomic_store(&services->may_write_until, 0);
    if (!readable || complete)
        return readable && (version == SCHEMA_VERSION || setup_migrate(link, error));
    atomic_store(&services->may_write_until, 0);
    if (!setup_database(link, collections, &sharded, error))
        return false;
    services_forget_database(services);
    holder->lease.renewals = 0;
    log_write(&services->log, LOG_LEVEL_INFO, "set up the database %s%s",
              mongo_database_name(services->mongo), sharded ? ", with sharded pages" : "");
    return true;
}

static bool meet_server(struct leaseholder *holder, struct error *error) {
    struct services *services = holder->services;
    struct server_facts server;
    if (!setup_ask_server(&holder->link, &server, error))
        return false;
    arrival_clock_note_database(&services->clock, server.time_ms);
    /* mongos goes on with a run after a shard has failed to confirm its part, which could leave a
     * hole. A command can be run again, but a broker has acknowledged its points. */
    blocks_allow_runs(services->blocks, services->takes_points || !server.is_mongos);
    return holder->has_recalled ||
           (holder->has_recalled = rejects_find_replayed(&services->rejects, &holder->link,
                                                         journal_checkpoint(services->journal),
                                                         &services->replayed, error));
}

static bool renew(struct leaseholder *holder, struct error *error) {
    struct services *services = holder->services;
    int64_t start = clock_steady_ms();
    int64_t epoch;
    bool was_lost;
    if (blocks_have_forgotten(services->blocks))
        holder->lease.confirmed_epoch = holder->epoch;
    bool ok = lease_renew(&holder->link, &holder->lease, &was_lost, &epoch, error);
    if (was_lost)
        services_forget_database(services);
    if (!ok || was_lost)
        return ok && FAIL(error, DATABASE_REPLACED);
    if (epoch != holder->epoch) {
        blocks_forget_rings(services->blocks);
        atomic_store(&services->review_is_due, true);
    }
    holder->epoch = epoch;
    atomic_store(&services->may_write_until, start + LEASE_MS);
    return true;
}

void *leaseholder_run(void *argument) {
    struct services *services = argument;
    struct leaseholder holder = {services, {services->mongo}, {services->journal_id}};
    struct error error;
    bool ok;
    int64_t pause_ms;
    do {
        bool was_held = services_may_write(services);
        if ((ok = ensure_setup(&holder, &error) && meet_server(&holder, &error) &&
                  renew(&holder, &error))) {
            health_worked(&services->health, HEALTH_LEASE);
            pause_ms = holder.epoch == holder.lease.confirmed_epoch ? RENEWAL_MS : CONFIRMATION_MS;
        } else {
            health_failed(&services->health, HEALTH_LEASE, &error);
            event_close(&services->first_contact);
            pause_ms = RETRY_MS;
        }
        if (!was_held)
            event_raise(&services->metadata_wake);
    } while (event_wait(&services->lease_wake, pause_ms));

    if (ok && !lease_end(&holder.link, services->journal_id, &error))
        log_write(&services->log, LOG_LEVEL_INFO, "the lease is left to lapse: %s", error.message);
    mongo_link_close(&holder.link);
    return NULL;
}
