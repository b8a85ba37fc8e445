#include "cli/common/storing.h"

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/common/terminal.h"
#include "engine/admin/staging/duplicates.h"
#include "engine/engine.h"

#include <inttypes.h>
#include <unistd.h>

enum { WARNINGS_MAX = 10, POLL_MS = 2, POINTS_BETWEEN_LOOKS = 1024 };
#define PATIENCE_MS (60 * SECOND_MS)

struct feed {
    struct engine *engine;
    const struct duplicates *duplicates;
    int64_t total;
    int64_t done;
    int64_t moved_at;
    bool stalled;
    struct progress progress;
};

static bool warn_of_overflow(const struct staging *staging) {
    size_t count = 0;
    for (const struct staged_device *device = staging->devices; device; device = device->hh.next) {
        int64_t surplus = MAX_OF(0, device->count - device->capacity);
        int64_t overwritten = MAX_OF(0, device->held + device->fresh - device->capacity);
        if (surplus + overwritten > 0 && count++ < WARNINGS_MAX)
            log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING,
                      "the ring of %s holds %" PRId64 " points and will overflow: %" PRId64
                      " stored points will be overwritten, and the first %" PRId64
                      " new ones left out; %s makes room",
                      device->id, device->capacity, overwritten, surplus,
                      device->held > 0 ? "`ringstore device resize`"
                                       : "--ring-pages, or the type's \"datafifo\",");
    }
    if (count > WARNINGS_MAX)
        log_write(&TERMINAL_LOG, LOG_LEVEL_WARNING, "and so will %zu more rings",
                  count - WARNINGS_MAX);
    return count > 0;
}

static bool person_objects(void) {
    return isatty(STDIN_FILENO) && isatty(STDERR_FILENO) && !terminal_confirm();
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
              options_set(&options, "flush_interval", "1h", error);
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

static bool submit(void *context, const struct staged_point *staged, struct error *error) {
    struct feed *feed = context;
    if (duplicates_include(feed->duplicates, staged->number))
        return true;
    const struct staged_device *device = staged->device;
    struct point point = {types_named(engine_types(feed->engine), device->type->name),
                          device->id,
                          device->gateway,
                          0,
                          staged->has_device_time,
                          staged->row};
    if (!point.type)
        return FAIL(error, "the types file has changed meanwhile");
    while (!engine_submit_point(feed->engine, &point))
        if (!wait_a_little(feed, error))
            return false;
    return staged->number % POINTS_BETWEEN_LOOKS != 0 || look(feed, error);
}

static enum exit_code feed_engine(struct feed *feed, struct staging *staging,
                                  struct store_report *report, struct error *error) {
    feed->moved_at = clock_steady_ms();
    bool ok = staging_read(staging, submit, feed, error);
    engine_flush(feed->engine);
    while (ok && count_of(feed, COUNTER_BACKLOG_BYTES) > 0)
        ok = wait_a_little(feed, error);
    progress_clear(&feed->progress);
    int64_t refused = count_of(feed, COUNTER_REJECTED);
    report->stored = count_of(feed, COUNTER_STORED);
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

enum exit_code staging_store(struct staging *staging, struct mongo_link *link,
                             const struct options *options, struct store_report *report,
                             struct error *error) {
    struct duplicates duplicates = {0};
    struct progress progress = {0};
    enum exit_code code = bundler_flush(&staging->files.bundler, error)
                              ? exit_code_of(duplicates_find(&duplicates, staging, link,
                                                             progress_sink_of(&progress), error),
                                             error)
                              : EXIT_UNREACHABLE;
    progress_clear(&progress);
    *report = (struct store_report){0, duplicates.known, duplicates.surplus};
    struct feed feed = {.duplicates = &duplicates,
                        .total = staging->count - duplicates.known - duplicates.surplus};
    if (code == EXIT_DONE && warn_of_overflow(staging) && feed.total > 0 && person_objects()) {
        error_set(error, "nothing was stored");
        code = EXIT_PROBLEM;
    }
    if (code == EXIT_DONE && !staged_files_check_age(&staging->files, error))
        code = EXIT_PROBLEM;
    if (code == EXIT_DONE && feed.total > 0) {
        feed.engine = start_engine(staging, options, error);
        code = feed.engine ? feed_engine(&feed, staging, report, error) : EXIT_PROBLEM;
        staging->may_still_write = feed.engine && code != EXIT_DONE;
        if (feed.engine)
            (void)engine_stop(feed.engine);
    }
    free(duplicates.left_out);
    return code;
}
