#include "engine/store/registry/brokers.h"

#include "base/thread.h"
#include "schema/pages/collections.h"
#include "schema/pages/marks.h"
#include "schema/values/json_text.h"

#include <stdlib.h>
#include <string.h>

enum { ANSWER_MS = 1500, POLL_MS = 100 };

/* A monitor that asks more often gets the last answers, and so costs idle brokers few writes. */
enum { CALL_INTERVAL_MS = 20000 };

enum broker_state { BROKER_RUNNING, BROKER_SILENT, BROKER_GONE, BROKER_STOPPED };
static const char *const STATE_NAMES[] = {"running", "silent", "gone", "stopped"};

struct census {
    struct mongo_link *link;
    uint64_t own;
    struct broker_runs runs;
    int64_t called_ms;
};

static bool is_listed(const struct census *census, const struct broker_run *run) {
    return runs_is_latest(&census->runs, run) && !run->is_forgotten;
}

static bool is_idle(const struct census *census, const struct broker_run *run) {
    return run->id != census->own && !run->has_ended && !run->report.is_open &&
           !run->was_taken_over && is_listed(census, run);
}

static bool any_idle_since(const struct census *census, int64_t time_ms) {
    for (size_t i = 0; i < census->runs.count; i++)
        if (is_idle(census, &census->runs.list[i]) && census->runs.list[i].seen_ms < time_ms)
            return true;
    return false;
}

static bool read_call(struct census *census, struct error *error) {
    struct epochs epochs;
    bool ok = lease_read_epochs(census->link, &epochs, error);
    census->called_ms = epochs.called_ms;
    return ok;
}

static bool take_census(struct census *census, struct error *error) {
    if (!runs_read(census->link, RUNS_OF_BROKERS, &census->runs, error) ||
        !read_call(census, error))
        return false;
    if (!any_idle_since(census, INT64_MAX))
        return true;
    /* A user who may only read gets the last answers too. */
    if ((!census->own || census->runs.list->now_ms > census->called_ms + CALL_INTERVAL_MS) &&
        mongo_write_one(census->link, MONGO_UPDATE, COLLECTION_STATE,
                        BCON_NEW("q", "{", "_id", "rings", "}", "upsert", BCON_BOOL(true), "u", "{",
                                 "$currentDate", "{", "called", BCON_BOOL(true), "}", "}"),
                        error) &&
        !read_call(census, error))
        return false;
    for (int waited = 0; waited < ANSWER_MS && any_idle_since(census, census->called_ms) &&
                         census->runs.list->now_ms < census->called_ms + ANSWER_MS;
         waited += POLL_MS) {
        thread_sleep(POLL_MS);
        if (!runs_read(census->link, RUNS_OF_BROKERS, &census->runs, error))
            return false;
    }
    return true;
}

static enum broker_state state_of(const struct census *census, const struct broker_run *run) {
    if (run->has_ended)
        return BROKER_STOPPED;
    if (run->id == census->own)
        return BROKER_RUNNING;
    if (is_idle(census, run))
        return run->seen_ms < census->called_ms ? BROKER_GONE : BROKER_RUNNING;
    if (run->was_taken_over || !run_is_alive(run))
        return BROKER_GONE;
    return run_silence_ms(run) > SILENT_AFTER_MS ? BROKER_SILENT : BROKER_RUNNING;
}

static json_t *describe(const struct census *census, const struct broker_run *run) {
    char id[JOURNAL_ID_SIZE];
    uint64_t log_bytes = 0;
    journal_id_format(run->id, id);
    for (size_t i = 0; i < census->runs.count; i++) {
        const struct run_report *report = &census->runs.list[i].report;
        if (report->is_open && strcmp(census->runs.list[i].broker, run->broker) == 0)
            log_bytes += report->log_end - MIN_OF(report->log_from, report->log_end);
    }
    json_t *name = json_string(run->broker);
    return json_pack("{sssosssosIsIsb}", "id", id, "name", name ? name : json_string(id), "state",
                     STATE_NAMES[state_of(census, run)], "seen", json_from_time(run->seen_ms),
                     "backlog_bytes", (json_int_t)run->report.backlog_bytes, "log_bytes",
                     (json_int_t)log_bytes, "late",
                     run_is_late(run, NULL) || (run->report.is_open && run->report.late.count > 0));
}

static int by_name(const void *left, const void *right) {
    return strcmp(((const struct broker_run *)left)->broker,
                  ((const struct broker_run *)right)->broker);
}

bool brokers_describe(struct mongo_link *link, uint64_t own, json_t *list, struct error *error) {
    struct census census = {.link = link, .own = own};
    bool ok = take_census(&census, error);
    if (census.runs.count > 1)
        qsort(census.runs.list, census.runs.count, sizeof *census.runs.list, by_name);
    for (size_t i = 0; ok && i < census.runs.count; i++)
        ok = !is_listed(&census, &census.runs.list[i]) ||
             json_array_append_new(list, describe(&census, &census.runs.list[i])) == 0 ||
             FAIL_MEMORY(error);
    runs_free(&census.runs);
    return ok;
}

static bool forget(const struct census *census, const struct broker_run *run, struct error *error) {
    enum broker_state state = state_of(census, run);
    if (state == BROKER_RUNNING || state == BROKER_SILENT)
        return FAIL(error, "it has shown life in the last %d s; stop it, and wait that long",
                    LEASE_GIVEN_UP_MS / 1000);
    return mongo_update_all(census->link, COLLECTION_JOURNALS,
                            BCON_NEW("broker", BCON_UTF8(run->broker), "seen", "{", "$lte",
                                     BCON_DATE_TIME(run->seen_ms), "}"),
                            BCON_NEW("$set", "{", "forgotten", BCON_BOOL(true), "}", "$unset", "{",
                                     "alive", BCON_INT32(1), "late", BCON_INT32(1), "}"),
                            error);
}

bool broker_forget(struct mongo_link *link, const char *id, struct error *error) {
    struct census census = {.link = link};
    const struct broker_run *found = NULL;
    bool ok = take_census(&census, error);
    for (size_t i = 0; ok && i < census.runs.count; i++) {
        const struct broker_run *run = &census.runs.list[i];
        char own_id[JOURNAL_ID_SIZE];
        journal_id_format(run->id, own_id);
        if (is_listed(&census, run) && (strcmp(id, own_id) == 0 || strcmp(id, run->broker) == 0))
            found = run;
    }
    ok = ok &&
         (found || FAIL_AS(error, ERROR_UNKNOWN_DEVICE,
                           "no broker has this id or name; see `ringstore broker list`")) &&
         forget(&census, found, error);
    runs_free(&census.runs);
    return ok;
}
