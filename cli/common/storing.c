#include "cli/common/storing.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/common/merging.h"
#include "cli/common/terminal.h"
#include "engine/admin/staging/duplicates.h"
#include "engine/admin/staging/sorting.h"
#include "engine/engine.h"
#include "engine/store/registry/lease.h"
#include "schema/time/timestamp.h"

#include <inttypes.h>
#include <unistd.h>

enum { OVERFLOWS_SHOWN = 10, POLL_MS = 2, POINTS_BETWEEN_LOOKS = 1024 };
#define PATIENCE_MS (60 * SECOND_MS)
/* Short of its journal's size, as a full journal is logged as an error. */
#define BACKLOG_MAX (900 * MIB)

struct feed {
    struct engine *engine;
    struct duplicates *duplicates;
    int64_t total;
    int64_t submitted;
    int64_t done;
    int64_t moved_at;
    bool stalled;
    struct progress progress;
};

struct overflow {
    size_t rings;        /* that were warned of */
    int64_t lost;        /* stored points that go from their rings */
    int64_t overwritten; /* stored points, by rows that are appended */
};

static void warn_of_ring(const struct staged_device *device, int64_t overwritten, int64_t surplus,
                         size_t *count) {
    char time[TIMESTAMP_TEXT_SIZE];
    int64_t rolled_from =
        MIN_OF(MAX_OF(device->times.max, device->latest_stored_ms), clock_wall_ms()) -
        device->rolled_ms;
    timestamp_format(rolled_from, time);
    if (device->rolled_ms > 0 && device->times.min < rolled_from &&
        device->held + device->fresh > device->capacity && (*count)++ < OVERFLOWS_SHOWN)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  "the ring of %s will overflow, and its rollups keep nothing from before %s; a "
                  "longer --rollups makes room",
                  device->id, time);
    if (device->has_rollups && overwritten > 0 && (*count)++ < OVERFLOWS_SHOWN)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  "the ring of %s holds %" PRId64 " points: %" PRId64
                  " stored points will be overwritten, and only their rollups stay; `ringstore "
                  "device resize` makes room",
                  device->id, device->capacity, overwritten);
    if (!device->has_rollups && surplus + overwritten > 0 && (*count)++ < OVERFLOWS_SHOWN)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                  "the ring of %s holds %" PRId64 " points and will overflow: %" PRId64
                  " stored points will be overwritten, and the first %" PRId64
                  " new ones left out; %s makes room",
                  device->id, device->capacity, overwritten, surplus,
                  device->held > 0 ? "`ringstore device resize`"
                                   : "--ring-pages, or the type's \"datafifo\",");
}

/* The points that come after all that their device has. */
static int64_t count_appended(const struct staged_device *device) {
    if (sorted_reach_back(device))
        return 0;
    return device->has_rollups ? device->fresh : MIN_OF(device->fresh, device->capacity);
}

static struct overflow warn_of_overflow(const struct staging *staging,
                                        const struct merging *merging) {
    struct overflow overflow = {0};
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next) {
        if (sorted_reach_back(device))
            continue;
        int64_t overwritten = MIN_OF(
            device->held, MAX_OF(0, device->held + count_appended(device) - device->capacity));
        int64_t surplus = device->is_sorted_apart ? device->fresh - count_appended(device)
                                                  : MAX_OF(0, device->count - device->capacity);
        warn_of_ring(device, overwritten, surplus, &overflow.rings);
        overflow.overwritten += overwritten;
        overflow.lost += overwritten;
    }
    for (const struct rewrite *task = merging->tasks; task < merging->tasks + merging->count;
         task++) {
        warn_of_ring(staging_find(staging, task->device), task->counts.dropped,
                     task->counts.surplus, &overflow.rings);
        overflow.lost += task->counts.dropped;
    }
    if (overflow.rings > OVERFLOWS_SHOWN)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "and so will %zu more rings",
                  overflow.rings - OVERFLOWS_SHOWN);
    return overflow;
}

/* Rows that are sorted in among stored ones are recorded by their rewrite. */
static bool record_appended(const struct staging *staging, struct mongo_link *link, int64_t count,
                            int64_t overwritten, struct error *error) {
    unsigned devices = HASH_COUNT(staging->devices);
    char detail[80];
    text_format(detail, sizeof detail, "%" PRId64 " points for %u device%s", count, devices,
                devices == 1 ? "" : "s");
    return audit_store(
        link,
        audit_document(&(struct audit_entry){.actor = terminal_actor(),
                                             .action = "import",
                                             .kind = "device",
                                             .id = devices == 1 ? staging->devices->id : "",
                                             .detail = detail,
                                             .loss.points = overwritten}),
        error);
}

static struct engine *start_engine(const struct staging *staging, const struct options *given,
                                   struct error *error) {
    char journal[PATH_MAX];
    text_format(journal, sizeof journal, "%s/journal", staging->folder);
    /* Room for a few pages of each device, whatever the number of points. */
    char memory[32];
    int64_t wanted = 32 * MIB + 128 * KIB * HASH_COUNT(staging->devices);
    text_format(memory, sizeof memory, "%" PRId64, (int64_t)MIN_OF(wanted, 256 * MIB));
    struct options options;
    /* The source is the durable copy, and pages are written only when full or at the end. */
    bool ok = (options_copy(&options, given) || FAIL_MEMORY(error)) &&
              options_set(&options, "journal_dir", journal, error) &&
              options_set(&options, "journal_max", "1GiB", error) &&
              options_set(&options, "journal_sync", "1h", error) &&
              options_set(&options, "memory_max", memory, error) &&
              options_set(&options, "flush_interval", "1h", error) &&
              (!staging->packs_pages || options_is_given(given, "page_encoding") ||
               options_set(&options, "page_encoding", "packed", error));
    struct engine *engine = ok ? engine_start(&options, INPUT_POINTS, &TERMINAL_LOG, error) : NULL;
    options_free(&options);
    return engine;
}

static int64_t count_of(struct feed *feed, enum counter counter) {
    return counter_get(engine_counters(feed->engine), counter);
}

static bool look(struct feed *feed, struct error *error) {
    int64_t done = count_of(feed, COUNTER_STORED) + count_of(feed, COUNTER_REPEATS) +
                   count_of(feed, COUNTER_REJECTED);
    if (done > feed->done)
        feed->moved_at = clock_steady_ms();
    feed->done = done;
    progress_show(&feed->progress, "Stored %" PRId64 " of %" PRId64 " points", done, feed->total);
    feed->stalled = clock_steady_ms() - feed->moved_at > PATIENCE_MS;
    if (feed->stalled)
        return FAIL(error, "nothing could be stored for a minute");
    return !interrupt_came() || FAIL(error, "interrupted");
}

static bool wait_a_little(struct feed *feed, struct error *error) {
    thread_sleep(POLL_MS);
    return look(feed, error);
}

static bool submit(struct feed *feed, const struct staged_point *staged, struct error *error) {
    struct staged_device *device = staged->device;
    struct point point = {.type = device->own_type
                                      ? device->own_type
                                      : types_named(engine_types(feed->engine), device->type->name),
                          .device = device->id,
                          .gateway = device->gateway,
                          .has_device_time = staged->has_device_time,
                          .row = staged->row,
                          .tags = device->tags};
    struct id_origin source;
    stpcpy(source.text, device->source);
    point.source = &source;
    if (!point.type)
        return FAIL(error, "the types file has changed meanwhile");
    while (!engine_submit_point(feed->engine, &point))
        if (!wait_a_little(feed, error))
            return false;
    /* A device is registered with its first point. */
    free(device->tags);
    device->tags = NULL;
    if (++feed->submitted % POINTS_BETWEEN_LOOKS != 0)
        return true;
    bool ok = look(feed, error);
    while (ok && count_of(feed, COUNTER_BACKLOG_BYTES) > BACKLOG_MAX)
        ok = wait_a_little(feed, error);
    return ok;
}

static bool submit_as_read(void *context, const struct staged_point *staged, struct error *error) {
    struct feed *feed = context;
    return staged->device->is_sorted_apart || staged->device->fresh == 0 ||
           duplicates_include(feed->duplicates, staged->number) || submit(feed, staged, error);
}

static bool submit_sorted(struct feed *feed, const struct staging *staging, struct error *error) {
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next)
        for (size_t i = device->is_sorted_apart
                            ? sorted_count(device) - (size_t)count_appended(device)
                            : 0;
             i < sorted_count(device); i++) {
            struct staged_point point = staging_point_at(staging, sorted_of(device)[i].offset);
            if (!submit(feed, &point, error))
                return false;
        }
    return true;
}

static enum exit_code feed_engine(struct feed *feed, struct staging *staging,
                                  struct store_report *report, struct error *error) {
    feed->moved_at = clock_steady_ms();
    bool ok =
        staging_read(staging, submit_as_read, feed, error) && submit_sorted(feed, staging, error);
    engine_flush(feed->engine);
    while (ok && count_of(feed, COUNTER_BACKLOG_BYTES) > 0)
        ok = wait_a_little(feed, error);
    progress_clear(&feed->progress);
    int64_t refused = count_of(feed, COUNTER_REJECTED);
    report->stored += count_of(feed, COUNTER_STORED);
    report->known += count_of(feed, COUNTER_REPEATS);
    if (!ok) {
        struct error cause = *error;
        error_set(error, "%s; run the same command again to store the rest", cause.message);
    } else if (refused > 0) {
        ok = FAIL(error, "%" PRId64 " points were refused; `ringstore rejects` says why", refused);
    }
    if (ok)
        return EXIT_DONE;
    return feed->stalled ? EXIT_UNREACHABLE : EXIT_PROBLEM;
}

static bool plan(struct staging *staging, struct mongo_link *link, struct feed *feed,
                 struct merging *merging, struct store_report *report, struct error *error) {
    struct progress progress = {0};
    bool ok =
        (!staging->merges || merging_prepare(staging, link, error)) &&
        duplicates_find(feed->duplicates, staging, link, progress_sink_of(&progress), error) &&
        sorting_run(staging, feed->duplicates, error);
    progress_clear(&progress);
    *report = (struct store_report){0, feed->duplicates->known, feed->duplicates->surplus};
    for (const struct staged_device *device = staging->devices; ok && device;
         device = device->hh.next) {
        feed->total += count_appended(device);
        report->surplus += sorted_reach_back(device) ? 0 : device->fresh - count_appended(device);
        report->rolled += MAX_OF(0, count_appended(device) - device->capacity);
    }
    return ok && merging_plan(merging, staging, link, report, error);
}

/* They must not overwrite what is not folded yet. */
static bool tell_brokers_of_rollups(const struct staging *staging, struct mongo_link *link,
                                    struct error *error) {
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next)
        if (device->gains_rollups)
            return lease_raise_epoch(link, false, &(int64_t){0}, error);
    return true;
}

enum exit_code staging_store(struct staging *staging, struct mongo_link *link,
                             const struct options *options, struct store_report *report,
                             struct error *error) {
    struct duplicates duplicates = {0};
    struct merging merging = {0};
    struct feed feed = {.duplicates = &duplicates};
    *report = (struct store_report){0};
    enum exit_code code =
        bundler_flush(&staging->files.bundler, error)
            ? exit_code_of(plan(staging, link, &feed, &merging, report, error), error)
            : EXIT_UNREACHABLE;
    struct overflow overflow =
        code == EXIT_DONE ? warn_of_overflow(staging, &merging) : (struct overflow){0};
    if (overflow.rings > 0 && (feed.total > 0 || merging.count > 0) && !staging->is_confirmed &&
        (overflow.lost > 0 || terminal_is_attended()) && !terminal_confirm(error))
        code = EXIT_PROBLEM;
    if (code == EXIT_DONE && !staged_files_check_age(&staging->files, error))
        code = EXIT_PROBLEM;
    if (code == EXIT_DONE)
        code = exit_code_of(merging_run(&merging, link, report, error), error);
    if (code == EXIT_DONE && feed.total > 0) {
        feed.engine = start_engine(staging, options, error);
        code = feed.engine ? feed_engine(&feed, staging, report, error) : EXIT_PROBLEM;
        staging->may_still_write = feed.engine && code != EXIT_DONE;
        if (feed.engine)
            (void)engine_stop(feed.engine);
        if (code == EXIT_DONE)
            code = exit_code_of(
                record_appended(staging, link, feed.total, overflow.overwritten, error), error);
    }
    if (code == EXIT_DONE)
        code = exit_code_of(tell_brokers_of_rollups(staging, link, error), error);
    merging_free(&merging);
    free(duplicates.left_out);
    return code;
}
