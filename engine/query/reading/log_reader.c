#include "engine/query/reading/log_reader.h"

#include "base/text.h"
#include "base/thread.h"
#include "engine/memory/blocks/pending.h"
#include "engine/store/registry/journals.h"
#include "engine/store/registry/owners.h"

#include <stdlib.h>

enum { POLL_MS = 100, IDS_MAX = 4096 };

static bool read_runs(struct log_reader *reader, struct mongo_link *link, struct error *error) {
    struct broker_runs *runs = &reader->runs;
    size_t kept = 0;
    bool ok = runs_read(link, RUNS_OPEN, runs, error);
    for (size_t i = 0; ok && i < runs->count; i++) {
        runs->list[i].report.log_end = UINT64_MAX;
        if (!(reader->own && lineage_find(reader->own, runs->list[i].id)) &&
            !(reader->only_of_gone && run_is_alive(&runs->list[i])))
            runs->list[kept++] = runs->list[i];
    }
    runs->count = kept;
    return ok;
}

/* One that is silent will hardly be back in a moment. */
static bool may_catch_up(const struct log_reader *reader) {
    for (size_t i = 0; i < reader->runs.count; i++) {
        const struct broker_run *run = &reader->runs.list[i];
        if (!run->has_ended && run_silence_ms(run) <= SILENT_AFTER_MS &&
            (run->report.late.is_total || run->report.late.count > 0))
            return true;
    }
    return false;
}

static int compare_ids(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool read_window(struct log_reader *reader, struct mongo_link *link, const char *device,
                        bool is_alone, struct error *error) {
    size_t coming = is_alone ? 0 : MIN_OF(reader->coming_count, IDS_MAX);
    struct log_window *window = &reader->window;
    reader->ids.size = 0;
    bool ok = buffer_append(&reader->ids, &device, sizeof device);
    for (size_t i = 0; ok && i < coming; i++)
        ok = buffer_append(&reader->ids, &(const char *){reader->coming[i].id}, sizeof device);
    if (!ok)
        return FAIL_MEMORY(error);
    window->size_max = reader->size_max;
    window->id_count = coming + 1;
    qsort(reader->ids.data, window->id_count, sizeof device, compare_ids);
    window->ids = (const char *const *)(void *)reader->ids.data;
    text_format(window->low, sizeof window->low, "%s", device);
    return log_window_read(window, link, &reader->runs, error);
}

static bool is_whole(const struct log_window *window, const char *device) {
    return log_window_covers(window, device) &&
           !(window->is_cut && strcmp(window->high, device) == 0);
}

bool log_reader_load(struct log_reader *reader, struct mongo_link *link, const char *device,
                     struct error *error) {
    if (reader->is_loaded && is_whole(&reader->window, device))
        return true;
    bool ok = read_runs(reader, link, error);
    for (; ok && reader->patience_ms > 0 && may_catch_up(reader); reader->patience_ms -= POLL_MS) {
        thread_sleep(POLL_MS);
        ok = read_runs(reader, link, error);
    }
    bool is_alone = reader->coming_count == 0;
    ok = ok && read_window(reader, link, device, is_alone, error) &&
         (is_alone || is_whole(&reader->window, device) ||
          read_window(reader, link, device, true, error));
    reader->ticket = cache_ticket(reader->cache);
    return reader->is_loaded = ok;
}

void log_reader_close(struct log_reader *reader) {
    log_window_clear(&reader->window);
    runs_free(&reader->runs);
    buffer_free(&reader->ids);
    reader->is_loaded = false;
}

bool log_reader_is_any_late(const struct log_reader *reader) {
    for (size_t i = 0; !reader->only_of_gone && i < reader->runs.count; i++)
        if (run_is_late(&reader->runs.list[i], NULL))
            return true;
    return false;
}

bool log_reader_is_late(const struct log_reader *reader, const char *device,
                        const struct ring_location *location, const struct marks *marks) {
    for (size_t i = 0; !reader->only_of_gone && i < reader->runs.count; i++) {
        const struct broker_run *run = &reader->runs.list[i];
        if (run_is_late(run, device) &&
            (!run_is_late(run, NULL) || location->broker == id_hash(run->broker) ||
             marks_get(marks, run->id) > 0 || log_window_find(&reader->window, device).count > 0))
            return true;
    }
    return false;
}

/* A page drops a journal's mark once that journal is released past it. */
static bool find_covered(struct mongo_link *link, struct log_entries entries,
                         const struct newest_page *newest_page, struct marks *covered,
                         struct error *error) {
    bool ok = true;
    for (size_t i = 0; ok && newest_page->end > 0 && i < entries.count; i++)
        ok = marks_get(&newest_page->marks, entries.list[i]->point.journal) > 0 ||
             marks_set(covered, entries.list[i]->point.journal, 0) || FAIL_MEMORY(error);
    ok = ok && journals_look_up(link, covered, error);
    for (size_t i = 0; ok && i < newest_page->marks.count; i++)
        ok = marks_set(covered, newest_page->marks.list[i].journal,
                       newest_page->marks.list[i].position) ||
             FAIL_MEMORY(error);
    return ok;
}

bool log_reader_unstored(const struct log_reader *reader, struct mongo_link *link,
                         const char *device, const struct newest_page *newest_page,
                         struct buffer *points, struct marks *marks, struct error *error) {
    struct log_entries entries = log_window_find(&reader->window, device);
    struct marks covered = {0};
    bool ok = entries.count == 0 || find_covered(link, entries, newest_page, &covered, error);
    for (size_t i = 0; ok && i < entries.count; i++) {
        const struct log_point *point = &entries.list[i]->point;
        if (point->mark > marks_get(&covered, point->journal))
            ok = (pending_append_logged(points, point) &&
                  marks_set(marks, point->journal,
                            MAX_OF(point->mark, marks_get(marks, point->journal)))) ||
                 FAIL_MEMORY(error);
    }
    marks_free(&covered);
    return ok &&
           (is_whole(&reader->window, device) ||
            FAIL(error,
                 "more of its points wait in the log than one answer can hold; ask again later"));
}
