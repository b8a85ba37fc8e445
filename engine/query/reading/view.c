#include "engine/query/reading/view.h"

#include <string.h>

#include "engine/memory/blocks/point_filter.h"
#include "engine/store/rings/page_search.h"
#include "engine/store/rings/rings.h"
#include "schema/time/period.h"
#include "schema/values/document.h"

/* Twice what the rollup thread lets wait. */
enum { UNFOLDED_TOLERATED = 8192 };

struct opening {
    struct view *view;
    const struct newest_page *head; /* the tail's, or else the block's */
    bool placed;
    struct point_filter filter;
    struct log_reader *log_reader; /* NULL if the log is not read */
    const struct buffer *points;   /* the block's, with those of the log among them */
    size_t first;                  /* the offset of the first that the ring does not have */
    struct buffer merged;
};

void view_lose_database(struct view *view) {
    view->link = NULL;
    view->partial = true;
}

struct page_reader view_reader(const struct view *view) {
    return (struct page_reader){view->link, view->device, &view->location,
                                view->sources->reply_max};
}

size_t fields_memory_of(size_t answer_memory) {
    return MAX_OF(4 * answer_memory, 2 * MIB);
}

size_t view_fields_memory(const struct view *view) {
    return fields_memory_of(view->sources->memory);
}

void view_advise(struct view *view, const char *advice) {
    view->partial = true;
    view->advice = advice;
    error_set(&view->cause, "%s", advice);
}

void view_leave_out_fields(struct view *view) {
    view_advise(view,
                "some fields are left out, as there are too many or they are too large for one "
                "answer; name those that you need in \"fields\"");
}

bool view_may_read(struct view *view) {
    if (view->link && view->sources->misses && view->state == VIEW_OPEN)
        view->state = VIEW_MISSED;
    return view->link && view->state == VIEW_OPEN;
}

struct page_request view_request(const struct view *view, enum cached_kind kind) {
    return (struct page_request){.kind = kind, .device = view->device, .location = view->location};
}

/* An older head of the rollups will do while the ring has all points that are not folded into it.
 */
static bool is_recent_enough(const struct view *view, const struct rollup_head *head) {
    return view->location.retention_ms == 0 && head->through >= view->oldest &&
           view->end - head->through < UNFOLDED_TOLERATED;
}

static bool answers(const struct view *view, const struct page_request *request,
                    const struct cache_item *item) {
    const struct query_sources *sources = view->sources;
    const struct cached_page_headers *headers = (const void *)item;
    bool is_fresh = !view->link || item->ticket > MAX_OF(sources->rings_since, view->writes_since);
    bool is_of_ring = is_fresh || item->ticket > sources->rings_since;
    switch (request->kind) {
    case CACHED_TAIL:
        return is_fresh && ((const struct cached_tail *)item)->newest_page.end >= request->start;
    case CACHED_ROLLUP_HEAD:
        return is_fresh ||
               (is_of_ring &&
                is_recent_enough(view, &((const struct cached_rollup_head *)item)->head));
    case CACHED_HEADERS:
    case CACHED_OLDER_HEADERS:
        return is_of_ring && headers->from <= request->from && headers->to >= request->to &&
               headers->before >= request->start &&
               headers->before <= request->start + view->location.shape.m;
    default:
        return is_of_ring || request->kind == CACHED_PAGE;
    }
}

static void count_read(const struct view *view, size_t size) {
    if (view->sources->read_size)
        *view->sources->read_size += size;
}

bool view_recall(const struct view *view, struct page_request *request) {
    struct cache_item *item =
        request->result ? NULL : cache_get(view->sources->cache, page_request_key(request));
    if (item && answers(view, request, item)) {
        request->result = item;
        count_read(view, item->size);
    } else if (item && request->kind == CACHED_TAIL && !request->known &&
               item->ticket > view->sources->rings_since &&
               ((struct cached_tail *)item)->newest_page.end >= request->start) {
        request->known = (struct cached_tail *)item;
        request->end = request->known->newest_page.end;
    } else {
        cache_release(item);
    }
    return request->result != NULL;
}

/* Returns how many are left without a result. */
static size_t recall_all(const struct view *view, struct page_request *requests, size_t count) {
    size_t missing = 0;
    for (size_t i = 0; i < count; i++)
        missing += !view_recall(view, &requests[i]);
    return missing;
}

static void note_misses(struct view *view, struct page_request *requests, size_t count) {
    /* The page source takes no request twice. */
    if (view->state != VIEW_OPEN)
        return;
    view->state = VIEW_MISSED;
    for (size_t i = 0; i < count; i++)
        if (!requests[i].result &&
            buffer_append(view->sources->misses, &requests[i], sizeof *requests))
            requests[i].known = NULL;
}

/* Returns whether the source was cut short. */
static bool read_missing(struct view *view, struct page_request *requests, size_t count,
                         bool wants_columns) {
    const struct query_sources *sources = view->sources;
    /* A long scan would only push out what others come back to. */
    bool caches = requests->kind != CACHED_PAGE ||
                  view->cached_size < cache_measure(sources->cache).memory_limit / 4;
    struct page_source source = {.link = view->link,
                                 .cache = caches ? sources->cache : NULL,
                                 .reply_max = sources->reply_max,
                                 .size_max = view_fields_memory(view),
                                 .wants_columns = wants_columns};
    struct page_request *missing = reallocarray(NULL, count, sizeof *missing);
    size_t missing_count = 0;
    for (size_t i = 0; missing && i < count; i++)
        if (!requests[i].result)
            missing[missing_count++] = requests[i];
    if (!missing)
        view->state = VIEW_OUT_OF_MEMORY;
    else if (!page_source_fetch(&source, missing, missing_count, &view->cause))
        view_lose_database(view);
    for (const struct page_request *done = missing; done < missing + missing_count; done++) {
        struct page_request *request = requests;
        while (request->start != done->start)
            request++;
        *request = *done;
        view->partial = view->partial || done->is_damaged;
        view->cause = done->is_damaged ? source.damage : view->cause;
    }
    view->cached_size += source.size;
    count_read(view, source.size);
    free(missing);
    return source.is_cut;
}

size_t view_fetch(struct view *view, struct page_request *requests, size_t count,
                  bool wants_columns) {
    const struct query_sources *sources = view->sources;
    if (recall_all(view, requests, count) == 0 || !view->link)
        return count;
    if (sources->misses) {
        note_misses(view, requests, count);
        return count;
    }
    if (sources->on_miss.handle) {
        sources->on_miss.handle(sources->on_miss.context);
        if (recall_all(view, requests, count) == 0)
            return count;
    }
    if (!read_missing(view, requests, count, wants_columns) || count == 1)
        return count;
    size_t done = 0;
    while (done < count && requests[done].result)
        done++;
    return done > 0 ? done : view_fetch(view, requests, 1, wants_columns);
}

static bool take_record(void *context, const bson_t *record, struct error *error) {
    (void)error;
    struct opening *opening = context;
    opening->placed = ring_location_read(&opening->view->location, record);
    opening->view->state =
        bson_has_field(record, DEVICE_FROZEN) && !opening->view->sources->reads_frozen ? VIEW_FROZEN
                                                                                       : VIEW_OPEN;
    return true;
}

struct log_reader log_reader_for(const struct query_sources *sources) {
    return (struct log_reader){.own = sources->lineage,
                               .cache = sources->cache,
                               .size_max = fields_memory_of(sources->memory),
                               .only_of_gone = sources->reads_frozen,
                               .patience_ms = sources->log_patience_ms};
}

static void fail_log(struct view *view) {
    if (view->cause.code == ERROR_MEMORY)
        view->state = VIEW_OUT_OF_MEMORY;
    else if (error_is_outage(&view->cause) && view->cause.code != ERROR_NEWER)
        view_lose_database(view);
    else
        view_advise(view, "some of its points in the log cannot be read, or are too many for now");
}

/* A run that only notes what the cache lacks can do without the points. */
static void load_log(struct opening *opening, struct log_reader *reader) {
    struct view *view = opening->view;
    if (!view->sources->reads_log || !view->link)
        return;
    if (!view->sources->misses && log_reader_load(reader, view->link, view->device, &view->cause))
        opening->log_reader = reader;
    else if (!view->sources->misses)
        fail_log(view);
    view->writes_since = MAX_OF(view->writes_since, reader->ticket);
}

/* Leaves `placed` false when the device has no ring in MongoDB. */
static void find_location(struct opening *opening) {
    struct view *view = opening->view;
    const struct block_snapshot *block = &view->sources->block;
    view->location = block->found ? block->ring.location : (struct ring_location){.shape = {1, 0}};
    opening->placed = block->ring.placed;
    const struct device_record *record = view->sources->record;
    struct device_record mirrored;
    if (!opening->placed && !record && view->sources->mirror &&
        mirror_find(view->sources->mirror, view->device, view->link != NULL, &mirrored))
        record = &mirrored;
    if (!opening->placed && record && record->is_placed) {
        view->location = record->location;
        opening->placed = true;
    }
    if (opening->placed || record || !view_may_read(view))
        return;
    view->state = VIEW_UNKNOWN_DEVICE;
    if (!mongo_find(view->link, COLLECTION_DEVICES, BCON_NEW("_id", BCON_UTF8(view->device)), NULL,
                    take_record, opening, &view->cause))
        view_lose_database(view);
    struct log_entries logged = opening->log_reader
                                    ? log_window_find(&opening->log_reader->window, view->device)
                                    : (struct log_entries){0};
    if (!opening->placed && !block->found && logged.count > 0)
        view->location.shape = logged.list[0]->point.type->shape;
    if (view->state == VIEW_UNKNOWN_DEVICE &&
        (block->count > 0 || logged.count > 0 || view->partial))
        view->state = VIEW_OPEN;
}

/* The request's `start` is how far the block has seen the ring come. */
static void find_tail(struct opening *opening, int64_t reached) {
    static const struct newest_page EMPTY = {0};
    struct view *view = opening->view;
    const struct ring_state *ring = &view->sources->block.ring;
    struct page_request request = view_request(view, CACHED_TAIL);
    request.start = reached;
    request.end = MAX_OF(view->location.end_seen, ring->placed ? ring->newest_page.end : 0);
    if ((opening->placed || !view->link) && view->state == VIEW_OPEN)
        (void)view_fetch(view, &request, 1, true);
    if (request.is_damaged)
        view_lose_database(view);
    request.start = ring->newest_page.end;
    if (!view->link)
        (void)view_recall(view, &request);
    cache_release(view->tail);
    cache_release(view->previous_lap);
    view->tail = cache_retain(request.result);
    view->previous_lap = cache_retain(request.previous_lap);
    opening->head =
        view->tail ? &view->tail->newest_page : (view->link ? &EMPTY : &ring->newest_page);
    page_request_clear(&request);
}

/* The offset of the block's first point that the ring does not have. */
static size_t find_unstored(const struct opening *opening) {
    const struct query_sources *sources = opening->view->sources;
    const struct buffer *points = &sources->block.points;
    uint64_t mark = sources->lineage ? lineage_covered(sources->lineage, &opening->head->marks) : 0;
    size_t first = 0;
    while (first < points->size && pending_mark(pending_at(points, first)) <= mark)
        first += pending_size(pending_at(points, first));
    return first;
}

/* By arrival, but the block's stored points stay in front. */
static bool merge_points(struct opening *opening, const struct buffer *logged) {
    const struct buffer *own = opening->points;
    struct buffer *merged = &opening->merged;
    merged->size = 0;
    bool ok = buffer_append(merged, own->data, opening->first);
    for (size_t ours = opening->first, theirs = 0;
         ok && (ours < own->size || theirs < logged->size);) {
        bool is_ours = theirs == logged->size ||
                       (ours < own->size &&
                        pending_at(own, ours)->arrival_ms < pending_at(logged, theirs)->arrival_ms);
        const struct pending *point = is_ours ? pending_at(own, ours) : pending_at(logged, theirs);
        ok = buffer_append(merged, point, pending_size(point));
        *(is_ours ? &ours : &theirs) += pending_size(point);
    }
    opening->points = merged;
    return ok;
}

/* For the tail that has just been found. */
static void find_pending(struct opening *opening) {
    struct view *view = opening->view;
    struct buffer logged = {0};
    opening->points = &view->sources->block.points;
    opening->first = find_unstored(opening);
    if (!opening->log_reader || !view->link || view->state != VIEW_OPEN)
        return;
    if (!log_reader_unstored(opening->log_reader, view->link, view->device, opening->head, &logged,
                             &view->logged_marks, &view->cause))
        fail_log(view);
    else if (!view->partial && log_reader_is_late(opening->log_reader, view->device,
                                                  &view->location, &opening->head->marks))
        view_advise(view, BROKER_IS_LATE);
    if (logged.size > 0 && !merge_points(opening, &logged))
        view->state = VIEW_OUT_OF_MEMORY;
    buffer_free(&logged);
}

static void find_originals(struct opening *opening) {
    struct view *view = opening->view;
    struct suspects suspects =
        pending_find_suspects(opening->points, opening->first, opening->head->latest_ms);
    struct page_reader reader = view_reader(view);
    const struct block_snapshot *block = &view->sources->block;
    opening->filter = point_filter_of(view->location.shape,
                                      block->found ? block->ring.location.interval_ms
                                                   : view->location.interval_ms,
                                      opening->head);
    opening->filter.checks_repeats = suspects.any;
    if (!suspects.any_stored || !opening->placed || !view_may_read(view))
        return;
    if (!ring_load_recent(&reader, opening->head->end, &suspects, &opening->filter.repeats,
                          &view->cause)) {
        view_lose_database(view);
    } else if (view->location.shape.n > 0) {
        /* A writer may have dropped a repeat and overwritten its original since the first look. */
        find_tail(opening, INT64_MAX);
        find_pending(opening);
    }
}

/* The filter looks at these to judge a marker. */
static bool copy_unfilled_page(const struct view *view, struct buffer *rows) {
    const struct cached_page *page = view->tail ? view->tail->newest : NULL;
    bool ok = true;
    uint8_t room[PLAIN_ROW_SIZE_MAX];
    for (size_t i = 0; ok && page && i < page->points.count; i++) {
        const uint8_t *row = column_page_row(&page->points, i, room);
        ok = buffer_append(rows, row, row_size(row));
    }
    return ok;
}

/* The points that have been written since the block was copied are the ring's newest. They may have
 * come after the look for originals, or be overwritten already. */
static bool remember_written(struct opening *opening, size_t first) {
    const struct buffer *points = opening->points;
    struct repeats *repeats = &opening->filter.repeats;
    repeats->latest_ms = opening->head->latest_ms;
    repeats->newest_ms = opening->head->newest_ms;
    bool ok = true;
    for (size_t at = 0; ok && opening->filter.checks_repeats && at < first;
         at += pending_size(pending_at(points, at))) {
        const struct pending *point = pending_at(points, at);
        ok = repeats_add_again(repeats, opening->head->end, point->row, point->occurrence);
    }
    return ok;
}

/* Numbers the block's points as a writer would. */
static bool add_pending(struct opening *opening) {
    struct view *view = opening->view;
    const struct block_snapshot *block = &view->sources->block;
    const struct buffer *points = opening->points;
    size_t first = opening->first;
    int64_t left_out = first == 0 ? block->left_out : 0;
    int64_t start = view->stored_end + left_out;
    struct newest_page ring = {.end = start};
    if (left_out == 0)
        ring = (struct newest_page){.end = start,
                                    .latest_ms = opening->head->latest_ms,
                                    .newest_ms = opening->head->newest_ms,
                                    .has_ended = opening->head->has_ended};
    bool ok = remember_written(opening, first) &&
              (!pending_has_marker(points, first) || copy_unfilled_page(view, &ring.rows)) &&
              buffer_reserve(&ring.rows, points->size - first);
    size_t stored_size = ring.rows.size;
    for (size_t at = first; ok && at < points->size;) {
        const struct pending *point = pending_at(points, at);
        bool is_foreign =
            view->sources->owners &&
            owners_differ(view->sources->owners, point->gateway, view->location.gateway);
        enum filtered outcome =
            is_foreign ? FILTERED_NOTHING : point_filter_offer(&opening->filter, &ring, point);
        ok = outcome != FILTERED_OUT_OF_MEMORY;
        at += outcome == FILTERED_SILENCE ? 0 : pending_size(point);
    }
    view->end = ring.end;
    ring.latest_ms = MAX_OF(ring.latest_ms, view->location.heard_ms);
    view->silent_from = point_filter_silent_from(&opening->filter, &ring);
    ok =
        ok && (ring.end == start ||
               (view->pending = cached_page_create(&view->location, 0, ring.rows.data + stored_size,
                                                   start, ring.end - start, true)));
    buffer_free(&ring.rows);
    return ok;
}

void view_open(struct view *view, const struct query_sources *sources, const char *device) {
    const struct block_snapshot *block = &sources->block;
    *view = (struct view){.sources = sources,
                          .link = sources->link,
                          .device = device,
                          .asked_from = -UNBOUNDED,
                          .read_from = INT64_MAX,
                          .writes_since = sources->writes_since,
                          .partial = sources->behind || !sources->link || block->left_out > 0};
    struct opening opening = {.view = view};
    int64_t reached = block->ring.placed || !view->link ? block->ring.newest_page.end : 0;
    struct log_reader own_reader;
    bool reads_alone = sources->reads_log && !sources->log_reader;
    if (reads_alone)
        own_reader = log_reader_for(sources);
    load_log(&opening, reads_alone ? &own_reader : sources->log_reader);
    find_location(&opening);
    find_tail(&opening, reached);
    find_pending(&opening);
    find_originals(&opening);
    view->newest_start = view->tail && view->tail->newest ? view->tail->newest->first_seq : 0;
    view->stored_end = ring_end_after_expiry(opening.head, view->location.shape,
                                             MAX_OF(view->location.end_seen, reached));
    /* A new primary can briefly show less than the old one had confirmed. */
    view->partial = view->partial || view->stored_end < reached;
    if (!add_pending(&opening))
        view->state = VIEW_OUT_OF_MEMORY;
    view->oldest = ring_oldest(view->location.shape, view->end);
    if (!opening.placed)
        view->link = NULL;
    repeats_free(&opening.filter.repeats);
    buffer_free(&opening.merged);
    if (reads_alone)
        log_reader_close(&own_reader);
}

void view_widen(struct view *view) {
    view->oldest =
        ring_oldest(view->location.shape, view->pending ? view->pending->first_seq : view->end);
}

bool view_was_overtaken(struct view *view) {
    struct ring_shape shape = view->location.shape;
    /* A page that the view's own pending points fill replaces only what it counts as gone. */
    int64_t harmless =
        MAX_OF(view->newest_start, MIN_OF(view->end, view->oldest + shape.m * shape.n) - shape.m);
    bool found = false;
    if (view->state == VIEW_OPEN && view->is_overtaken)
        return true;
    if (view->state != VIEW_OPEN || view->read_from == INT64_MAX ||
        ring_lap_of(shape, view->end + shape.m) == 0 || !view_may_read(view))
        return false;
    struct page_reader reader = view_reader(view);
    bool is_older = false;
    if (!pages_any_after(&reader, harmless, &found, &view->cause) ||
        (found && !pages_oldest_ends_before(&reader, view->read_from, &is_older, &view->cause)))
        view_lose_database(view);
    view->read_from = INT64_MAX;
    return view->is_overtaken = found && !is_older && view->link;
}

void view_close(struct view *view) {
    cache_release(view->tail);
    cache_release(view->previous_lap);
    cache_release(view->pending);
    marks_free(&view->logged_marks);
    view->tail = NULL;
    view->previous_lap = view->pending = NULL;
}
