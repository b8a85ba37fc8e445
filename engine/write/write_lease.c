#include "engine/write/write_lease.h"

#include "base/clock.h"
#include "engine/store/registry/lease.h"

bool write_lease_holds(struct write_lease *write_lease) {
    return clock_steady_ms() < atomic_load(&write_lease->until);
}

void write_lease_grant(struct write_lease *write_lease, int64_t until) {
    if (atomic_exchange(&write_lease->until, until) <= clock_steady_ms())
        event_raise(&write_lease->granted);
}

void write_lease_revoke(struct write_lease *write_lease) {
    atomic_store(&write_lease->until, 0);
}

bool write_lease_has_lease(struct write_lease *write_lease) {
    return !write_lease->is_resting && write_lease_check(write_lease, &(struct error){""});
}

bool write_lease_check(struct write_lease *write_lease, struct error *error) {
    return (write_lease_holds(write_lease) && clock_steady_ms() < write_lease->lease_until) ||
           FAIL_AS(error, ERROR_UNAVAILABLE,
                   "it has not confirmed lately that this broker may write");
}

void write_lease_want_lease(struct write_lease *write_lease) {
    if (!write_lease->is_lease_wanted && !atomic_exchange(&write_lease->is_lease_wanted, true) &&
        write_lease->is_resting)
        event_raise(&write_lease->renewal_wanted);
}

static void hear(void *write_lease, const struct heard_point *heard) {
    (void)heard;
    write_lease_want_lease(write_lease);
}

struct observer write_lease_observer(struct write_lease *write_lease) {
    return (struct observer){write_lease, hear};
}

void write_lease_grant_lease(struct write_lease *write_lease, int64_t until) {
    write_lease->lease_until = until;
    write_lease->is_resting = false;
    write_lease->is_lease_wanted = false;
}

bool write_lease_let_lease_rest(struct write_lease *write_lease) {
    for (size_t i = 0; i < BACKGROUND_WRITER_COUNT; i++)
        if (write_lease->is_lease_wanted || write_lease->background_writes[i] != 0)
            return false;
    /* In this order, whoever wants it meanwhile is either seen here or wakes us. */
    write_lease->is_resting = true;
    return !write_lease->is_lease_wanted;
}

void write_lease_begin_background_write(struct write_lease *write_lease,
                                        enum background_writer writer) {
    write_lease->background_writes[writer] = blocks_revision(write_lease->blocks) + 1;
}

void write_lease_end_background_write(struct write_lease *write_lease,
                                      enum background_writer writer) {
    write_lease->background_writes[writer] = 0;
}

bool write_lease_has_settled(struct write_lease *write_lease) {
    for (size_t i = 0; i < BACKGROUND_WRITER_COUNT; i++) {
        uint64_t began = write_lease->background_writes[i];
        if (began != 0 && began <= blocks_revision(write_lease->blocks))
            return false;
    }
    return blocks_have_forgotten(write_lease->blocks);
}

void write_lease_forget_rings(void *write_lease) {
    const struct write_lease *self = write_lease;
    blocks_forget_rings(self->blocks);
    cache_clear(self->file_cache);
}

void write_lease_forget_database(struct write_lease *write_lease) {
    write_lease_revoke(write_lease);
    write_lease_forget_rings(write_lease);
    blocks_forget_positions(write_lease->blocks);
    write_lease->replacements++;
    head_forget(write_lease->head);
    event_raise(&write_lease->renewal_wanted);
}

bool write_lease_confirm_database(struct write_lease *write_lease, struct mongo_link *link,
                                  struct error *error) {
    bool is_known;
    if (!lease_is_known(link, write_lease->journal_id, 1, &is_known, error))
        return false;
    if (!is_known)
        write_lease_forget_database(write_lease);
    return is_known || FAIL(error, DATABASE_REPLACED);
}
