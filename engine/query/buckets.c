#include "engine/query/buckets.h"

#include "engine/query/scan.h"
#include "schema/pages/summary.h"
#include "schema/values/json_text.h"

struct bucket {
    int64_t start;
    struct tallies tallies;
    bool lacks_fields;
    UT_hash_handle hh;
};

struct search {
    struct view *view;
    const struct request *request;
    struct bucket *buckets;
    struct bucket *current;
    size_t memory;
    int64_t cutoff; /* the first bucket left out */
};

static void free_bucket(struct bucket *bucket) {
    tallies_free(&bucket->tallies);
    free(bucket);
}

static int by_start(const struct bucket *a, const struct bucket *b) {
    return (a->start > b->start) - (a->start < b->start);
}

/* Tallies take more room than the text that they become. */
static size_t memory_limit(const struct search *search) {
    return 2 * search->view->sources->memory;
}

static void trim(struct search *search) {
    HASH_SORT(search->buckets, by_start);
    int64_t kept = 0;
    struct bucket *bucket;
    struct bucket *next;
    search->memory = 0;
    search->current = NULL;
    HASH_ITER (hh, search->buckets, bucket, next) {
        if (kept < search->request->limit && search->memory < memory_limit(search)) {
            kept++;
            search->memory += bucket->tallies.memory;
        } else {
            search->cutoff = MIN_OF(search->cutoff, bucket->start);
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's lists */
            HASH_DELETE(hh, search->buckets, bucket);
            free_bucket(bucket);
        }
    }
}

static int64_t start_of(const struct search *search, int64_t time) {
    return zone_span_start(search->request->zone, time, search->request->range.every_ms);
}

static bool admits(void *context, const struct tallies *tallies, const char *name) {
    struct search *search = context;
    if (!json_names_select(search->request->fields, name))
        return false;
    search->current->lacks_fields = tallies->memory >= view_fields_memory(search->view);
    return !search->current->lacks_fields;
}

/* Makes it current. NULL is then a bucket past the cutoff. False when out of memory. */
static bool open_bucket(struct search *search, int64_t start) {
    if (search->current && search->current->start == start)
        return true;
    if (HASH_COUNT(search->buckets) > 2 * search->request->limit ||
        search->memory > 2 * memory_limit(search))
        trim(search);
    HASH_FIND(hh, search->buckets, &start, sizeof start, search->current);
    if (search->current || start >= search->cutoff)
        return true;
    struct bucket *bucket = calloc(1, sizeof *bucket);
    if (!bucket)
        return false;
    bucket->start = start;
    bucket->tallies = (struct tallies){.admits = admits, .context = search};
    HASH_ADD(hh, search->buckets, start, sizeof start, bucket);
    if (HASH_WAS_ADDED(bucket))
        search->current = bucket;
    else
        free(bucket);
    return search->current != NULL;
}

static bool add_row(void *context, int64_t seq, const uint8_t *row) {
    (void)seq;
    struct search *search = context;
    if (!open_bucket(search, start_of(search, row_time(row))))
        return false;
    if (!search->current)
        return true;
    struct tallies *tallies = &search->current->tallies;
    size_t before = tallies->memory;
    bool ok = tallies_add_row(tallies, row);
    search->memory += tallies->memory - before;
    return ok;
}

static bool add_summary(void *context, const char *name, struct statistics numbers) {
    struct search *search = context;
    struct tallies *tallies = &search->current->tallies;
    size_t before = tallies->memory;
    if (numbers.count > 0 && !tallies_merge(tallies, name, numbers))
        search->view->state = VIEW_OUT_OF_MEMORY;
    search->memory += tallies->memory - before;
    return true;
}

static enum page_choice choose_page(void *context, const struct page_outline *outline) {
    struct search *search = context;
    const struct range *range = &search->request->range;
    if (outline->time_min < range->low || outline->time_min >= range->high)
        return PAGE_READ;
    int64_t start = start_of(search, outline->time_min);
    if (start >= search->cutoff)
        return PAGE_STOP;
    if (outline->start < search->view->oldest || outline->time_max >= range->high ||
        outline->time_max < range->low || start_of(search, outline->time_max) != start ||
        !summary_is_known(outline->document) || !open_bucket(search, start))
        return PAGE_READ;
    if (search->current && !summary_visit(outline->document, add_summary, search))
        search->view->partial = true;
    return PAGE_SKIP;
}

bool buckets_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                  struct answer *answer) {
    struct search search = {.view = view, .request = request, .cutoff = INT64_MAX};
    scan_times(view, &(struct time_scan){{add_row, NULL, &search},
                                         request->range.low,
                                         request->range.high,
                                         false,
                                         true,
                                         LIMIT_MAX,
                                         choose_page});
    trim(&search);
    bool ok = true;
    for (const struct bucket *bucket = search.buckets; ok && bucket; bucket = bucket->hh.next) {
        if (bucket->lacks_fields)
            view_leave_out_fields(view);
        ok = sink->bucket(sink->context, bucket->start, &bucket->tallies);
    }
    HASH_DESTROY(search.buckets, free_bucket);
    struct range rest = request->range;
    rest.low = search.cutoff;
    if (search.cutoff != INT64_MAX)
        cursor_format(&rest, view->placement.version, answer->next);
    return ok;
}
