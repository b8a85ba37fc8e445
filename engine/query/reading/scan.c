#include "engine/query/reading/scan.h"
#include "base/clock.h"
#include "schema/time/period.h"
#include "schema/values/marker.h"
#include "schema/values/row.h"

#include <stdlib.h>

enum { ROWS_BETWEEN_LOOKS = 64, QUEUED_MAX = 64 };
/* The page headers of a ring with no more pages are read whole, whatever the range. */
enum { SHORT_RING_PAGES = 32 };

/* A page that is to be visited. */
struct queued {
    int64_t start;
    int64_t edge; /* the time at which it begins, in the direction of the scan */
    bool is_previous_lap;
    struct cached_page *page; /* a reference, or NULL while it has not been fetched */
};

struct walk {
    struct view *view;
    const struct scan *scan;
    const struct time_scan *timed; /* NULL for a scan by seq */
    int64_t low, high;             /* seq, both included */
    int64_t from, to;
    bool is_stopped;
    size_t fetch_size;
    size_t missing_count;
    size_t queued_count;
    struct queued *queue;
    size_t own_count; /* the view's own pages that have yet to be queued, the next one last */
    struct queued own[3];
};

static void check_deadline(struct view *view) {
    if (view->state == VIEW_OPEN && view->link && deadline_has_passed(view->sources->deadline))
        view->state = VIEW_TIMED_OUT;
}

static bool goes_on(struct walk *walk) {
    check_deadline(walk->view);
    walk->is_stopped = walk->is_stopped || walk->view->state != VIEW_OPEN ||
                       (walk->scan->has_enough && walk->scan->has_enough(walk->scan->context));
    return !walk->is_stopped;
}

static void visit_row(const struct walk *walk, int64_t seq, const uint8_t *row) {
    if ((walk->scan->takes_markers || !row_is_marker(row)) &&
        !walk->scan->visit(walk->scan->context, seq, row))
        walk->view->state = VIEW_OUT_OF_MEMORY;
    if (seq % ROWS_BETWEEN_LOOKS == 0)
        check_deadline(walk->view);
}

/* The page may change between its slices. */
static bool visit_stub_rows(void *context, const struct page *slice, struct error *error) {
    (void)error;
    const struct walk *walk = context;
    struct view *view = walk->view;
    const uint8_t *row = slice->rows.data;
    if (ring_oldest(view->location.shape, slice->end) > walk->low)
        view->partial = view->is_overtaken = true;
    for (int64_t index = 0; index < slice->row_count && view->state == VIEW_OPEN;
         index++, row += row_size(row)) {
        int64_t seq = page_seq_at(slice, view->location.shape, index);
        if (seq >= walk->low && seq <= walk->high && row_time(row) >= walk->from &&
            row_time(row) < walk->to)
            visit_row(walk, seq, row);
    }
    check_deadline(view);
    return view->state == VIEW_OPEN;
}

static void visit_stub(struct walk part, const struct page *stub, int64_t start) {
    struct view *view = part.view;
    struct page_reader reader = view_reader(view);
    if (!view_may_read(view))
        return;
    enum slices_outcome outcome =
        page_reader_visit(&reader, stub, part.low - start, part.high + 1 - start, visit_stub_rows,
                          &part, &view->cause);
    view->partial = view->partial || outcome == SLICES_DAMAGED;
    if (outcome == SLICES_STOPPED && view->state == VIEW_OPEN)
        view_lose_database(view);
}

enum slice_outcome scan_pass_slice(void *context, const struct slice *slice) {
    (void)context, (void)slice;
    return SLICE_TAKEN;
}

static void visit_slice(const struct walk *walk, struct slice slice) {
    const struct column_page *page = slice.page;
    const struct scan *scan = walk->scan;
    if (page->is_sorted) {
        slice.first = column_page_seek(page, slice.first, slice.past, walk->from);
        slice.past = column_page_seek(page, slice.first, slice.past, walk->to);
    }
    bool is_within = page->is_sorted || (page->time_min >= walk->from && page->time_max < walk->to);
    enum slice_outcome outcome =
        scan->take_slice && is_within && !page->has_markers && slice.first < slice.past
            ? scan->take_slice(scan->context, &slice)
            : SLICE_DECLINED;
    if (outcome == SLICE_OUT_OF_MEMORY)
        walk->view->state = VIEW_OUT_OF_MEMORY;
    uint8_t room[PLAIN_ROW_SIZE_MAX];
    for (size_t i = slice.first;
         outcome == SLICE_DECLINED && i < slice.past && walk->view->state == VIEW_OPEN; i++)
        if (page->times[i] >= walk->from && page->times[i] < walk->to)
            visit_row(walk, slice.first_seq + (int64_t)i, column_page_row(page, i, room));
}

static void visit_page(const struct walk *walk, const struct queued *queued, int64_t next_edge) {
    const struct cached_page *page = queued->page;
    int64_t low = MAX_OF(walk->low, page->first_seq);
    int64_t high = MIN_OF(walk->high, page->end - 1);
    walk->view->is_overtaken |= page->first_seq > MAX_OF(walk->low, queued->start);
    if (low > high)
        return;
    if (page->stub.is_stub)
        visit_stub((struct walk){.view = walk->view,
                                 .scan = walk->scan,
                                 .low = low,
                                 .high = high,
                                 .from = walk->from,
                                 .to = walk->to},
                   &page->stub, queued->start);
    else
        visit_slice(walk, (struct slice){.page = &page->points,
                                         .first = (size_t)(low - page->first_seq),
                                         .past = (size_t)(high + 1 - page->first_seq),
                                         .first_seq = page->first_seq,
                                         .next_edge = next_edge});
}

static struct page_request request_for(const struct view *view, const struct queued *queued) {
    struct page_request request = view_request(view, CACHED_PAGE);
    request.start = queued->is_previous_lap ? view->newest_start : queued->start;
    request.wants_previous_lap = queued->is_previous_lap;
    return request;
}

/* A page that is gone has been overwritten, unless it has expired or was deleted by hand. */
static void note_gone(const struct walk *walk, const struct queued *queued) {
    struct view *view = walk->view;
    if (view->link && view->location.shape.n > 0 && (walk->timed || queued->is_previous_lap))
        view->is_overtaken = true;
    else if (view->link)
        view->read_from = INT64_MIN;
}

/* Fetches the missing pages from this one on, as many as fit. Returns the index after the last. */
static size_t fetch_missing(struct walk *walk, size_t first) {
    struct page_request requests[QUEUED_MAX];
    size_t indexes[QUEUED_MAX + 1];
    size_t count = 0;
    for (size_t i = first; i < walk->queued_count; i++) {
        if (!walk->queue[i].page) {
            indexes[count] = i;
            requests[count++] = request_for(walk->view, &walk->queue[i]);
        }
    }
    indexes[count] = walk->queued_count;
    size_t done =
        count > 0 ? view_fetch(walk->view, requests, count, walk->scan->take_slice != NULL) : 0;
    for (size_t i = 0; i < count; i++) {
        struct queued *queued = &walk->queue[indexes[i]];
        if (i < done && !(queued->page = cache_retain(requests[i].result)) &&
            !requests[i].is_damaged)
            note_gone(walk, queued);
        page_request_clear(&requests[i]);
    }
    return indexes[done];
}

static bool reaches(struct walk *walk, int64_t edge) {
    const struct time_scan *timed = walk->timed;
    walk->is_stopped =
        walk->is_stopped || (timed && timed->reach && !timed->reach(walk->scan->context, edge));
    return goes_on(walk);
}

/* Visits the queued pages. The first that comes after them has this edge. Returns how many there
 * were. */
static size_t flush(struct walk *walk, int64_t next_edge) {
    size_t visited = 0;
    for (size_t i = 0, fetched = 0; i < walk->queued_count; i++) {
        struct queued *queued = &walk->queue[i];
        if (!walk->is_stopped && !queued->page && i >= fetched)
            fetched = fetch_missing(walk, i);
        int64_t edge = i + 1 < walk->queued_count ? queued[1].edge : next_edge;
        if (queued->page && goes_on(walk)) {
            visit_page(walk, queued, edge);
            visited++;
        }
        (void)reaches(walk, edge);
        cache_release(queued->page);
    }
    if (walk->missing_count > 0)
        walk->fetch_size = MIN_OF(2 * walk->fetch_size, QUEUED_MAX);
    walk->queued_count = walk->missing_count = 0;
    return visited;
}

/* Before a page with this edge is looked at. Pages in memory are visited at once, as they may make
 * the next one needless. */
static bool make_room(struct walk *walk, int64_t edge) {
    if (walk->missing_count == 0 || walk->missing_count >= walk->fetch_size ||
        walk->queued_count == QUEUED_MAX)
        (void)flush(walk, edge);
    return !walk->is_stopped;
}

static void enqueue(struct walk *walk, struct queued queued) {
    if (cache_retain(queued.page) == NULL) {
        struct page_request request = request_for(walk->view, &queued);
        queued.page = view_recall(walk->view, &request) ? request.result : NULL;
    }
    walk->missing_count += !queued.page;
    walk->queue[walk->queued_count++] = queued;
}

/* The view's pages that no page header tells of, by rising seq. Returns their number. */
static size_t list_own_pages(const struct walk *walk, struct queued own[3]) {
    const struct view *view = walk->view;
    struct ring_shape shape = view->location.shape;
    struct cached_page *newest = view->tail ? view->tail->newest : NULL;
    int64_t lap_before = view->newest_start - shape.m * shape.n;
    size_t count = 0;
    if (newest && shape.n > 0 && lap_before >= 0 && walk->low < lap_before + shape.m &&
        view->tail->previous_lap_max >= walk->from)
        own[count++] = (struct queued){
            .start = lap_before, .is_previous_lap = true, .page = view->previous_lap};
    if (newest && walk->low < newest->end && walk->high >= newest->first_seq)
        own[count++] = (struct queued){.start = newest->first_seq, .page = newest};
    if (view->pending)
        own[count++] = (struct queued){.start = view->pending->first_seq, .page = view->pending};
    return count;
}

static bool note_start(void *start, const bson_t *document, struct error *error) {
    (void)error;
    *(int64_t *)start = page_start_of(document);
    return true;
}

/* Where pages expire, the next one that exists may be far away. */
static int64_t find_next_start(struct view *view, int64_t start, int64_t last, int64_t step) {
    struct page_reader reader = view_reader(view);
    int64_t found = last + step;
    if ((last - start) / step >= 0 && view_may_read(view) &&
        !pages_find_between(&reader, start, last, 1, note_start, &found, &view->cause))
        view_lose_database(view);
    return found - ring_index_of(view->location.shape, found);
}

/* The full pages that start from `first` to `last`, in that order. */
static void visit_full_pages(struct walk *walk, int64_t first, int64_t last, int64_t step) {
    for (int64_t start = first; (last - start) / step >= 0 && make_room(walk, 0);) {
        enqueue(walk, (struct queued){.start = start});
        start += step;
        if (walk->missing_count >= walk->fetch_size && flush(walk, 0) == 0 && !walk->is_stopped)
            start = find_next_start(walk->view, start, last, step);
    }
}

void scan_seqs(struct view *view, int64_t low, int64_t high, bool rising, const struct scan *scan) {
    struct queued queue[QUEUED_MAX];
    struct walk walk = {.view = view,
                        .scan = scan,
                        .low = MAX_OF(low, view->oldest),
                        .high = MIN_OF(high, view->end - 1),
                        .from = INT64_MIN,
                        .to = INT64_MAX,
                        .fetch_size = scan->has_enough ? QUEUED_MAX / 4 : QUEUED_MAX,
                        .queue = queue};
    if (walk.low > walk.high)
        return;
    struct ring_shape shape = view->location.shape;
    size_t count = list_own_pages(&walk, walk.own);
    size_t older = count > 0 && walk.own[0].is_previous_lap;
    /* The page of the lap before the newest one is the newest page itself. */
    int64_t lowest = MAX_OF(walk.low - ring_index_of(shape, walk.low),
                            ring_oldest(shape, view->newest_start + shape.m));
    int64_t highest =
        MIN_OF(walk.high - ring_index_of(shape, walk.high), view->newest_start - shape.m);
    for (size_t turn = 0; turn <= count; turn++) {
        size_t place = rising ? turn : count - turn;
        if (place == older)
            visit_full_pages(&walk, rising ? lowest : highest, rising ? highest : lowest,
                             rising ? shape.m : -shape.m);
        else if (make_room(&walk, 0))
            enqueue(&walk, walk.own[place - (place > older)]);
    }
    (void)flush(&walk, 0);
}

static bool comes_before(const struct walk *walk, int64_t edge, int64_t other) {
    return walk->timed->newest_first ? edge > other : edge < other;
}

static void sort_own_pages(struct walk *walk) {
    struct queued own[3];
    for (size_t i = 0, count = list_own_pages(walk, own); i < count; i++) {
        int64_t time_min = own[i].page ? own[i].page->points.time_min : -UNBOUNDED;
        int64_t time_max =
            own[i].page ? own[i].page->points.time_max : walk->view->tail->previous_lap_max;
        if (time_max < walk->from || time_min >= walk->to)
            continue;
        own[i].edge = walk->timed->newest_first ? time_max : time_min;
        size_t place = walk->own_count++;
        for (; place > 0 && comes_before(walk, walk->own[place - 1].edge, own[i].edge); place--)
            walk->own[place] = walk->own[place - 1];
        walk->own[place] = own[i];
    }
}

/* Queues the view's own pages whose turn comes before this edge. */
static bool catch_up(struct walk *walk, int64_t edge) {
    while (walk->own_count > 0 && !comes_before(walk, edge, walk->own[walk->own_count - 1].edge) &&
           make_room(walk, walk->own[walk->own_count - 1].edge))
        enqueue(walk, walk->own[--walk->own_count]);
    return make_room(walk, edge);
}

/* The page headers of one turn of a scan by time. Those that reach `done_from` have had theirs. */
struct stage {
    struct walk *walk;
    int64_t from;
    int64_t done_from;
};

static bool belongs(const struct stage *stage, int64_t start, int64_t time_min, int64_t time_max) {
    const struct view *view = stage->walk->view;
    struct ring_shape shape = view->location.shape;
    return time_max >= stage->from && time_max < stage->done_from && time_min < stage->walk->to &&
           start < view->newest_start && start + shape.m > view->oldest &&
           (shape.n == 0 || start > view->newest_start - shape.m * shape.n);
}

static bool consider(void *context, const struct page_header *header) {
    struct walk *walk = ((struct stage *)context)->walk;
    const struct time_scan *timed = walk->timed;
    int64_t edge = timed->newest_first ? header->time_max : header->time_min;
    if (!belongs(context, header->start, header->time_min, header->time_max))
        return true;
    if (!catch_up(walk, edge) || (walk->queued_count == 0 && !reaches(walk, edge)))
        return false;
    enum page_choice choice =
        timed->choose ? timed->choose(walk->scan->context, header) : PAGE_READ;
    if (choice == PAGE_READ)
        enqueue(walk, (struct queued){.start = header->start, .edge = edge});
    if (choice == PAGE_STOP)
        (void)flush(walk, edge);
    walk->is_stopped = walk->is_stopped || choice == PAGE_STOP;
    return !walk->is_stopped;
}

/* Whether the list names a page that may have been deleted for its age. */
static bool is_outdated(const struct stage *stage, const struct cached_page_headers *headers) {
    const struct view *view = stage->walk->view;
    const struct listed_header *list = cached_headers_list(headers);
    int64_t now = view->location.retention_ms > 0 ? clock_wall_ms() : 0;
    for (size_t i = 0; now > 0 && view->link && i < cached_headers_count(headers); i++)
        if (list[i].time_max >= stage->from &&
            page_expiry(&view->location, list[i].time_max) <= now)
            return true;
    return false;
}

/* NULL if they must come straight from MongoDB. */
static struct cached_page_headers *find_headers(const struct stage *stage) {
    const struct walk *walk = stage->walk;
    struct view *view = walk->view;
    struct page_request request = view_request(view, CACHED_HEADERS);
    request.start = view->newest_start;
    request.end = view->tail->newest_page.end;
    request.from = stage->from;
    request.to = UNBOUNDED;
    if (!view_recall(view, &request)) {
        if (view->newest_start - view->oldest <= SHORT_RING_PAGES * view->location.shape.m) {
            request.from = -UNBOUNDED;
        } else if (walk->to <= view->tail->newest->points.time_min) {
            request.kind = CACHED_OLDER_HEADERS;
            request.to = walk->to;
        }
        (void)view_fetch(view, &request, 1, false);
    }
    if (request.result && is_outdated(stage, request.result))
        page_request_clear(&request);
    return request.result;
}

static void run_stage(struct stage *stage) {
    struct walk *walk = stage->walk;
    struct view *view = walk->view;
    struct cached_page_headers *headers = find_headers(stage);
    size_t count = headers ? cached_headers_count(headers) : 0;
    if (headers && headers->to >= walk->to)
        stage->from = MAX_OF(walk->from, headers->from);
    for (size_t i = 0; i < count && !walk->is_stopped; i++) {
        const struct listed_header *listed =
            &cached_headers_list(headers)[walk->timed->newest_first ? headers->falling[i] : i];
        if (belongs(stage, listed->start, listed->time_min, listed->time_max)) {
            bson_t room;
            struct page_header header = cached_header(headers, listed, &room);
            (void)consider(stage, &header);
        }
    }
    if (!headers && view_may_read(view)) {
        struct page_reader reader = view_reader(view);
        struct page_header_search search = {.from = stage->from,
                                            .to = walk->to,
                                            .after = view->oldest - view->location.shape.m,
                                            .before = view->newest_start,
                                            .newest_first = walk->timed->newest_first,
                                            .visit = consider,
                                            .context = stage};
        view->read_from = MIN_OF(view->read_from, stage->from);
        if (!pages_find_headers(&reader, &search, &view->cause) && !walk->is_stopped)
            view_lose_database(view);
    }
    cache_release(headers);
}

/* A scan that goes back from the newest point and ends early takes the page headers of ever longer
 * spans of time. Those are round, so that many devices ask for the same. */
static int64_t next_from(const struct walk *walk, int64_t done_from) {
    static const int64_t SPANS[] = {INT64_C(1) << 17, INT64_C(1) << 23, INT64_C(1) << 29};
    const struct column_page *newest = &walk->view->tail->newest->points;
    int64_t top = MIN_OF(walk->to, newest->time_min);
    for (size_t i = 0; walk->timed->ends_early && walk->timed->newest_first && top > -UNBOUNDED &&
                       i < COUNT_OF(SPANS);
         i++) {
        int64_t from = floor_to(top, SPANS[i]) - SPANS[i];
        if (from < done_from && SPANS[i] > newest->time_max - newest->time_min)
            return MAX_OF(from, walk->from);
    }
    return walk->from;
}

void scan_times(struct view *view, const struct time_scan *scan) {
    struct queued queue[QUEUED_MAX];
    struct walk walk = {
        .view = view,
        .scan = &scan->rows,
        .timed = scan,
        .low = view->oldest,
        .high = view->end - 1,
        .from = MAX_OF(scan->from, -UNBOUNDED),
        .to = MIN_OF(scan->to, UNBOUNDED),
        .queue = queue,
        .fetch_size = (size_t)MIN_OF(scan->points_wanted / view->location.shape.m + 1, QUEUED_MAX)};
    struct stage stage = {.walk = &walk, .from = INT64_MAX};
    int64_t past_all = scan->newest_first ? -INT64_MAX : INT64_MAX;
    sort_own_pages(&walk);
    while (view->newest_start > 0 && stage.from > walk.from && goes_on(&walk)) {
        stage.done_from = stage.from;
        stage.from = next_from(&walk, stage.done_from);
        run_stage(&stage);
        if (stage.from > walk.from && catch_up(&walk, stage.from))
            (void)flush(&walk, stage.from - 1);
    }
    (void)catch_up(&walk, past_all);
    (void)flush(&walk, past_all);
}
