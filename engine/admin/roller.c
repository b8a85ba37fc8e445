#include "engine/admin/roller.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/store/registry/lease.h"
#include "engine/store/rings/page_removal.h"
#include "engine/store/rollups/fold.h"
#include "schema/values/document.h"

#include <inttypes.h>

enum {
    RECORDS_AT_ONCE = 500,
    /* A query folds these by itself. Fewer would cost a live fleet more writes. */
    UNFOLDED_MAX = 4096,
    POLL_MS = 200,
    PAUSE_MIN_MS = 5000,
    IDLE_PARTS = 100,
    FLOOD_POINTS_A_SECOND = 20000,
    /* In one round. A flood that lasts longer is the usual load, and retention must go on. */
    FLOOD_WAITS_MAX = 60,
};

struct round {
    struct roller *roller;
    struct types *types;
    struct buffer records; /* of bson_t pointers */
    json_t *folded;        /* seq, by device */
    char after[DEVICE_ID_MAX + 1];
    int64_t folding_ms;
    int64_t looked_at; /* steady time */
    int64_t stored;    /* points, by then */
    int64_t flood_waits;
    int64_t given_tiers;
    int64_t with_surplus;
    char surplus[DEVICE_ID_MAX + 2 * TIERS_TEXT_SIZE + 64]; /* an example */
};

static bool goes_on(struct roller *roller, struct error *error) {
    return event_wait(&roller->stopping, 0) || FAIL(error, "it is stopping");
}

static bool may_write(void *context, struct error *error) {
    struct roller *roller = context;
    return goes_on(roller, error) && permit_check(roller->permit, error);
}

static void wait_for_lease(struct roller *roller) {
    do
        permit_want_lease(roller->permit);
    while (!permit_has_lease(roller->permit) && event_wait(&roller->stopping, POLL_MS));
}

static void wait_out_flood(struct round *round) {
    for (int64_t passed; (passed = clock_steady_ms() - round->looked_at) >= POLL_MS;) {
        int64_t stored = counter_get(round->roller->counters, COUNTER_STORED);
        bool is_flood = (stored - round->stored) * SECOND_MS > FLOOD_POINTS_A_SECOND * passed;
        round->stored = stored;
        round->looked_at += passed;
        if (!is_flood || round->flood_waits++ >= FLOOD_WAITS_MAX ||
            !event_wait(&round->roller->stopping, SECOND_MS))
            return;
    }
}

static bool fold_device(struct round *round, const char *device, const struct tiers *wanted,
                        int64_t aged_before, struct error *error) {
    struct roller *roller = round->roller;
    struct fold fold = {{&roller->link, device, may_write, roller},
                        wanted,
                        roller->memory->batch,
                        roller->memory->page,
                        .head = EMPTY_ROLLUP_HEAD};
    int64_t start = clock_steady_ms();
    bool ok = true;
    while (ok && !fold.is_complete) {
        wait_out_flood(round);
        wait_for_lease(roller);
        permit_begin_chore(roller->permit);
        ok = fold_step(&fold, error) &&
             (!fold.is_complete || aged_before == 0 || fold_expire(&fold, aged_before, error));
        permit_end_chore(roller->permit);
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

static void note_surplus(struct round *round, const char *device, const struct tiers *kept,
                         const struct tiers *wanted) {
    char has[TIERS_TEXT_SIZE];
    char wants[TIERS_TEXT_SIZE];
    if (memcmp(kept, wanted, sizeof *kept) == 0 || round->with_surplus++ > 0)
        return;
    tiers_format(kept, has);
    tiers_format(wanted, wants);
    text_format(round->surplus, sizeof round->surplus, "%s keeps %s, and its type says %s", device,
                has, wants);
}

/* Another broker may have another type of the same name. */
static const struct device_type *type_of(const struct round *round, const bson_t *record) {
    const char *name = document_text(record, "type");
    const char *broker = document_text(record, "broker");
    return name && (!broker || strcmp(broker, round->roller->registry->broker) == 0)
               ? types_named(round->types, name)
               : NULL;
}

static bool tend(struct round *round, const bson_t *record, struct error *error) {
    const char *device = document_text(record, "_id");
    const struct device_type *type = type_of(round, record);
    struct tiers wanted = type ? type->rollups : (struct tiers){0};
    struct tiers kept = registry_tiers_of(record);
    struct placement placement;
    bool is_due = tiers_widen(&kept, &wanted);
    if (tiers_count(&kept) == 0 || bson_has_field(record, DEVICE_FROZEN) ||
        !placement_read(&placement, record))
        return true;
    if (type)
        note_surplus(round, device, &kept, &wanted);
    int64_t retention_ms = type ? retention_widened(placement.retention_ms, type->retention_ms)
                                : placement.retention_ms;
    int64_t aged_before = clock_wall_ms() - retention_ms;
    bool has_aged = false;
    if (retention_ms > 0 &&
        !pages_any_aged(&(struct page_reader){&round->roller->link, device, &placement},
                        aged_before, &has_aged, error))
        return false;
    is_due = is_due || has_aged ||
             placement.end_seen - json_integer_value(json_object_get(round->folded, device)) >=
                 UNFOLDED_MAX;
    return !is_due || fold_device(round, device, &wanted, has_aged ? aged_before : 0, error);
}

static bool keep_record(void *context, const bson_t *record, struct error *error) {
    struct round *round = context;
    bson_t *copy = bson_copy(record);
    text_format(round->after, sizeof round->after, "%s", document_text(record, "_id"));
    if (buffer_append(&round->records, &copy, sizeof(bson_t *)))
        return true;
    bson_destroy(copy);
    return FAIL_MEMORY(error);
}

static bool note_progress(void *folded, const bson_t *head, struct error *error) {
    return json_object_set_new_nocheck(folded, rollup_device_of(head),
                                       json_integer(rollup_through_of(head))) == 0 ||
           FAIL_MEMORY(error);
}

static bool any_type_has_rollups(const struct types *types) {
    const struct device_type *type;
    for (size_t i = 0; (type = types_at(types, i)); i++)
        if (tiers_count(&type->rollups) > 0)
            return true;
    return false;
}

static bool read_records(struct round *round, struct error *error) {
    bson_t *projection = placement_projection();
    bson_t *filter = BCON_NEW("_id", "{", "$gt", BCON_UTF8(round->after), "}");
    BCON_APPEND(projection, "type", BCON_INT32(1), "broker", BCON_INT32(1));
    if (!any_type_has_rollups(round->types))
        BCON_APPEND(filter, DEVICE_ROLLUPS, "{", "$exists", BCON_BOOL(true), "}");
    bool ok = mongo_find(&round->roller->link, COLLECTION_DEVICES, filter,
                         BCON_NEW("sort", "{", "_id", BCON_INT32(1), "}", "limit",
                                  BCON_INT64(RECORDS_AT_ONCE), "batchSize",
                                  BCON_INT32(RECORDS_AT_ONCE + 1), "projection",
                                  BCON_DOCUMENT(projection)),
                         keep_record, round, error);
    bson_destroy(projection);
    return ok;
}

/* Sets `count` to the number of records. */
static bool tend_next(struct round *round, size_t *count, struct error *error) {
    bool ok = read_records(round, error);
    bson_t **records = (bson_t **)(void *)round->records.data;
    bson_t ids = BSON_INITIALIZER;
    *count = round->records.size / sizeof(bson_t *);
    for (size_t i = 0, listed = 0; i < *count; i++)
        if (document_integer(records[i], "datafifo.end", 0) >= UNFOLDED_MAX &&
            bson_has_field(records[i], DEVICE_ROLLUPS))
            BCON_APPEND(&ids, INDEX_KEY(listed++), BCON_UTF8(document_text(records[i], "_id")));
    round->folded = json_object();
    ok = ok &&
         rollups_find_progress(&round->roller->link, &ids, note_progress, round->folded, error);
    for (size_t i = 0; i < *count; i++) {
        ok = ok && goes_on(round->roller, error) && tend(round, records[i], error);
        bson_destroy(records[i]);
    }
    json_decref(round->folded);
    bson_destroy(&ids);
    buffer_free(&round->records);
    return ok;
}

static void report(struct round *round, uint64_t revision) {
    struct roller *roller = round->roller;
    if (round->given_tiers > 0)
        log_write(roller->log, LOG_LEVEL_INFO,
                  "built the rollups of %" PRId64 " devices from what they held",
                  round->given_tiers);
    if (round->with_surplus > 0 && roller->reported_revision != revision + 1)
        log_write(
            roller->log, LOG_LEVEL_WARNING,
            "%" PRId64
            " devices have other rollups than their type: %s. Nothing is dropped until you run "
            "`ringstore device resize` with --rollups, which says what would go",
            round->with_surplus, round->surplus);
    roller->reported_revision = revision + 1;
}

/* Returns for how long to rest. The lease thread reports what is wrong with MongoDB. */
static int64_t go_round(struct roller *roller, uint64_t revision) {
    int64_t start = clock_steady_ms();
    struct round round = {roller, catalog_keep(roller->catalog), .looked_at = start,
                          .stored = counter_get(roller->counters, COUNTER_STORED)};
    struct error error;
    bool ok = true;
    for (size_t count = RECORDS_AT_ONCE; ok && count == RECORDS_AT_ONCE;)
        ok = tend_next(&round, &count, &error);
    types_release(round.types);
    /* Brokers then read the records again, and see that these have rollups. */
    if (round.given_tiers > 0 || roller->owes_epoch)
        roller->owes_epoch = !lease_raise_epoch(&roller->link, false, &(int64_t){0}, &error);
    ok = ok && !roller->owes_epoch;
    if (ok)
        report(&round, revision);
    return ok ? MAX_OF(PAUSE_MIN_MS, IDLE_PARTS * (clock_steady_ms() - start - round.folding_ms))
              : PAUSE_MIN_MS;
}

static void *run(void *argument) {
    struct roller *roller = argument;
    uint64_t seen = UINT64_MAX;
    thread_give_way();
    for (int64_t due = 0; event_wait(&roller->stopping, POLL_MS);) {
        uint64_t revision = blocks_revision(roller->permit->blocks);
        if (!permit_holds(roller->permit) || (revision == seen && clock_steady_ms() < due))
            continue;
        seen = revision;
        int64_t rest_ms = go_round(roller, revision);
        due = clock_steady_ms() + MIN_OF(rest_ms, HOUR_MS);
    }
    mongo_link_close(&roller->link);
    return NULL;
}

bool roller_start(struct roller *roller, struct error *error) {
    roller->stopping = EVENT_INIT;
    return thread_start(&roller->thread, "rs-rollups", run, roller, error);
}

void roller_stop(struct roller *roller) {
    if (roller->thread.started)
        event_close(&roller->stopping);
    thread_join(&roller->thread);
}
