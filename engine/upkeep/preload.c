#include "engine/upkeep/preload.h"
#include "engine/query/fleet/device_list.h"
#include "engine/query/fleet/prefetch.h"
#include "engine/query/reading/scan.h"
#include "engine/query/reading/sources.h"
#include "schema/values/row.h"

/* Few devices at a time, as questions and writers must not wait for it. */
enum { POINTS = 1000, DEVICES_AT_ONCE = 64 };

static bool note_row(void *from, int64_t seq, const uint8_t *row) {
    (void)seq;
    *(int64_t *)from = MIN_OF(*(int64_t *)from, row_time(row));
    return true;
}

static enum slice_outcome note_slice(void *from, const struct slice *slice) {
    *(int64_t *)from = MIN_OF(*(int64_t *)from, slice->page->time_min);
    return SLICE_TAKEN;
}

static enum page_choice read_none(void *context, const struct page_header *header) {
    (void)context, (void)header;
    return PAGE_STOP;
}

static void probe(const void *context, const struct query_sources *sources, const char *device) {
    (void)context;
    struct view view;
    int64_t from = UNBOUNDED;
    struct scan scan = {.visit = note_row, .context = &from, .take_slice = note_slice};
    view_open(&view, sources, device);
    struct page_request rollups = view_request(&view, CACHED_ROLLUP_HEAD);
    if (view.state == VIEW_OPEN && view.location.has_rollups)
        (void)view_fetch(&view, &rollups, 1, false);
    scan_seqs(&view, view.end - POINTS, view.end, true, &scan);
    scan_times(&view, &(struct time_scan){.rows = scan,
                                          .from = floor_to(from, MINUTE_MS),
                                          .to = UNBOUNDED,
                                          .choose = read_none});
    page_request_clear(&rollups);
    view_close(&view);
}

static bool has_room(struct cache *cache) {
    struct cache_usage usage = cache_measure(cache);
    return usage.memory < usage.memory_limit / 2;
}

int64_t preload_run(void *context, struct background_job *job) {
    struct query_sources sources;
    struct device_list device_list = {.sources = &sources, .choice = &(struct device_choice){0}};
    struct error error;
    sources_gather(context, &job->link, NULL, 0, clock_steady_ms(), &sources);
    sources.reads_log = false;
    sources.deadline = NO_DEADLINE;
    for (bool ok = sources.link != NULL; ok && !device_list.is_done;) {
        ok = device_list_next(&device_list, &error);
        for (size_t i = 0, count = members_count(&device_list.records.members); ok && i < count;
             i += DEVICES_AT_ONCE)
            ok = job_goes_on(job) && has_room(sources.cache) &&
                 prefetch_run(&sources, 0, members_of(&device_list.records.members) + i,
                              MIN_OF(count - i, DEVICES_AT_ONCE), probe, NULL,
                              &error) == PREFETCH_DONE;
    }
    device_records_free(&device_list.records);
    return INT64_MAX / 2;
}
