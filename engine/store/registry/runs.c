#include "engine/store/registry/runs.h"

#include "base/text.h"
#include "engine/store/registry/owners.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/values/document.h"

#include <stdlib.h>
#include <string.h>

static void read_lateness(struct run_report *report, const bson_t *document) {
    bson_t hashes;
    bson_iter_t iter;
    if (!document_child(document, "late", &hashes)) {
        report->late.is_total = bson_has_field(document, "late");
        return;
    }
    for (bool more = bson_iter_init(&iter, &hashes); more && bson_iter_next(&iter);)
        lateness_add(&report->late, (uint64_t)bson_iter_as_int64(&iter));
}

static bool note_run(void *context, const bson_t *document, struct error *error) {
    struct broker_runs *runs = context;
    const char *id = document_text(document, "_id");
    const char *broker = document_text(document, "broker");
    struct broker_run run = {
        .now_ms = document_integer(document, "now", 0),
        .seen_ms = document_integer(document, "seen", 0),
        .taking_ms = document_integer(document, "taking", 0),
        .renewals = document_integer(document, "renewals", 0),
        .released = (uint64_t)document_integer(document, "released", 0),
        .watcher = (uint64_t)document_integer(document, "watcher", 0),
        .has_ended = !bson_has_field(document, "alive"),
        .was_taken_over = bson_has_field(document, "taken_over"),
        .is_forgotten = bson_has_field(document, "forgotten"),
        .report = {.is_open = bson_has_field(document, "open"),
                   .backlog_bytes = document_integer(document, "backlog", 0),
                   .log_from = (uint64_t)document_integer(document, "log.from", 0),
                   .log_end = (uint64_t)document_integer(document, "log.end", 0)},
        .trimmed = (uint64_t)document_integer(document, "log.trimmed", 0)};
    run.renewed_ms = document_integer(document, "alive", run.seen_ms);
    if (!id || !journal_id_parse(id, &run.id))
        return true;
    text_format(run.broker, sizeof run.broker, "%s", broker ? broker : "");
    read_lateness(&run.report, document);
    struct broker_run *list = reallocarray(runs->list, runs->count + 1, sizeof *list);
    if (!list)
        return FAIL_MEMORY(error);
    runs->list = list;
    list[runs->count++] = run;
    return true;
}

static bson_t *filter_for(enum run_choice choice) {
    if (choice == RUNS_OPEN)
        return BCON_NEW("open", BCON_BOOL(true));
    if (choice == RUNS_OF_BROKERS)
        return BCON_NEW("broker", "{", "$gt", "", "}", "seen", "{", "$exists", BCON_BOOL(true),
                        "}");
    bson_t *other = choice == RUNS_ACTIVE
                        ? lease_if_alive(bson_new())
                        : BCON_NEW("$expr", "{", "$gt", "[", "$log.end", "{", "$ifNull", "[",
                                   "$log.trimmed", BCON_INT32(0), "]", "}", "]", "}");
    bson_t *filter =
        BCON_NEW("$or", "[", "{", "open", BCON_BOOL(true), "}", BCON_DOCUMENT(other), "]");
    bson_destroy(other);
    return filter;
}

bool runs_read(struct mongo_link *link, enum run_choice choice, struct broker_runs *runs,
               struct error *error) {
    static const char *const KEYS[] = {"broker",   "seen",       "alive",     "taking", "renewals",
                                       "released", "taken_over", "forgotten", "open",   "late",
                                       "backlog",  "log",        "watcher"};
    bson_t *projection = BCON_NEW("now", "$$NOW");
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        BCON_APPEND(projection, KEYS[i], BCON_INT32(1));
    runs->count = 0;
    bool ok = mongo_find(link, COLLECTION_JOURNALS, filter_for(choice),
                         BCON_NEW("projection", BCON_DOCUMENT(projection)), note_run, runs, error);
    bson_destroy(projection);
    return ok;
}

void runs_free(struct broker_runs *runs) {
    free(runs->list);
    *runs = (struct broker_runs){0};
}

bool run_is_late(const struct broker_run *run, const char *device) {
    const struct lateness *late = &run->report.late;
    if (!run->report.is_open || run->was_taken_over)
        return false;
    uint64_t hash = late->count > 0 ? id_hash(device) : 0;
    for (size_t i = 0; i < late->count; i++)
        if (late->devices[i] == hash)
            return true;
    return late->is_total || (!run->has_ended && run_silence_ms(run) > SILENT_AFTER_MS);
}

/* Takes both over. */
static bool update(struct mongo_link *link, uint64_t run, bson_t *filter, bson_t *changes,
                   struct error *error) {
    char id[JOURNAL_ID_SIZE];
    journal_id_format(run, id);
    BCON_APPEND(filter, "_id", BCON_UTF8(id));
    bson_t *statement = BCON_NEW("q", BCON_DOCUMENT(filter), "u", BCON_DOCUMENT(changes));
    bson_destroy(filter);
    bson_destroy(changes);
    return mongo_write_one(link, MONGO_UPDATE, COLLECTION_JOURNALS, statement, error);
}

bool run_note_taking(struct mongo_link *link, const struct broker_run *run, struct error *error) {
    return update(link, run->id, bson_new(),
                  BCON_NEW("$currentDate", "{", "taking", BCON_BOOL(true), "}"), error);
}

bool run_note_taken_over(struct mongo_link *link, const struct broker_run *run, bool is_stored,
                         struct error *error) {
    int64_t end = (int64_t)run->report.log_end;
    bson_t *changes = BCON_NEW("$currentDate", "{", "taken_over", BCON_BOOL(true), "}");
    if (is_stored)
        BCON_APPEND(changes, "$max", "{", "log.from", BCON_INT64(end), "log.end", BCON_INT64(end),
                    "}", "$unset", "{", "open", BCON_INT32(1), "backlog", BCON_INT32(1), "}");
    return update(link, run->id, BCON_NEW("renewals", BCON_INT64(run->renewals)), changes, error);
}

bool run_note_trimmed(struct mongo_link *link, uint64_t run, uint64_t offset, struct error *error) {
    return update(link, run, bson_new(),
                  BCON_NEW("$max", "{", "log.trimmed", BCON_INT64((int64_t)offset), "}"), error);
}

bool runs_is_latest(const struct broker_runs *runs, const struct broker_run *run) {
    for (const struct broker_run *other = runs->list; other < runs->list + runs->count; other++)
        if (other->seen_ms > run->seen_ms && strcmp(other->broker, run->broker) == 0)
            return false;
    return true;
}
