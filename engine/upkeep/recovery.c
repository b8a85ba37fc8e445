#include "engine/upkeep/recovery.h"

#include "base/clock.h"
#include "engine/admin/freeze.h"
#include "engine/admin/removal.h"
#include "engine/admin/rewrite/rewrite.h"
#include "schema/pages/collections.h"
#include "schema/values/document.h"

/* A little longer than a command waits, so that one that is run again comes first. */
enum { POLL_MS = 1000, ABANDONED_MS = TAKE_OVER_MS + 2000, RECORDS_MAX = 1000 };

struct round {
    struct recovery *recovery;
    json_t *sightings;
    json_t *abandoned; /* ids */
    bool has_removals; /* that are abandoned */
};

static bool note_record(void *context, const bson_t *record, struct error *error) {
    struct round *round = context;
    const char *device = document_text(record, "_id");
    json_int_t alive = document_integer(record, DEVICE_FROZEN ".alive", 0);
    json_int_t now = clock_steady_ms();
    json_int_t earlier;
    json_int_t since;
    if (!device)
        return true;
    if (json_unpack(json_object_get(round->recovery->sightings, device), "[II]", &earlier,
                    &since) != 0 ||
        earlier != alive)
        since = now;
    bool is_abandoned = now - since >= ABANDONED_MS;
    bool is_removed = bson_has_field(record, DEVICE_REMOVED);
    round->has_removals |= is_abandoned && is_removed;
    return (json_object_set_new(round->sightings, device, json_pack("[II]", alive, since)) == 0 &&
            (!is_abandoned || is_removed ||
             json_array_append_new(round->abandoned, json_string(device)) == 0)) ||
           FAIL_MEMORY(error);
}

static void recover(struct recovery *recovery, struct mongo_link *link, const char *device) {
    struct rewrite task = rewrite_of(device);
    struct error error;
    if (rewrite_recover(link, &task, (struct progress_sink){0}, &(bool){false}, &error))
        log_write(recovery->log, LOG_LEVEL_WARNING, "an interrupted change of device %s was %s",
                  device,
                  task.counts.was_resumed ? "finished" : "ended, and it takes points again");
    else
        log_limited(recovery->log, &recovery->log_limit, LOG_LEVEL_ERROR,
                    "an interrupted change cannot be ended yet: %s", error.message);
}

/* Returns whether there may be more to do. The lease thread reports what is wrong with MongoDB. */
static bool go_round(struct recovery *recovery, struct background_job *job) {
    struct round round = {
        .recovery = recovery, .sightings = json_object(), .abandoned = json_array()};
    struct error error;
    bool ok = mongo_find(
        &job->link, COLLECTION_DEVICES,
        BCON_NEW("$or", "[", "{", DEVICE_FROZEN ".token", "{", "$exists", BCON_BOOL(true), "}", "}",
                 "{", DEVICE_REMOVED, BCON_BOOL(true), "}", "]"),
        BCON_NEW("limit", BCON_INT64(RECORDS_MAX), "projection", "{", DEVICE_FROZEN ".alive",
                 BCON_INT32(1), DEVICE_REMOVED, BCON_INT32(1), "}"),
        note_record, &round, &error);
    /* While MongoDB is away, a command cannot show life. */
    json_decref(recovery->sightings);
    recovery->sightings = ok ? json_incref(round.sightings) : NULL;
    for (size_t i = 0; ok && i < json_array_size(round.abandoned) && job_goes_on(job); i++)
        recover(recovery, &job->link, json_string_value(json_array_get(round.abandoned, i)));
    if (ok && round.has_removals && !removal_finish(&job->link, (struct progress_sink){0}, &error))
        log_limited(recovery->log, &recovery->log_limit, LOG_LEVEL_ERROR,
                    "an interrupted removal cannot be finished yet: %s", error.message);
    json_decref(round.sightings);
    json_decref(round.abandoned);
    return !ok || json_object_size(recovery->sightings) > 0;
}

int64_t recovery_run(void *context, struct background_job *job) {
    struct recovery *recovery = context;
    while ((!write_lease_holds(recovery->write_lease) || go_round(recovery, job)) &&
           event_wait(job->stopping, POLL_MS))
        continue;
    json_decref(recovery->sightings);
    recovery->sightings = NULL;
    /* The mirror still has them as frozen. */
    mirror_outdate(&recovery->write_lease->head->mirror);
    return 0;
}
