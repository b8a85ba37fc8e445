#include "engine/write/log_writer.h"

#include "base/clock.h"
#include "engine/memory/blocks/unlogged.h"
#include "schema/time/period.h"

enum { PROMISE_MS = 2000, SECOND_LOOK_MS = 500, CATCH_UP_MS = 50, POLL_MS = 100 };

/* A point may wait for two inserts and an interval. */
enum { SLOW_INSERT_MS = 500, SLOW_FOR_MS = 10000 };

struct step {
    uint64_t end;
    uint64_t mark;
};

static struct blocks *blocks_of(const struct log_writer *writer) {
    return writer->write_lease->blocks;
}

/* The caller holds `writing`, here and below. */
static bool flush(struct log_writer *writer, struct mongo_link *link, struct error *error) {
    struct log_draft *draft = &writer->draft;
    uint64_t end = draft->end;
    if (!buffer_reserve(&writer->steps, sizeof(struct step)) || !log_draft_seal(draft) ||
        (draft->end > end &&
         !buffer_append(&writer->steps, &(struct step){.end = draft->end, .mark = draft->mark},
                        sizeof(struct step))))
        return FAIL_MEMORY(error);
    writer->end = draft->end;
    if (draft->documents.size == 0)
        return true;
    int64_t start = clock_steady_ms();
    if (!write_lease_check(writer->write_lease, error) || !log_draft_insert(draft, link, error))
        return false;
    /* One that has waited out a failover says nothing of the load. */
    int64_t took_ms = clock_steady_ms() - start;
    if (took_ms > SLOW_INSERT_MS && took_ms < SLOW_FOR_MS)
        writer->slow_until = clock_steady_ms() + SLOW_FOR_MS;
    counter_add(writer->counters, COUNTER_LOGGED, draft->points);
    draft->points = 0;
    return true;
}

static void follow_database(struct log_writer *writer) {
    uint64_t replacements = writer->write_lease->replacements;
    if (replacements == writer->replacements)
        return;
    writer->replacements = replacements;
    writer->from = writer->draft.end;
    buffer_free(&writer->steps);
    log_draft_clear(&writer->draft);
    blocks_forget_log(blocks_of(writer));
}

static bool add_plan(struct log_writer *writer, const struct job *job, const struct plan *plan,
                     struct buffer *points) {
    uint64_t logged = blocks_logged_mark(blocks_of(writer), job);
    const size_t *offsets = (const size_t *)(void *)plan->taken.data;
    struct device_identity registered = job->device;
    registered.tags = "";
    points->size = 0;
    for (size_t i = 0; i < plan->taken.size / sizeof *offsets; i++) {
        const struct pending *point = pending_at(&job->points, offsets[i]);
        if (pending_mark(point) > logged && !buffer_append(points, point, pending_size(point)))
            return false;
    }
    if (points->size > 0 && !log_draft_add(&writer->draft, &registered, points))
        return false;
    blocks_note_logged(blocks_of(writer), job, plan->last_mark, plan->after.latest_ms);
    return true;
}

bool log_writer_is_slow(const struct log_writer *writer) {
    return clock_steady_ms() < writer->slow_until;
}

bool log_writer_may_have_feeds(const struct log_writer *writer) {
    return writer->has_feeds || clock_steady_ms() >= writer->feedless_until;
}

bool log_writer_log_plans(struct log_writer *writer, struct mongo_link *link,
                          const struct job *jobs, const struct plan *plans, size_t count,
                          struct error *error) {
    struct buffer points = {0};
    mutex_lock(&writer->writing);
    follow_database(writer);
    /* What an earlier try has left goes first, so that the draft stays small. */
    bool ok = flush(writer, link, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = jobs[i].outcome != JOB_OPEN || !plans[i].lists_taken ||
             add_plan(writer, &jobs[i], &plans[i], &points) || FAIL_MEMORY(error);
    ok = ok && flush(writer, link, error);
    mutex_unlock(&writer->writing);
    buffer_free(&points);
    return ok;
}

static bool take_points(void *draft, const struct device_identity *device,
                        const struct buffer *points) {
    return log_draft_add(draft, device, points);
}

static bool is_full(const struct log_writer *writer) {
    return writer->draft.end - writer->from > writer->backlog_max;
}

/* Returns whether it has left points for a second look. */
static bool log_pending(struct log_writer *writer, bool postpones) {
    struct log_round round = {.has_feeds = writer->has_feeds,
                              .has_peers = writer->peers->others > 0,
                              .postpones = postpones,
                              .size_max = writer->round_size,
                              .take = take_points,
                              .context = &writer->draft,
                              .has_more = true};
    struct error error;
    bool ok = true;
    while (ok && round.has_more) {
        mutex_lock(&writer->writing);
        follow_database(writer);
        round.has_more = false;
        ok = flush(writer, &writer->link, &error) &&
             (is_full(writer) || blocks_take_unlogged(blocks_of(writer), &round) ||
              FAIL_MEMORY(&error)) &&
             flush(writer, &writer->link, &error);
        writer->has_failed = !ok;
        mutex_unlock(&writer->writing);
    }
    if (ok)
        health_worked(writer->health, HEALTH_LOG);
    else
        health_failed(writer->health, HEALTH_LOG, &error);
    return round.has_postponed || !ok;
}

/* How many steps have only points from before this journal position. */
static size_t count_steps_before(const struct log_writer *writer, uint64_t position) {
    const struct step *steps = (const struct step *)(void *)writer->steps.data;
    size_t count = 0;
    while (count < writer->steps.size / sizeof *steps && steps[count].mark <= position)
        count++;
    return count;
}

/* It passes a stuck block's points only all at once, so that those which are left have no gap. */
static void advance(struct log_writer *writer, struct blocks_status blocks, uint64_t offered,
                    const struct log_standing *standing) {
    const struct step *steps = (const struct step *)(void *)writer->steps.data;
    size_t count = count_steps_before(writer, MIN_OF(blocks.oldest_unstuck_position, offered));
    writer->stuck_end = standing->has_new_stuck ? writer->draft.end : writer->stuck_end;
    if (count > 0 && steps[count - 1].end < writer->stuck_end)
        count = count_steps_before(writer, MIN_OF(blocks.oldest_position, offered));
    if (count > 0) {
        writer->from = steps[count - 1].end;
        buffer_drop_front(&writer->steps, count * sizeof *steps);
    }
}

static bool is_late(const struct lateness *late) {
    return late->is_total || late->count > 0;
}

static bool engine_lags(struct log_writer *writer, uint64_t offered) {
    if (offered >= writer->awaited || journal_measure(writer->journal).backlog_bytes == 0) {
        writer->awaited = journal_tail(writer->journal);
        writer->awaited_since = clock_steady_ms();
    }
    return clock_steady_ms() - writer->awaited_since > PROMISE_MS;
}

/* Returns whether the broker is late. */
static bool review(struct log_writer *writer) {
    struct blocks *blocks = blocks_of(writer);
    mutex_lock(&writer->writing);
    uint64_t offered = blocks_offered_before(blocks);
    struct blocks_status status = blocks_measure(blocks);
    struct log_standing standing =
        blocks_review_log(blocks, PROMISE_MS, writer->has_failed || is_full(writer));
    advance(writer, status, offered, &standing);
    struct run_report report = {
        .late = standing.late, .log_from = writer->from, .log_end = writer->draft.end};
    report.late.is_total = engine_lags(writer, offered) || report.late.is_total ||
                           (writer->has_failed && writer->from < writer->draft.end);
    mutex_unlock(&writer->writing);

    mutex_lock(&writer->report_lock);
    bool has_changed = is_late(&report.late) != is_late(&writer->report.late) ||
                       report.late.is_total != writer->report.late.is_total;
    writer->report = report;
    writer->reported_at = clock_steady_ms();
    mutex_unlock(&writer->report_lock);
    if (has_changed)
        event_raise(&writer->write_lease->renewal_wanted);
    return is_late(&report.late);
}

/* Brokers log at the same moments, so that a feed can put their points in order. */
static int64_t next_round_at(const struct log_writer *writer) {
    int64_t now_ms = clock_wall_ms();
    return clock_steady_ms() + floor_to(now_ms, writer->interval_ms) + writer->interval_ms - now_ms;
}

static void catch_up(struct log_writer *writer) {
    uint64_t tail = journal_tail(writer->journal);
    if (blocks_offered_before(blocks_of(writer)) >= tail)
        return;
    journal_wake_reader(writer->journal);
    (void)blocks_await_offered(blocks_of(writer), tail, CATCH_UP_MS);
}

static void *run(void *argument) {
    struct log_writer *writer = argument;
    int64_t due_at = next_round_at(writer);
    int64_t pause_ms = 0;
    while (event_wait(&writer->stopping, pause_ms)) {
        bool is_due = clock_steady_ms() >= due_at;
        bool is_idle = journal_measure(writer->journal).backlog_bytes == 0;
        if (is_due && write_lease_has_lease(writer->write_lease)) {
            catch_up(writer);
            due_at = next_round_at(writer);
            if (log_pending(writer, true))
                due_at = MIN_OF(due_at, clock_steady_ms() + SECOND_LOOK_MS);
        } else if (is_due) {
            due_at = is_idle ? next_round_at(writer) : clock_steady_ms() + POLL_MS;
        }
        /* Readers say `partial` until they hear that it has caught up. */
        pause_ms = MIN_OF(review(writer) ? POLL_MS : SECOND_MS, due_at - clock_steady_ms() + 1);
    }
    if (write_lease_has_lease(writer->write_lease))
        (void)log_pending(writer, false);
    struct log_standing standing = blocks_review_log(blocks_of(writer), -1, false);
    mutex_lock(&writer->report_lock);
    writer->report.late = standing.late;
    writer->report.late.is_total |= writer->has_failed || blocks_offered_before(blocks_of(writer)) <
                                                              journal_tail(writer->journal);
    writer->report.log_end = writer->draft.end;
    writer->reported_at = clock_steady_ms();
    mutex_unlock(&writer->report_lock);
    mongo_link_close(&writer->link);
    return NULL;
}

bool log_writer_start(struct log_writer *writer, struct error *error) {
    writer->awaited = journal_tail(writer->journal);
    writer->reported_at = clock_steady_ms();
    /* The backlog of an earlier run is late from the start. */
    writer->report.late.is_total = journal_measure(writer->journal).backlog_bytes > 0;
    return thread_start(&writer->thread, "rs-log", run, writer, error);
}

void log_writer_stop(struct log_writer *writer) {
    if (writer->thread.started)
        event_close(&writer->stopping);
    thread_join(&writer->thread);
    log_draft_clear(&writer->draft);
    buffer_free(&writer->steps);
}

struct run_report log_writer_report(struct log_writer *writer) {
    uint64_t end = writer->end;
    mutex_lock(&writer->report_lock);
    struct run_report report = writer->report;
    report.late.is_total |= clock_steady_ms() - writer->reported_at > PROMISE_MS;
    mutex_unlock(&writer->report_lock);
    report.backlog_bytes = journal_measure(writer->journal).backlog_bytes;
    if (report.backlog_bytes == 0)
        report = (struct run_report){.log_from = end, .log_end = end};
    return report;
}
