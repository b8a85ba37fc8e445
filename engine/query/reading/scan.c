#include "engine/query/reading/scan.h"

#include "base/clock.h"
#include "engine/store/rings/picks.h"
#include "schema/values/document.h"

enum { ROWS_BETWEEN_LOOKS = 16, PAGES_CACHED_MAX = 512, CHOSEN_MAX = 64 };

struct walk {
    struct view *view;
    const struct scan *scan;
    int64_t low, high; /* seq, both included */
    int64_t from, to;
    bool stopped;
    size_t pages_cached;
    int64_t last_start; /* of the last page that came from MongoDB */
};

static void check_deadline(struct view *view) {
    if (view->state == VIEW_OPEN && view->link && deadline_has_passed(view->sources->deadline))
        view->state = VIEW_TIMED_OUT;
}

static bool goes_on(struct walk *walk) {
    check_deadline(walk->view);
    walk->stopped = walk->stopped || walk->view->state != VIEW_OPEN ||
                    (walk->scan->has_enough && walk->scan->has_enough(walk->scan->context));
    return !walk->stopped;
}

struct lap {
    struct walk *walk;
    int64_t low, high; /* seq, both included */
    bool is_sliced;    /* so the page may change between its slices */
};

static bool visit_rows(void *context, const struct page *slice, struct error *error) {
    (void)error;
    const struct lap *lap = context;
    const struct walk *walk = lap->walk;
    struct view *view = walk->view;
    const uint8_t *row = slice->rows.data;
    if (lap->is_sliced && ring_oldest(view->placement.shape, slice->end) > lap->low)
        view->partial = view->is_overtaken = true;
    for (int64_t index = 0; index < slice->row_count && view->state == VIEW_OPEN;
         index++, row += row_size(row)) {
        int64_t seq = page_seq_at(slice, view->placement.shape, index);
        if (seq >= lap->low && seq <= lap->high && row_time(row) >= walk->from &&
            row_time(row) < walk->to && !walk->scan->visit(walk->scan->context, seq, row))
            view->state = VIEW_OUT_OF_MEMORY;
        if (index % ROWS_BETWEEN_LOOKS == 0)
            check_deadline(view);
    }
    return view->state == VIEW_OPEN;
}

/* Visits the rows of one lap: the page's own, or those left from the lap before. */
static void visit_lap(struct walk *walk, const struct page *page, bool current) {
    struct view *view = walk->view;
    struct ring_shape shape = view->placement.shape;
    int64_t start = current ? page->start : page->start - shape.m * shape.n;
    struct lap lap = {walk, MAX_OF(walk->low, current ? start : page->end - shape.m * shape.n),
                      MIN_OF(walk->high, current ? page->end - 1 : start + shape.m - 1),
                      page->is_stub};
    struct page_reader reader = view_reader(view);
    if (lap.low > lap.high || (!current && shape.n == 0) || (page->is_stub && !view->link))
        return;
    enum slices_outcome outcome = page_reader_visit(
        &reader, page, lap.low - start, lap.high + 1 - start, visit_rows, &lap, &view->cause);
    view->partial = view->partial || outcome == SLICES_DAMAGED;
    if (outcome == SLICES_STOPPED && view->state == VIEW_OPEN)
        view_lose_database(view);
}

static struct cache_key key_of(const struct view *view, int64_t start) {
    return full_page_key(view->device, &view->placement, start, view->cache_generation);
}

static bool visit_document(void *context, const bson_t *document, struct error *error) {
    struct walk *walk = context;
    struct view *view = walk->view;
    struct page *page = &view->scratch;
    if (page_read(page, document, view->placement.shape, error)) {
        visit_lap(walk, page, true);
        /* A long scan would only push out what others come back to. */
        if (page->end - page->start == view->placement.shape.m && !page->is_stub &&
            !view->sources->shelved && walk->pages_cached++ < PAGES_CACHED_MAX)
            cache_put(view->sources->cache, key_of(view, page->start),
                      (struct cache_entry){page, sizeof *page, page->rows.data, page->rows.size,
                                           MIN_OF(page->expires_ms, clock_wall_ms() + CACHED_MS)});
    } else {
        view->partial = true;
    }
    walk->last_start = page->start;
    return goes_on(walk);
}

static bool visit_shelved(struct walk *walk, int64_t start) {
    const struct shelved *shelved = walk->view->sources->shelved;
    bson_t document;
    for (size_t at = 0; shelved && documents_next(&shelved->pages, &at, &document);)
        if (page_start_of(&document) == start) {
            (void)visit_document(walk, &document, &walk->view->cause);
            return true;
        }
    return false;
}

static bool visit_cached(struct walk *walk, int64_t start) {
    struct view *view = walk->view;
    struct page page;
    view->scratch.rows.size = 0;
    if (!cache_get(view->sources->cache, key_of(view, start), &page, &view->scratch.rows))
        return visit_shelved(walk, start);
    page.rows = view->scratch.rows;
    visit_lap(walk, &page, true);
    return true;
}

/* Returns the start of the next page down. */
static int64_t visit_prefetched(struct walk *walk, int64_t start, int64_t last) {
    const struct buffer *documents = &walk->view->prefetched;
    bson_t document;
    for (size_t at = 0; !walk->stopped && documents_next(documents, &at, &document);) {
        if (start >= last && page_start_of(&document) == start) {
            (void)visit_document(walk, &document, &walk->view->cause);
            start -= walk->view->placement.shape.m;
        }
    }
    return start;
}

/* The full pages that start from `first` to `last`, in that order. */
static void visit_full_pages(struct walk *walk, int64_t first, int64_t last, int64_t step) {
    struct view *view = walk->view;
    for (int64_t start = step < 0 ? visit_prefetched(walk, first, last) : first;
         (last - start) / step >= 0 && goes_on(walk);) {
        if (visit_cached(walk, start)) {
            start += step;
            continue;
        }
        if (!view->link)
            return;
        int64_t count = 1;
        while (count < PAGES_A_FETCH_MAX && count <= (last - start) / step &&
               !cache_has(view->sources->cache, key_of(view, start + count * step)))
            count++;
        /* Where pages expire, the next ones that exist may be far away. */
        int64_t until = view->placement.shape.n == 0 ? last : start + (count - 1) * step;
        walk->last_start = until;
        if (MIN_OF(start, until) < view->oldest + 2 * view->placement.shape.m)
            view->read_from = INT64_MIN;
        struct page_reader reader = view_reader(view);
        if (!pages_find_between(&reader, start, until, count, visit_document, walk, &view->cause) &&
            !walk->stopped)
            view_lose_database(view);
        start = walk->last_start - ring_index_of(view->placement.shape, walk->last_start) + step;
    }
}

static struct walk begin(struct view *view, const struct scan *scan, int64_t low, int64_t high) {
    return (struct walk){
        view, scan, MAX_OF(low, view->oldest), MIN_OF(high, view->end - 1), INT64_MIN, INT64_MAX};
}

void scan_seqs(struct view *view, int64_t low, int64_t high, bool rising, const struct scan *scan) {
    struct walk walk = begin(view, scan, low, high);
    if (walk.low > walk.high)
        return;
    struct ring_shape shape = view->placement.shape;
    /* The page of the lap before the newest one is the newest page itself. */
    int64_t lowest = MAX_OF(
        walk.low - ring_index_of(shape, walk.low),
        ring_oldest(shape, view->newest.start +
                               (view->newest.row_count > 0 || view->newest.is_stub ? shape.m : 0)));
    int64_t highest =
        MIN_OF(walk.high - ring_index_of(shape, walk.high), view->newest.start - shape.m);
    if (rising) {
        visit_lap(&walk, &view->newest, false);
        visit_full_pages(&walk, lowest, highest, shape.m);
    } else {
        visit_lap(&walk, &view->pending, true);
    }
    if (goes_on(&walk))
        visit_lap(&walk, &view->newest, true);
    if (!rising)
        visit_full_pages(&walk, highest, lowest, -shape.m);
    if (goes_on(&walk))
        visit_lap(&walk, rising ? &view->pending : &view->newest, rising);
}

struct time_walk {
    struct walk walk;
    const struct time_scan *scan;
    int64_t edge; /* the time at which the last outline begins, in the scan's direction */
    size_t fetch_size;
    size_t start_count;
    size_t arrived;             /* all before this have */
    int64_t starts[CHOSEN_MAX]; /* of the pages chosen and not yet fetched; -1 once one has
                                          come */
    int64_t edges[CHOSEN_MAX];
};

static bool reaches_on(struct time_walk *timed) {
    const struct time_scan *scan = timed->scan;
    while (timed->arrived < timed->start_count && timed->starts[timed->arrived] < 0)
        timed->arrived++;
    if (scan->reach && !scan->reach(scan->rows.context, timed->arrived < timed->start_count
                                                            ? timed->edges[timed->arrived]
                                                            : timed->edge))
        timed->walk.stopped = true;
    return goes_on(&timed->walk);
}

static bool visit_chosen(void *context, const bson_t *document, struct error *error) {
    struct time_walk *timed = context;
    int64_t start = page_start_of(document);
    for (size_t i = timed->arrived; i < timed->start_count; i++)
        if (timed->starts[i] == start)
            timed->starts[i] = -1;
    return visit_document(&timed->walk, document, error) && reaches_on(timed);
}

static void fetch_chosen(struct time_walk *timed) {
    struct view *view = timed->walk.view;
    struct page_reader reader = view_reader(view);
    if (timed->start_count > 0 && view->link) {
        if (pages_find_listed(&reader, timed->starts, timed->start_count, timed->scan->newest_first,
                              visit_chosen, timed, &view->cause))
            view->is_overtaken |=
                timed->arrived < timed->start_count && view->placement.shape.n > 0;
        else if (!timed->walk.stopped)
            view_lose_database(view);
    }
    timed->start_count = timed->arrived = 0;
}

static int64_t edge_of(const struct page_outline *outline, bool newest_first) {
    return newest_first ? outline->time_max : outline->time_min;
}

static bool consider_page(void *context, const struct page_outline *outline) {
    struct time_walk *timed = context;
    struct view *view = timed->walk.view;
    timed->edge = edge_of(outline, timed->scan->newest_first);
    if (!reaches_on(timed))
        return false;
    enum page_choice choice = timed->scan->choose(timed->scan->rows.context, outline);
    if (choice == PAGE_READ && !visit_cached(&timed->walk, outline->start)) {
        timed->edges[timed->start_count] = timed->edge;
        timed->starts[timed->start_count++] = outline->start;
    }
    if (timed->start_count >= timed->fetch_size || choice == PAGE_STOP) {
        fetch_chosen(timed);
        timed->fetch_size = MIN_OF(2 * timed->fetch_size, CHOSEN_MAX);
    }
    timed->walk.stopped = timed->walk.stopped || choice == PAGE_STOP || !view->link;
    return goes_on(&timed->walk);
}

/* In the order in which MongoDB would give them. */
static bool consider_shelved(struct time_walk *timed, const struct outline_search *search) {
    const struct buffer *documents = &timed->walk.view->sources->shelved->outlines;
    struct picks picks = {0};
    bson_t document;
    bool ok = true;
    for (size_t at = 0; ok && documents_next(documents, &at, &document);) {
        struct page_outline outline = page_outline_of(&document);
        int64_t edge = edge_of(&outline, search->newest_first);
        struct pick pick = {search->newest_first ? -edge : edge, outline.start, at - document.len};
        if (outline.time_max >= search->from && outline.time_min < search->to &&
            outline.start > search->after && outline.start < search->before)
            ok = buffer_append(&picks.list, &pick, sizeof pick);
    }
    if (!ok)
        timed->walk.view->state = VIEW_OUT_OF_MEMORY;
    picks_sort(picks_list(&picks), picks_count(&picks));
    for (size_t i = 0; ok && i < picks_count(&picks) &&
                       documents_next(documents, &picks_list(&picks)[i].offset, &document);
         i++) {
        struct page_outline outline = page_outline_of(&document);
        ok = consider_page(timed, &outline);
    }
    picks_free(&picks);
    timed->walk.stopped = timed->walk.stopped || !ok;
    return ok;
}

void scan_times(struct view *view, const struct time_scan *scan) {
    int64_t m = view->placement.shape.m;
    struct time_walk timed = {begin(view, &scan->rows, 0, INT64_MAX), scan, 0,
                              (size_t)MIN_OF(scan->points_wanted / m + 1, CHOSEN_MAX)};
    timed.walk.from = scan->from;
    timed.walk.to = scan->to;
    visit_lap(&timed.walk, &view->newest, false);
    visit_lap(&timed.walk, &view->newest, true);
    visit_lap(&timed.walk, &view->pending, true);
    if (!view->link || view->newest.start == 0 || !goes_on(&timed.walk))
        return;

    struct page_reader reader = view_reader(view);
    struct outline_search search = {scan->from,         scan->to,
                                    view->oldest - m,   view->newest.start,
                                    scan->newest_first, scan->wants_summaries,
                                    consider_page,      &timed};
    const struct shelved *shelved = view->sources->shelved;
    bool is_shelved = shelved && shelved->has_outlines && shelved->from <= scan->from &&
                      shelved->to >= scan->to &&
                      shelved_newest_start(shelved) == view->newest.start;
    if (!is_shelved)
        view->read_from = MIN_OF(view->read_from, scan->from);
    if (is_shelved ? consider_shelved(&timed, &search)
                   : pages_find_outlines(&reader, &search, &view->cause))
        fetch_chosen(&timed);
    else if (!timed.walk.stopped)
        view_lose_database(view);
}
