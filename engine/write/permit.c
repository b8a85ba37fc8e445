#include "engine/write/permit.h"

#include "base/clock.h"
#include "engine/store/registry/lease.h"

bool permit_holds(struct permit *permit) {
    return clock_steady_ms() < atomic_load(&permit->until);
}

void permit_grant(struct permit *permit, int64_t until) {
    if (atomic_exchange(&permit->until, until) <= clock_steady_ms())
        event_raise(&permit->granted);
}

void permit_revoke(struct permit *permit) {
    atomic_store(&permit->until, 0);
}

bool permit_has_lease(struct permit *permit) {
    return !permit->is_resting && permit_check(permit, &(struct error){""});
}

bool permit_check(struct permit *permit, struct error *error) {
    return (permit_holds(permit) && clock_steady_ms() < permit->lease_until) ||
           FAIL_AS(error, ERROR_UNAVAILABLE,
                   "it has not confirmed lately that this broker may write");
}

void permit_want_lease(struct permit *permit) {
    if (!permit->is_lease_wanted && !atomic_exchange(&permit->is_lease_wanted, true) &&
        permit->is_resting)
        event_raise(&permit->renewal_wanted);
}

static void hear(void *permit, const struct heard_point *heard) {
    (void)heard;
    permit_want_lease(permit);
}

struct observer permit_observer(struct permit *permit) {
    return (struct observer){permit, hear};
}

void permit_grant_lease(struct permit *permit, int64_t until) {
    permit->lease_until = until;
    permit->is_resting = false;
    permit->is_lease_wanted = false;
}

bool permit_let_lease_rest(struct permit *permit) {
    if (permit->is_lease_wanted || permit->chore != 0)
        return false;
    /* In this order, whoever wants it meanwhile is either seen here or wakes us. */
    permit->is_resting = true;
    return !permit->is_lease_wanted;
}

void permit_begin_chore(struct permit *permit) {
    atomic_store(&permit->chore, blocks_revision(permit->blocks) + 1);
}

void permit_end_chore(struct permit *permit) {
    atomic_store(&permit->chore, 0);
}

bool permit_has_settled(struct permit *permit) {
    uint64_t chore = atomic_load(&permit->chore);
    return (chore == 0 || chore > blocks_revision(permit->blocks)) &&
           blocks_have_forgotten(permit->blocks);
}

void permit_forget_database(struct permit *permit) {
    permit_revoke(permit);
    blocks_forget_rings(permit->blocks);
    blocks_forget_positions(permit->blocks);
    head_forget(permit->head);
    cache_clear(permit->file_cache);
    event_raise(&permit->renewal_wanted);
}

bool permit_confirm_database(struct permit *permit, struct mongo_link *link, struct error *error) {
    bool is_known;
    if (!lease_is_known(link, permit->journal_id, 1, &is_known, error))
        return false;
    if (!is_known)
        permit_forget_database(permit);
    return is_known || FAIL(error, DATABASE_REPLACED);
}
