#include "engine/upkeep/takeover.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/write/replay.h"

/* It rests until the lease thread has seen what it did. */
enum {
    REST_MS = 2500,
    REST_PARTS = 10,
    SIGN_OF_LIFE_MS = 3000,
    POLL_MS = 20,
    LEASE_PATIENCE_MS = 5000
};

struct takeover {
    const struct writing *writing;
    struct background_job *job;
    struct broker_runs runs;
    struct replay *replay;
    struct replay_result result;
    int64_t alive_at;
    struct error error;
};

static bool goes_on(struct takeover *takeover) {
    struct write_lease *write_lease = takeover->writing->write_lease;
    write_lease_want_lease(write_lease);
    for (int waited = 0; !write_lease_has_lease(write_lease) && waited < LEASE_PATIENCE_MS;
         waited += POLL_MS)
        if (!event_wait(takeover->job->stopping, POLL_MS))
            break;
    if (!job_goes_on(takeover->job))
        return FAIL(&takeover->error, "the broker is stopping");
    if (clock_steady_ms() < takeover->alive_at + SIGN_OF_LIFE_MS)
        return true;
    takeover->alive_at = clock_steady_ms();
    for (size_t i = 0; i < takeover->runs.count; i++)
        if (!run_note_taking(&takeover->job->link, &takeover->runs.list[i], &takeover->error))
            return false;
    return true;
}

static bool find_orphans(struct takeover *takeover) {
    struct broker_runs *runs = &takeover->runs;
    size_t kept = 0;
    bool ok = runs_read(&takeover->job->link, RUNS_OPEN, runs, &takeover->error);
    for (size_t i = 0; ok && i < runs->count; i++) {
        struct broker_run run = runs->list[i];
        if (peers_is_orphan(takeover->writing->peers, &run) &&
            (ok = log_find_end(&takeover->job->link, &run, &run.report.log_end, &takeover->error)))
            runs->list[kept++] = run;
    }
    runs->count = kept;
    return ok;
}

static bool store_added(struct takeover *takeover) {
    return goes_on(takeover) &&
           replay_run(takeover->replay, true, &takeover->result, &takeover->error);
}

static bool store_window(struct takeover *takeover, const struct log_window *window) {
    struct log_entries all = log_window_all(window);
    for (size_t at = 0; at < all.count;) {
        struct log_entries entries = log_window_find(window, all.list[at]->point.device);
        if (replay_add(takeover->replay, entries))
            at += entries.count;
        else if (!store_added(takeover))
            return false;
    }
    return store_added(takeover);
}

/* No id has a control character, so none lies between these two. */
static void set_low_after(struct log_window *window, const char *device) {
    text_format(window->low, sizeof window->low, "%s\x01", device);
}

static bool store_logs(struct takeover *takeover) {
    struct marks known = {0};
    struct log_window window = {.size_max = takeover->writing->memory->statements / 2,
                                .known = &known};
    bool has_held = false;
    bool ok =
        (takeover->replay = replay_create(takeover->writing)) || FAIL_MEMORY(&takeover->error);
    for (bool has_more = true; ok && has_more; has_more = window.has_high) {
        takeover->result.has_held = false;
        ok = log_window_read(&window, &takeover->job->link, &takeover->runs, &takeover->error) &&
             store_window(takeover, &window);
        has_held = has_held || takeover->result.has_held;
        bool stays = window.is_cut && !takeover->result.has_held;
        known.count = stays && strcmp(window.low, window.high) == 0 ? known.count : 0;
        for (size_t i = 0; ok && stays && i < takeover->result.marks.count; i++)
            ok = marks_set(&known, takeover->result.marks.list[i].journal,
                           takeover->result.marks.list[i].position) ||
                 FAIL_MEMORY(&takeover->error);
        if (stays)
            stpcpy(window.low, window.high);
        else
            set_low_after(&window, window.high);
    }
    takeover->result.has_held = has_held;
    replay_destroy(takeover->replay);
    log_window_clear(&window);
    marks_free(&known);
    return ok;
}

static bool close_runs(struct takeover *takeover) {
    const struct writing *writing = takeover->writing;
    for (const struct broker_run *run = takeover->runs.list;
         run < takeover->runs.list + takeover->runs.count; run++) {
        if (!run_note_taken_over(&takeover->job->link, run, !takeover->result.has_held,
                                 &takeover->error))
            return false;
        if (!run->was_taken_over && !lineage_find(journal_lineage(writing->journal), run->id))
            log_write(writing->log, LOG_LEVEL_WARNING,
                      "the broker %s is gone, and its log has been stored%s", run->broker,
                      takeover->result.has_held ? ", but for some devices that must wait" : "");
    }
    return true;
}

int64_t takeover_run(void *writing, struct background_job *job) {
    struct takeover takeover = {.writing = writing, .job = job};
    int64_t start = clock_steady_ms();
    bool ok = find_orphans(&takeover) &&
              (takeover.runs.count == 0 ||
               (goes_on(&takeover) && store_logs(&takeover) && close_runs(&takeover)));
    if (!ok && job_goes_on(job))
        log_write(takeover.writing->log, LOG_LEVEL_WARNING,
                  "the log of a broker that is gone cannot be stored yet: %s",
                  takeover.error.message);
    /* A log that cannot be read must not hold up all pages. */
    if (ok || takeover.error.code == ERROR_DAMAGED || takeover.error.code == ERROR_NEWER)
        takeover.writing->peers->has_taken_over = true;
    event_raise(&takeover.writing->write_lease->renewal_wanted);
    runs_free(&takeover.runs);
    marks_free(&takeover.result.marks);
    if (!ok && !error_is_outage(&takeover.error))
        return MINUTE_MS;
    return ok && takeover.result.has_held
               ? MAX_OF(REST_MS, REST_PARTS * (clock_steady_ms() - start))
               : REST_MS;
}
