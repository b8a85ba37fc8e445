#include "engine/store/log/trim.h"

#include "engine/store/log/document.h"
#include "engine/store/log/feeds.h"
#include "schema/pages/collections.h"

enum { STEP_SIZE = 32 * 1024 * 1024 };

static uint64_t kept_for(const struct feed_record *feed, const struct broker_runs *runs) {
    uint64_t size = 0;
    for (size_t i = 0; i < runs->count; i++) {
        uint64_t from = runs->list[i].report.log_from;
        size += from - MIN_OF(from, feed_position_in(&feed->positions, &runs->list[i]));
    }
    return size;
}

static bool give_up(struct mongo_link *link, struct feed_record *feed, const struct log *log,
                    struct error *error) {
    if (!feed_note_lost(link, feed->name, error))
        return false;
    log_write(log, LOG_LEVEL_ERROR,
              "the feed %s has fallen further behind than log_max, and is given up", feed->name);
    return feed->is_lost = true;
}

static bool trim_run(struct mongo_link *link, const struct broker_run *run,
                     const struct feed_records *feeds, bool *has_more, struct error *error) {
    uint64_t bound = run->report.log_from;
    for (size_t i = 0; i < feeds->count; i++)
        if (!feeds->list[i].is_lost)
            bound = MIN_OF(bound, feed_position_in(&feeds->list[i].positions, run));
    if (bound <= run->trimmed)
        return true;
    *has_more = *has_more || bound > run->trimmed + STEP_SIZE;
    bound = MIN_OF(bound, run->trimmed + STEP_SIZE);
    bson_t *filter = bson_new();
    log_append_span(filter, run->id, 0, bound);
    return mongo_delete_all(link, COLLECTION_LOG, filter, error) &&
           run_note_trimmed(link, run->id, bound, error);
}

bool log_trim(struct mongo_link *link, uint64_t size_max, const struct log *log, bool *has_more,
              struct error *error) {
    struct broker_runs runs = {0};
    struct feed_records feeds = {0};
    bool is_due = false;
    bool ok = runs_read(link, RUNS_WITH_LOG, &runs, error);
    for (size_t i = 0; ok && i < runs.count; i++)
        is_due = is_due || runs.list[i].report.log_from > runs.list[i].trimmed;
    /* After the runs, so that a feed which is created meanwhile begins behind all that goes. */
    ok = ok && (!is_due || feeds_read(link, NULL, &feeds, error));
    for (size_t i = 0; ok && i < feeds.count; i++)
        ok = feeds.list[i].is_lost || kept_for(&feeds.list[i], &runs) <= size_max ||
             give_up(link, &feeds.list[i], log, error);
    *has_more = false;
    for (size_t i = 0; ok && i < runs.count; i++)
        ok = trim_run(link, &runs.list[i], &feeds, has_more, error);
    feeds_free(&feeds);
    runs_free(&runs);
    return ok;
}
