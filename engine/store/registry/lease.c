#include "engine/store/registry/lease.h"

#include "base/clock.h"
#include "base/thread.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/values/document.h"

static bool note_epochs(void *epochs, const bson_t *document, struct error *error) {
    (void)error;
    *(struct epochs *)epochs =
        (struct epochs){.current = document_integer(document, "epoch", 0),
                        .flushing = document_integer(document, "flushing", 0),
                        .registry = document_integer(document, "registry", 0),
                        .writers = document_integer(document, "writers", 0),
                        .called_ms = document_integer(document, "called", 0)};
    return true;
}

bool lease_read_epochs(struct mongo_link *link, struct epochs *epochs, struct error *error) {
    *epochs = (struct epochs){0};
    return mongo_find(link, COLLECTION_STATE, BCON_NEW("_id", "rings"), NULL, note_epochs, epochs,
                      error);
}

/* A new update with the report. It takes the other parts over. */
static bson_t *update_of(const struct run_report *report, bson_t *set, bson_t *unset, bson_t *raise,
                         bson_t *stamp) {
    bson_t late = BSON_INITIALIZER;
    for (size_t i = 0; i < report->late.count; i++)
        BCON_APPEND(&late, INDEX_KEY(i), BCON_INT64((int64_t)report->late.devices[i]));
    if (report->late.count > 0 && !report->late.is_total)
        BCON_APPEND(set, "late", BCON_ARRAY(&late));
    else
        BCON_APPEND(report->late.is_total ? set : unset, "late", BCON_BOOL(true));
    BCON_APPEND(report->is_open ? set : unset, "open", BCON_BOOL(true));
    BCON_APPEND(set, "backlog", BCON_INT64(report->backlog_bytes));
    BCON_APPEND(unset, "taken_over", BCON_BOOL(true), "forgotten", BCON_BOOL(true));
    /* A takeover may have moved them on while the broker was away. */
    BCON_APPEND(raise, "log.from", BCON_INT64((int64_t)report->log_from), "log.end",
                BCON_INT64((int64_t)report->log_end));
    BCON_APPEND(stamp, "seen", BCON_BOOL(true));
    bson_t *update = BCON_NEW("$set", BCON_DOCUMENT(set), "$unset", BCON_DOCUMENT(unset), "$max",
                              BCON_DOCUMENT(raise), "$currentDate", BCON_DOCUMENT(stamp));
    bson_destroy(&late);
    bson_destroy(set);
    bson_destroy(unset);
    bson_destroy(raise);
    bson_destroy(stamp);
    return update;
}

bool lease_renew(struct mongo_link *link, struct lease *lease, bool *was_lost,
                 struct epochs *epochs, struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(lease->journal, id);
    bson_t *filter = BCON_NEW("_id", BCON_UTF8(id));
    if (lease->renewals > 0)
        BCON_APPEND(filter, "renewals", "{", "$gte", BCON_INT64(lease->renewals), "}");
    bson_t *update = update_of(&lease->report,
                               BCON_NEW("epoch", BCON_INT64(lease->confirmed_epoch), "broker",
                                        BCON_UTF8(lease->broker), "watcher",
                                        BCON_INT64((int64_t)lease->watcher)),
                               bson_new(), BCON_NEW("renewals", BCON_INT64(lease->renewals + 1)),
                               BCON_NEW("alive", BCON_BOOL(true)));
    struct mongo_statement statement = {BCON_NEW("q", BCON_DOCUMENT(filter), "upsert",
                                                 BCON_BOOL(lease->renewals == 0), "u",
                                                 BCON_DOCUMENT(update))};
    bool ok = mongo_try_one(link, MONGO_UPDATE, COLLECTION_JOURNALS, &statement, error);
    bson_destroy(update);
    bson_destroy(filter);
    *was_lost = ok && statement.outcome != MONGO_APPLIED;
    if (ok)
        lease->renewals = *was_lost ? 0 : lease->renewals + 1;
    return ok && lease_read_epochs(link, epochs, error);
}

bool lease_is_known(struct mongo_link *link, uint64_t journal, int64_t renewals, bool *known,
                    struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(journal, id);
    bson_t *record;
    /* A new primary's majority view can lag. */
    bool ok = mongo_find_one(link, COLLECTION_JOURNALS, BCON_NEW("_id", BCON_UTF8(id)),
                             BCON_NEW("readConcern", "{", "level", "local", "}"), &record, error);
    *known = record && document_integer(record, "renewals", 0) >= renewals;
    bson_destroy(record);
    return ok;
}

bool lease_report(struct mongo_link *link, const struct lease *lease, bool ends,
                  struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(lease->journal, id);
    bson_t *update =
        update_of(&lease->report, bson_new(),
                  ends ? BCON_NEW("alive", BCON_BOOL(true)) : bson_new(), bson_new(), bson_new());
    bson_t *statement = BCON_NEW("q", "{", "_id", BCON_UTF8(id), "}", "u", BCON_DOCUMENT(update));
    bson_destroy(update);
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_JOURNALS, statement, error);
}

bool lease_end_earlier(struct mongo_link *link, uint64_t journal, const char *broker,
                       struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(journal, id);
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_JOURNALS,
                           BCON_NEW("q", "{", "_id", BCON_UTF8(id), "broker", BCON_UTF8(broker),
                                    "}", "u", "{", "$unset", "{", "alive", BCON_INT32(1), "late",
                                    BCON_INT32(1), "}", "}"),
                           error);
}

bool lease_raise_epoch(struct mongo_link *link, bool flushes, int64_t *epoch, struct error *error) {
    struct epochs epochs = {0};
    bool ok =
        mongo_write_one(link, MONGO_UPDATE, COLLECTION_STATE,
                        BCON_NEW("q", "{", "_id", "rings", "}", "upsert", BCON_BOOL(true), "u", "[",
                                 "{", "$set", "{", "epoch", "{", "$add", "[", "{", "$ifNull", "[",
                                 "$epoch", BCON_INT64(0), "]", "}", BCON_INT64(1), "]", "}", "}",
                                 "}", "{", "$set", "{", "flushing",
                                 BCON_UTF8(flushes ? "$epoch" : "$flushing"), "}", "}", "]"),
                        error) &&
        lease_read_epochs(link, &epochs, error);
    *epoch = epochs.current;
    return ok;
}

static bool count_one(void *count, const bson_t *document, struct error *error) {
    (void)document, (void)error;
    ++*(int64_t *)count;
    return true;
}

/* Only the server's clock is used, so the hosts' need not agree. */
bson_t *lease_if_alive(bson_t *filter) {
    BCON_APPEND(filter, "$expr", "{", "$gt", "[", "$alive", "{", "$subtract", "[", "$$NOW",
                BCON_INT32(LEASE_GIVEN_UP_MS), "]", "}", "]", "}");
    return filter;
}

bool lease_is_held(struct mongo_link *link, uint64_t journal, bool *held, struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(journal, id);
    return mongo_exists(link, COLLECTION_JOURNALS, lease_if_alive(BCON_NEW("_id", BCON_UTF8(id))),
                        held, error);
}

static bson_t *other_than(uint64_t journal) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(journal, id);
    return BCON_NEW("_id", "{", "$ne", BCON_UTF8(id), "}");
}

/* An idle broker lets its lease lapse, so any may be running that has not ended it. */
static bool any_may_run(struct mongo_link *link, bson_t *filter, bool *found, struct error *error) {
    BCON_APPEND(filter, "alive", "{", "$exists", BCON_BOOL(true), "}");
    return mongo_exists(link, COLLECTION_JOURNALS, filter, found, error);
}

bool lease_await_readers(struct mongo_link *link, int64_t raised_at, struct error *error) {
    bool found;
    if (!any_may_run(link, bson_new(), &found, error))
        return false;
    thread_sleep(found ? raised_at + ANNOUNCEMENT_MS - clock_steady_ms() : 0);
    return true;
}

static bool announce(struct mongo_link *link, const char *counter, struct error *error) {
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_STATE,
                           BCON_NEW("q", "{", "_id", "rings", "}", "upsert", BCON_BOOL(true), "u",
                                    "{", "$inc", "{", counter, BCON_INT64(1), "}", "}"),
                           error) &&
           lease_await_readers(link, clock_steady_ms(), error);
}

bool lease_announce_registry(struct mongo_link *link, struct error *error) {
    return announce(link, "registry", error) ||
           FAIL_AT(error,
                   "the change is made, but running brokers may take some minutes to notice");
}

void lease_announce_doubtful(struct mongo_link *link) {
    int code = link->code;
    /* The caller reports the first failure, and the scan of the registry makes up for this one. */
    (void)!announce(link, "registry", &(struct error){0});
    link->code = code;
}

bool lease_announce_writer(struct mongo_link *link, uint64_t journal, struct error *error) {
    bool found;
    return any_may_run(link, other_than(journal), &found, error) &&
           (!found || announce(link, "writers", error));
}

bool lease_count_behind(struct mongo_link *link, int64_t epoch, int64_t *count,
                        struct error *error) {
    *count = 0;
    return mongo_find(link, COLLECTION_JOURNALS,
                      lease_if_alive(BCON_NEW("epoch", "{", "$lt", BCON_INT64(epoch), "}")), NULL,
                      count_one, count, error);
}
