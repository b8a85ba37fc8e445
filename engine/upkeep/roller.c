#include "engine/upkeep/roller.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/head/write_through.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/page_removal.h"
#include "engine/store/rollups/fold.h"
#include "schema/values/document.h"

#include <inttypes.h>

enum {

    /* A query folds these by itself. Fewer would cost a live fleet more writes. */
    UNFOLDED_MAX = 4096,
    POLL_MS = 200,
    RETRY_MS = 1000,
    RECORDS_AT_ONCE = 500,
    IDLE_PARTS = 100,
    FLOOD_POINTS_A_SECOND = 20000,
    /* In one round. A flood that lasts longer is the usual load, and retention must go on. */
    FLOOD_WAITS_MAX = 60,
};

struct round {
    struct roller *roller;
    struct types *types;
    struct background_job *job;
    json_t *folded; /* seq, by device */

    int64_t folding_ms;
    int64_t looked_at; /* steady time */
    int64_t stored;    /* points, by then */
    int64_t flood_waits;
    int64_t given_tiers;
};

static bool goes_on(const struct round *round, struct error *error) {
    return job_goes_on(round->job) || FAIL(error, "it is stopping");
}

static bool may_write(void *context, struct error *error) {
    const struct round *round = context;
    return goes_on(round, error) && write_lease_check(round->roller->write_lease, error);
}

static void wait_for_lease(const struct round *round) {
    struct write_lease *write_lease = round->roller->write_lease;
    do
        write_lease_want_lease(write_lease);
    while (!write_lease_has_lease(write_lease) && event_wait(round->job->stopping, POLL_MS));
}

static void wait_out_flood(struct round *round) {
    for (int64_t passed; (passed = clock_steady_ms() - round->looked_at) >= POLL_MS;) {
        int64_t stored = counter_get(round->roller->counters, COUNTER_STORED);
        bool is_flood = (stored - round->stored) * SECOND_MS > FLOOD_POINTS_A_SECOND * passed;
        round->stored = stored;
        round->looked_at += passed;
        if (!is_flood || round->flood_waits++ >= FLOOD_WAITS_MAX ||
            !event_wait(round->job->stopping, SECOND_MS))
            return;
    }
}

static bool fold_device(struct round *round, const char *device, const struct tiers *wanted,
                        int64_t aged_before, bool refolds, struct error *error) {
    struct roller *roller = round->roller;
    struct cache *cache = roller->write_lease->head->cache;
    struct fold fold = {.store = {.link = &round->job->link,
                                  .device = device,
                                  .may_write = may_write,
                                  .context = round},
                        .wanted = wanted,
                        .size_max = roller->memory->batch,
                        .reply_max = roller->memory->page,
                        .head = EMPTY_ROLLUP_HEAD};
    int64_t start = clock_steady_ms();
    bool ok = true;
    while (ok && !fold.is_complete) {
        wait_out_flood(round);
        wait_for_lease(round);
        write_lease_begin_background_write(roller->write_lease, BACKGROUND_ROLLUPS);
        struct written_ring written = {.cache = cache,
                                       .ticket = cache_ticket(cache),
                                       .device = device,
                                       .location = &fold.location};
        ok = fold_step(&fold, error) &&
             (!fold.is_complete || !refolds || fold_again(&fold, error)) &&
             (!fold.is_complete || aged_before == 0 || fold_expire(&fold, aged_before, error));
        write_through_rollups(written, ok ? &fold.head : NULL);
        write_lease_end_background_write(roller->write_lease, BACKGROUND_ROLLUPS);
    }
    rollup_head_free(&fold.head);
    round->given_tiers += fold.has_new_tiers;
    round->folding_ms += clock_steady_ms() - start;
    if (!ok && (error->code == ERROR_DAMAGED || error->code == ERROR_NEWER))
        log_limited(roller->log, &roller->log_limit, LOG_LEVEL_ERROR,
                    "the rollups of device %s are not kept up: %s; run `ringstore verify`", device,
                    error->message);
    return ok || error->code == ERROR_BUSY || error->code == ERROR_DAMAGED ||
           error->code == ERROR_NEWER;
}

static void note_surplus(struct roller *roller, const char *device, const struct tiers *kept,
                         const struct tiers *wanted) {
    char has[TIERS_TEXT_SIZE];
    char wants[TIERS_TEXT_SIZE];
    if (memcmp(kept, wanted, sizeof *kept) == 0 || roller->with_surplus++ > 0)
        return;
    tiers_format(kept, has);
    tiers_format(wanted, wants);
    text_format(roller->surplus, sizeof roller->surplus, "%s keeps %s, and its type says %s",
                device, has, wants);
}

void roller_report_surplus(struct roller *roller) {
    if (roller->with_surplus > 0)
        log_write(
            roller->log, LOG_LEVEL_WARNING,
            "%" PRId64
            " devices have other rollups than their type: %s. Nothing is dropped until you run "
            "`ringstore device resize` with --rollups, which says what would go",
            roller->with_surplus, roller->surplus);
    roller->with_surplus = 0;
}

struct needs {
    const char *device;
    const struct device_type *type;
    struct ring_location location;
    struct tiers wanted;
    struct tiers kept; /* with the wanted ones */
    bool has_new_tiers;
    bool refolds;
    int64_t retention_ms;
};

/* False if the device is none of our business. */
static bool find_needs(const struct roller *roller, const struct types *types, const bson_t *record,
                       struct needs *needs) {
    const struct device_type *type = registry_own_type(roller->registry, types, record);
    *needs = (struct needs){.device = document_text(record, "_id"), .type = type};
    needs->wanted = type ? type->rollups : needs->wanted;
    needs->kept = registry_tiers_of(record);
    needs->refolds = bson_has_field(record, DEVICE_REFOLD);
    needs->has_new_tiers = tiers_widen(&needs->kept, &needs->wanted);
    if (!needs->device || tiers_count(&needs->kept) == 0 || bson_has_field(record, DEVICE_FROZEN) ||
        !ring_location_read(&needs->location, record))
        return false;
    needs->retention_ms = type ? retention_widened(needs->location.retention_ms, type->retention_ms)
                               : needs->location.retention_ms;
    return true;
}

bool roller_is_due(struct roller *roller, const struct types *types, const bson_t *record,
                   bool reports) {
    struct needs needs;
    if (!find_needs(roller, types, record, &needs))
        return false;
    if (reports && needs.type)
        note_surplus(roller, needs.device, &needs.kept, &needs.wanted);
    struct cached_rollup_head *cached =
        needs.location.end_seen < UNFOLDED_MAX
            ? NULL
            : cache_get(roller->write_lease->head->cache,
                        cached_key(needs.device, &needs.location, CACHED_ROLLUP_HEAD, 0));
    int64_t folded = cached ? cached->head.through : 0;
    cache_release(cached);
    return needs.has_new_tiers || needs.refolds || needs.retention_ms > 0 ||
           needs.location.end_seen - folded >= UNFOLDED_MAX;
}

static bool tend(struct round *round, const bson_t *record, struct error *error) {
    struct needs needs;
    bool has_aged = false;
    if (!find_needs(round->roller, round->types, record, &needs))
        return true;
    int64_t aged_before = clock_wall_ms() - needs.retention_ms;
    if (needs.retention_ms > 0 &&
        !pages_any_aged(&(struct page_reader){.link = &round->job->link,
                                              .device = needs.device,
                                              .location = &needs.location},
                        aged_before, &has_aged, error))
        return false;
    int64_t unfolded =
        needs.location.end_seen - json_integer_value(json_object_get(round->folded, needs.device));
    return !(needs.has_new_tiers || needs.refolds || has_aged || unfolded >= UNFOLDED_MAX) ||
           fold_device(round, needs.device, &needs.wanted, has_aged ? aged_before : 0,
                       needs.refolds, error);
}

static bool note_progress(void *folded, const bson_t *head, struct error *error) {
    return json_object_set_new_nocheck(folded, rollup_device_of(head),
                                       json_integer(rollup_through_of(head))) == 0 ||
           FAIL_MEMORY(error);
}

/* Moves `at` past the records that it has dealt with. */
static bool tend_next(struct round *round, size_t *at, struct error *error) {
    const struct buffer *records = &round->job->records;
    bson_t ids = BSON_INITIALIZER;
    bson_t record;
    size_t past = *at;
    for (size_t count = 0; count < RECORDS_AT_ONCE && documents_next(records, &past, &record);
         count++)
        BCON_APPEND(&ids, INDEX_KEY(count), BCON_UTF8(document_text(&record, "_id")));
    round->folded = json_object();
    bool ok = rollups_find_progress(&round->job->link, &ids, note_progress, round->folded, error);
    while (ok && *at < past && documents_next(records, at, &record))
        ok = goes_on(round, error) && tend(round, &record, error);
    json_decref(round->folded);
    bson_destroy(&ids);
    return ok;
}

/* The lease thread reports what is wrong with MongoDB. */
int64_t roller_run(void *context, struct background_job *job) {
    struct roller *roller = context;
    int64_t start = clock_steady_ms();
    struct round round = {.roller = roller,
                          .types = catalog_keep(roller->catalog),
                          .job = job,
                          .looked_at = start,
                          .stored = counter_get(roller->counters, COUNTER_STORED)};
    struct error error;
    bool ok = true;
    for (size_t at = 0; ok && at < job->records.size;)
        ok = tend_next(&round, &at, &error);
    types_release(round.types);
    int64_t looking_ms = clock_steady_ms() - start - round.folding_ms;
    /* Brokers then read the records again, and see that these have rollups. */
    while (round.given_tiers > 0 && !lease_raise_epoch(&job->link, false, &(int64_t){0}, &error) &&
           event_wait(job->stopping, RETRY_MS))
        continue;
    if (ok && round.given_tiers > 0)
        log_write(roller->log, LOG_LEVEL_INFO,
                  "built the rollups of %" PRId64 " devices from what they held",
                  round.given_tiers);
    return ok ? MIN_OF(IDLE_PARTS * looking_ms, HOUR_MS) : RETRY_MS;
}
