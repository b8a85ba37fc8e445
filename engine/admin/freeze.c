#include "engine/admin/freeze.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/page_removal.h"
#include "schema/values/document.h"

#include <unistd.h>

#define WAITING "waiting for brokers"
#define TAKEN "another command is changing or removing this device"

enum { POLL_MS = 50, DELETE_PAGES = 2000 };

enum { SIGN_OF_LIFE_MS = 1000, GROUP_SIGN_OF_LIFE_MS = 3000 };

bool freeze_read(struct freeze *freeze) {
    bson_destroy(freeze->record);
    bool ok =
        mongo_find_one(freeze->link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(freeze->device)),
                       NULL, &freeze->record, freeze->error);
    freeze->has_ring = freeze->record && ring_location_read(&freeze->old, freeze->record);
    return ok;
}

/* Changes the record if it holds `token`, or is not frozen for 0. Takes over `changes`. */
static bool change_record(struct freeze *freeze, int64_t token, bson_t *changes) {
    bson_t *filter = freeze->has_ring ? registry_ring_filter(freeze->device, &freeze->old)
                                      : BCON_NEW("_id", BCON_UTF8(freeze->device));
    if (freeze->only_if_removed)
        BCON_APPEND(filter, DEVICE_REMOVED, BCON_BOOL(true));
    if (token)
        BCON_APPEND(filter, DEVICE_FROZEN ".token", BCON_INT64(token));
    else
        BCON_APPEND(filter, DEVICE_FROZEN, "{", "$exists", BCON_BOOL(false), "}");
    struct mongo_statement statement = {
        BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(changes))};
    bool ok =
        mongo_try_one(freeze->link, MONGO_UPDATE, COLLECTION_DEVICES, &statement, freeze->error);
    bson_destroy(changes);
    bson_destroy(filter);
    return ok && (statement.outcome == MONGO_APPLIED || FREEZE_REFUSE(freeze, TAKEN));
}

bool freeze_change(struct freeze *freeze, bson_t *changes) {
    return change_record(freeze, freeze->token, changes);
}

static bson_t *sign_of_life(void) {
    return BCON_NEW("$currentDate", "{", DEVICE_FROZEN ".alive", BCON_BOOL(true), "}");
}

/* Should it fail, each device finds out at its turn whether it is still ours. */
static void keep_group_alive(struct freeze *freeze) {
    struct freeze_group *group = freeze->group;
    if (!group || !group->token || clock_steady_ms() < group->alive_at + GROUP_SIGN_OF_LIFE_MS)
        return;
    group->alive_at = clock_steady_ms();
    (void)!mongo_update_all(freeze->link, COLLECTION_DEVICES,
                            BCON_NEW(DEVICE_FROZEN ".token", BCON_INT64(group->token)),
                            sign_of_life(), &(struct error){""});
}

bool freeze_show_life(struct freeze *freeze, const char *step, int64_t done) {
    progress_report(freeze->progress, step, done);
    if (clock_steady_ms() < freeze->alive_at + SIGN_OF_LIFE_MS)
        return true;
    freeze->alive_at = clock_steady_ms();
    keep_group_alive(freeze);
    return change_record(freeze, freeze->token, sign_of_life());
}

static bool choose_token(struct freeze *freeze) {
    struct freeze_group *group = freeze->group;
    if (group && group->token)
        freeze->token = group->token;
    else if (getentropy(&freeze->token, sizeof freeze->token) != 0)
        return FREEZE_REFUSE(freeze, "the system gives no random numbers");
    freeze->token |= 1;
    if (group && !group->token)
        *group = (struct freeze_group){.token = freeze->token, .alive_at = clock_steady_ms()};
    return true;
}

bool freeze_take(struct freeze *freeze) {
    int64_t seen = document_integer(freeze->record, DEVICE_FROZEN ".alive", 0);
    /* Our clock may be far behind the server's. */
    int64_t until = clock_steady_ms() + MIN_OF(seen + TAKE_OVER_MS - clock_wall_ms(), TAKE_OVER_MS);
    keep_group_alive(freeze);
    while (bson_has_field(freeze->record, DEVICE_FROZEN) && clock_steady_ms() < until) {
        keep_group_alive(freeze);
        progress_report(freeze->progress, "waiting to see if an earlier command goes on", 0);
        thread_sleep(POLL_MS);
        if (!freeze_read(freeze))
            return false;
        if (!freeze->record ||
            document_integer(freeze->record, DEVICE_FROZEN ".alive", seen) != seen)
            return FREEZE_REFUSE(freeze, TAKEN);
    }
    int64_t earlier = document_integer(freeze->record, DEVICE_FROZEN ".token", 0);
    return choose_token(freeze) &&
           change_record(freeze, earlier,
                         BCON_NEW("$set", "{", DEVICE_FROZEN ".token", BCON_INT64(freeze->token),
                                  "}", "$currentDate", "{", DEVICE_FROZEN ".alive", BCON_BOOL(true),
                                  "}"));
}

/* `freeze` may be NULL. */
static bool wait_for_brokers(struct mongo_link *link, bool flushes, struct freeze *freeze,
                             struct progress_sink progress, struct error *error) {
    int64_t epoch;
    int64_t behind;
    if (!lease_raise_epoch(link, flushes, &epoch, error))
        return false;
    for (int64_t raised_at = clock_steady_ms();; thread_sleep(POLL_MS)) {
        if (!lease_count_behind(link, epoch, &behind, error) ||
            (freeze && !freeze_show_life(freeze, WAITING, behind)))
            return false;
        progress_report(progress, WAITING, behind);
        if (behind == 0)
            return lease_await_readers(link, raised_at, error);
    }
}

bool freeze_wait_for_brokers(struct freeze *freeze) {
    return wait_for_brokers(freeze->link, false, freeze, (struct progress_sink){0}, freeze->error);
}

bool brokers_flush(struct mongo_link *link, struct progress_sink progress, struct error *error) {
    return wait_for_brokers(link, true, NULL, progress, error);
}

/* In slices, because one delete of a long ring would outlast the driver's patience. It names the
 * pages that it has seen while the device was ours, so it does no harm if MongoDB runs it only
 * after someone else has finished the change. */
bool freeze_delete_pages(struct freeze *freeze, const char *collection) {
    bool ok = true;
    for (int64_t done = 0, found = 1; ok && found > 0; done += found) {
        bson_t ids = BSON_INITIALIZER;
        ok = pages_find_ids(freeze->link, collection, freeze->device, DELETE_PAGES, &ids,
                            freeze->error);
        found = bson_count_keys(&ids);
        ok = ok && (found == 0 || (freeze_show_life(freeze, "removing pages", done) &&
                                   pages_delete_ids(freeze->link, collection, freeze->device, &ids,
                                                    freeze->error)));
        bson_destroy(&ids);
    }
    return ok;
}

bson_t *freeze_handover(const char *successor) {
    return BCON_NEW("$set", "{", DEVICE_REMOVED, BCON_BOOL(true), DEVICE_FROZEN, "{", "token",
                    BCON_INT64(1), "alive", BCON_DATE_TIME(clock_wall_ms() - TAKE_OVER_MS), "}",
                    DEVICE_SUCCESSOR, BCON_UTF8(successor), "}");
}
