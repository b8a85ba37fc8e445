#include "engine/query/tiers/rollup_reader.h"

#include <string.h>

#include "base/clock.h"
#include "engine/query/reading/scan.h"
#include "engine/store/rings/picks.h"
#include "engine/store/rings/skipped.h"

#define STILL_BUILDING "its rollups are still being built; ask again later"

enum { UNFOLDED_POINTS_A_FETCH = 10000 };

static struct rollup_store store_of(const struct view *view) {
    return (struct rollup_store){view->link, view->device};
}

void rollup_reader_fail(struct rollup_reader *rollup_reader, const struct error *error) {
    struct view *view = rollup_reader->view;
    if (error->code == ERROR_MEMORY)
        view->state = VIEW_OUT_OF_MEMORY;
    else if (error->code == ERROR_DAMAGED || error->code == ERROR_NEWER)
        view_advise(view, "some of its rollups cannot be read; run `ringstore verify`");
    else
        view_lose_database(view);
    view->cause = *error;
}

/* The view tells of a failure. */
static void read_head(struct rollup_reader *rollup_reader) {
    struct view *view = rollup_reader->view;
    struct page_request request = view_request(view, CACHED_ROLLUP_HEAD);
    (void)view_fetch(view, &request, 1, false);
    const struct cached_rollup_head *cached = request.result;
    struct error cause = request.is_damaged ? view->cause : (struct error){0};
    if (request.is_damaged)
        rollup_reader_fail(rollup_reader, &cause);
    else if (cached && cached->head.revision > 0 &&
             !rollup_head_copy(&rollup_reader->head, &cached->head))
        view->state = VIEW_OUT_OF_MEMORY;
    page_request_clear(&request);
}

static bool note_time(void *time, int64_t seq, const uint8_t *row) {
    (void)seq;
    *(int64_t *)time = row_time(row);
    return true;
}

/* If that point is gone, it is UNBOUNDED, and a horizon is only later than it need be. */
static int64_t find_oldest_time(struct view *view) {
    int64_t oldest_ms = UNBOUNDED;
    int64_t read_from = view->read_from;
    scan_seqs(view, view->oldest, view->oldest, true,
              &(struct scan){.visit = note_time, .context = &oldest_ms, .takes_markers = true});
    view->read_from = read_from;
    return oldest_ms;
}

/* The time of the oldest point is no later, and this is known without reading its page. */
static int64_t bound_oldest_time(const struct view *view) {
    struct ring_shape shape = view->location.shape;
    bool is_in_newest_page = view->tail && view->tail->previous_lap_max > -UNBOUNDED &&
                             view->oldest < view->newest_start + shape.m - shape.m * shape.n;
    return is_in_newest_page ? view->tail->previous_lap_max : UNBOUNDED;
}

/* For a range that begins after it, a horizon that is too late is as good as the exact one. */
static int64_t find_horizon(const struct rollup_reader *rollup_reader) {
    struct view *view = rollup_reader->view;
    int64_t oldest_ms = bound_oldest_time(view);
    if (view->oldest > rollup_reader->head.began &&
        (oldest_ms == UNBOUNDED ||
         rollup_head_horizon(&rollup_reader->head, view->oldest, oldest_ms) >= view->asked_from))
        oldest_ms = find_oldest_time(view);
    /* A head that is ahead of the view may have forgotten its late points. */
    if (view->oldest > 0 &&
        rollup_reader->head.through > (view->pending ? view->pending->first_seq : view->end))
        view->is_overtaken = true;
    return rollup_head_horizon(&rollup_reader->head, view->oldest, oldest_ms);
}

static void read_skipped(struct rollup_reader *rollup_reader) {
    struct view *view = rollup_reader->view;
    struct page_reader reader = view_reader(view);
    struct rollup_store store = store_of(view);
    struct rollup_head later = EMPTY_ROLLUP_HEAD;
    struct error error;
    if (rollup_reader->head.through >= view->oldest ||
        view->location.shape.n > SKIPPING_PAGES_MAX || !view_may_read(view))
        return;
    /* If there are none, they may have been folded since the head was read. */
    if (!skipped_read(&reader, rollup_reader->head.through, &rollup_reader->skipped, &error) ||
        (picks_count(&rollup_reader->skipped) == 0 && !rollups_read_head(&store, &later, &error)))
        rollup_reader_fail(rollup_reader, &error);
    view->is_overtaken |= later.through > rollup_reader->head.through;
    for (size_t i = 0; i < picks_count(&rollup_reader->skipped); i++)
        rollup_reader->horizon =
            MAX_OF(rollup_reader->horizon, picks_list(&rollup_reader->skipped)[i].order);
    rollup_head_free(&later);
}

/* While a new tier is filled from the ring, the head does not tell what the ring has lost since. */
static bool is_behind_ring(const struct rollup_head *head, struct view *view) {
    for (size_t i = 0; i < head->tier_count; i++)
        if (head->through < MIN_OF(head->tiers[i].added_at, view->oldest))
            return head->through > 0 || find_oldest_time(view) - 1 > head->latest_ms;
    return false;
}

void rollup_reader_open(struct rollup_reader *rollup_reader, struct view *view, bool shuns_ring) {
    struct rollup_head *head = &rollup_reader->head;
    struct error error;
    *rollup_reader = (struct rollup_reader){view, EMPTY_ROLLUP_HEAD, -UNBOUNDED};
    if (view->location.has_rollups)
        view_widen(view);
    if (!view->location.has_rollups || !view->link)
        return;
    read_head(rollup_reader);
    bool ok = head->revision == 0 || head->ring >= view->location.version ||
              FAIL_AS(&error, ERROR_DAMAGED, "its rollups are those of another ring");
    if (!ok)
        rollup_reader_fail(rollup_reader, &error);
    else if (head->ring > view->location.version)
        view->state = VIEW_FROZEN;
    if (!ok || view->state != VIEW_OPEN)
        rollup_head_free(head);
    else if (head->tier_count > 0)
        rollup_reader->horizon = shuns_ring && head->earliest_ms < UNBOUNDED
                                     ? SHUNNED_RING
                                     : find_horizon(rollup_reader);
    if (is_behind_ring(head, view))
        view_advise(view, STILL_BUILDING);
    else if (head->tier_count > 0)
        read_skipped(rollup_reader);
}

void rollup_reader_close(struct rollup_reader *rollup_reader) {
    struct view *view = rollup_reader->view;
    int64_t lateness = 0;
    for (size_t i = 0; i < rollup_reader->head.run_count; i++)
        lateness = MAX_OF(lateness, rollup_reader->head.runs[i].lateness);
    /* A point that was overwritten meanwhile can be later than the oldest by this much. */
    if (view->read_from > -UNBOUNDED && view->read_from < UNBOUNDED)
        view->read_from -= lateness;
    /* It had been folded into the pages that were read afterwards. */
    if (rollup_reader->horizon == SHUNNED_RING && !rollup_reader->has_moved_on) {
        view->is_overtaken = false;
        view->read_from = INT64_MAX;
    }
    overlay_free(&rollup_reader->overlay);
    picks_free(&rollup_reader->skipped);
    rollup_head_free(&rollup_reader->head);
}

struct first_point {
    int64_t seq; /* -1 until there is one */
    int64_t time;
};

static bool note_first(void *context, int64_t seq, const uint8_t *row) {
    struct first_point *first = context;
    if (first->seq < 0)
        *first = (struct first_point){.seq = seq, .time = row_time(row)};
    return true;
}

static bool has_first(void *first) {
    return ((const struct first_point *)first)->seq >= 0;
}

/* The time after which the ring has every point, also for a device without rollups. */
static int64_t find_ring_horizon(const struct rollup_reader *rollup_reader) {
    struct view *view = rollup_reader->view;
    struct first_point first = {.seq = -1};
    if (rollup_reader->head.earliest_ms < UNBOUNDED)
        return rollup_reader->horizon;
    /* Without a wrap, only a retention takes points away. */
    bool may_have_expired = view->location.shape.n == 0 && view->location.had_retention;
    if (view->end == 0 || (view->oldest == 0 && !may_have_expired))
        return -UNBOUNDED;
    if (bound_oldest_time(view) <= view->asked_from)
        return bound_oldest_time(view) - 1;
    int64_t read_from = view->read_from;
    struct scan scan = {
        .visit = note_first, .has_enough = has_first, .context = &first, .takes_markers = true};
    bool is_ring = view->location.shape.n > 0;
    scan_seqs(view, view->oldest, is_ring ? view->oldest + view->location.shape.m : view->end, true,
              &scan);
    /* Those pages have been overwritten meanwhile. A later point will do if the range is later
     * still. */
    if (first.seq < 0 && is_ring) {
        scan_seqs(view, view->oldest, view->end, true, &scan);
        view->is_overtaken |= (first.seq < 0 || first.time > view->asked_from) && !view->partial;
    }
    view->read_from = read_from;
    if (first.seq < 0)
        return view->partial ? -UNBOUNDED : clock_wall_ms() - view->location.retention_ms;
    return first.seq > 0 ? first.time - 1 : -UNBOUNDED;
}

int64_t rollup_reader_ring_horizon(const struct rollup_reader *rollup_reader) {
    return MAX_OF(find_ring_horizon(rollup_reader), rollup_reader_lost_until(rollup_reader));
}

int64_t rollup_reader_lost_until(const struct rollup_reader *rollup_reader) {
    const struct rollup_head *head = &rollup_reader->head;
    int64_t recorded = rollup_reader->view->location.lost_until;
    int64_t lost_until = find_ring_horizon(rollup_reader);
    for (size_t i = 0; head->earliest_ms < UNBOUNDED && i < head->tier_count; i++)
        lost_until = MIN_OF(lost_until, MAX_OF(tier_reach(head, &head->tiers[i]) - 1, -UNBOUNDED));
    /* The ring had dropped points before it got rollups. */
    if (head->began > 0 && head->earliest_ms < UNBOUNDED)
        lost_until = MAX_OF(lost_until, head->earliest_ms - 1);
    return recorded != 0 ? MAX_OF(lost_until, recorded) : lost_until;
}

static bool visit_by_start(const struct buffer *documents, mongo_visitor *visit, void *context,
                           struct error *error) {
    struct picks picks = {0};
    bson_t document;
    bool ok = true;
    for (size_t at = 0; ok && documents_next(documents, &at, &document);)
        ok = buffer_append(
                 &picks.list,
                 &(struct pick){.order = rollup_start_of(&document), .offset = at - document.len},
                 sizeof(struct pick)) ||
             FAIL_MEMORY(error);
    picks_sort(picks_list(&picks), picks_count(&picks));
    for (size_t i = 0; ok && i < picks_count(&picks) &&
                       documents_next(documents, &picks_list(&picks)[i].offset, &document);
         i++)
        ok = visit(context, &document, error);
    picks_free(&picks);
    return ok;
}

static bool find_stored(const struct rollup_reader *rollup_reader, struct tier_range range,
                        mongo_visitor *visit, void *context, struct error *error) {
    struct view *view = rollup_reader->view;
    struct page_request request = view_request(view, CACHED_ROLLUP_PAGES);
    request.end = rollup_reader->head.revision;
    request.tier = *range.tier;
    request.from = tier_page_start(range.tier, range.from);
    request.to = tier_page_start(range.tier, range.to - 1) + 1;
    if (!range.newest_first && view->sources->cache)
        (void)view_fetch(view, &request, 1, false);
    const struct cached_bytes *cached = request.result;
    struct rollup_store store = store_of(view);
    bool ok =
        cached ? visit_by_start(&cached->bytes, visit, context, error)
               : !view_may_read(view) || rollups_find_pages(&store, range, visit, context, error);
    page_request_clear(&request);
    return ok;
}

static bool read_page(void *page, const bson_t *document, struct error *error) {
    return rollup_page_read(page, document, error);
}

static bool load_page(void *context, const struct kept_tier *tier, struct rollup_page *page,
                      struct error *error) {
    struct rollup_reader *rollup_reader = context;
    return overlay_take(&rollup_reader->overlay, page) ||
           find_stored(rollup_reader,
                       (struct tier_range){tier, page->grid.start, page->grid.start + 1}, read_page,
                       page, error);
}

static bool keep_page(void *context, const struct kept_tier *tier, struct rollup_page *page,
                      struct error *error) {
    (void)tier;
    struct rollup_reader *rollup_reader = context;
    if (rollup_reader->overlay.size <= view_fields_memory(rollup_reader->view))
        return overlay_put(&rollup_reader->overlay, page) || FAIL_MEMORY(error);
    view_advise(rollup_reader->view, STILL_BUILDING);
    return true;
}

struct tail {
    struct rollup_reader *rollup_reader;
    struct time_ranges *time_ranges;
    int64_t from;
    int64_t to;
    struct picks rows;
    struct folding folding;
    struct error error;
    bool has_failed;
};

static void fold_rows(struct tail *tail) {
    struct pick *picks = picks_list(&tail->rows);
    picks_sort(picks, picks_count(&tail->rows));
    for (size_t i = 0; !tail->has_failed && i < picks_count(&tail->rows); i++)
        tail->has_failed =
            !folding_add_row(&tail->folding, picks[i].tie + tail->rollup_reader->head.offset,
                             tail->rows.rows.data + picks[i].offset, &tail->error);
    picks_compact(&tail->rows, 0);
}

static bool take_row(void *context, int64_t seq, const uint8_t *row) {
    struct tail *tail = context;
    int64_t time = row_time(row);
    if (seq < tail->rollup_reader->head.through || time < tail->from || time >= tail->to)
        return true;
    tail->time_ranges->earliest_ms = MIN_OF(tail->time_ranges->earliest_ms, time);
    tail->time_ranges->latest_ms = MAX_OF(tail->time_ranges->latest_ms, time);
    if (tail->rows.rows.size > view_fields_memory(tail->rollup_reader->view) / 2)
        fold_rows(tail);
    return picks_add(&tail->rows, (struct pick){time, seq}, row);
}

static enum page_choice choose_unfolded(void *context, const struct page_header *header) {
    const struct rollup_reader *rollup_reader = ((const struct tail *)context)->rollup_reader;
    return header->start + rollup_reader->view->location.shape.m > rollup_reader->head.through
               ? PAGE_READ
               : PAGE_SKIP;
}

/* Returns their number. */
static size_t list_tiers(struct tail *tail, struct kept_tier tiers[TIERS_MAX]) {
    size_t count = 0;
    for (const struct time_range *time_range = tail->time_ranges->list;
         time_range < tail->time_ranges->list + tail->time_ranges->count; time_range++) {
        if (!time_range->tier)
            continue;
        size_t place = 0;
        while (place < count && tiers[place].every != time_range->tier->every)
            place++;
        tiers[place] = *time_range->tier;
        count = MAX_OF(count, place + 1);
        tail->from = MIN_OF(tail->from, floor_to(time_range->from, time_range->tier->every));
        tail->to = time_range->to;
    }
    return count;
}

void rollup_reader_catch_up(struct rollup_reader *rollup_reader, struct time_ranges *time_ranges) {
    struct view *view = rollup_reader->view;
    struct rollup_head *head = &rollup_reader->head;
    struct kept_tier tiers[TIERS_MAX];
    struct tail tail = {rollup_reader, time_ranges, UNBOUNDED,
                        .folding = {{rollup_reader, load_page, keep_page},
                                    head,
                                    tiers,
                                    .counters = view->location.counters}};
    struct scan scan = {.visit = take_row, .context = &tail, .takes_markers = true};
    time_ranges->earliest_ms = head->earliest_ms;
    time_ranges->latest_ms = head->latest_ms;
    if ((tail.folding.tier_count = list_tiers(&tail, tiers)) == 0 || head->through >= view->end)
        return;
    for (const struct pick *pick = picks_list(&rollup_reader->skipped);
         pick < picks_list(&rollup_reader->skipped) + picks_count(&rollup_reader->skipped); pick++)
        if (!take_row(&tail, pick->tie, rollup_reader->skipped.rows.data + pick->offset))
            view->state = VIEW_OUT_OF_MEMORY;
    scan_times(view, &(struct time_scan){.rows = scan,
                                         .from = tail.from,
                                         .to = tail.to,
                                         .points_wanted = UNFOLDED_POINTS_A_FETCH,
                                         .choose = choose_unfolded});
    fold_rows(&tail);
    if (tail.has_failed || !folding_finish(&tail.folding, &tail.error))
        rollup_reader_fail(rollup_reader, &tail.error);
    folding_free(&tail.folding);
    picks_free(&tail.rows);
}

struct visiting {
    struct rollup_reader *rollup_reader;
    struct tier_range range;
    rollup_page_visitor *visit;
    void *context;
    int64_t done;   /* the start of the last page that was given */
    bool has_first; /* page that there can be */
    bool is_over;
};

static void give(struct visiting *visiting, const struct rollup_page *page) {
    struct view *view = visiting->rollup_reader->view;
    if (deadline_has_passed(view->sources->deadline))
        view->state = VIEW_TIMED_OUT;
    visiting->done = page->grid.start;
    visiting->is_over = view->state != VIEW_OPEN || !visiting->visit(visiting->context, page);
}

/* Backwards, only stored values are looked for. */
static void give_overlay_before(struct visiting *visiting, int64_t time) {
    while (!visiting->is_over && !visiting->range.newest_first) {
        const struct rollup_page *page =
            overlay_next(&visiting->rollup_reader->overlay,
                         (struct page_grid){visiting->done + 1, visiting->range.tier->every});
        if (!page || page->grid.start >= time)
            return;
        give(visiting, page);
    }
}

static bool give_stored(void *context, const bson_t *document, struct error *error) {
    struct visiting *visiting = context;
    struct rollup_page page = {0};
    int64_t start = rollup_start_of(document);
    visiting->has_first =
        visiting->has_first ||
        start <= MAX_OF(visiting->range.from, visiting->rollup_reader->head.earliest_ms);
    give_overlay_before(visiting, start + 1);
    if (visiting->is_over || visiting->done == start)
        return !visiting->is_over;
    if (rollup_page_read(&page, document, error))
        give(visiting, &page);
    else
        rollup_reader_fail(visiting->rollup_reader, error);
    rollup_page_free(&page);
    return !visiting->is_over;
}

/* Whether the tier has dropped pages of the range since its head was read. */
static bool has_moved_on(struct rollup_reader *rollup_reader, struct tier_range range) {
    struct rollup_store store = store_of(rollup_reader->view);
    struct rollup_head head = EMPTY_ROLLUP_HEAD;
    struct error error;
    bool is_kept = !view_may_read(rollup_reader->view);
    if (!is_kept && !rollups_read_head(&store, &head, &error))
        rollup_reader_fail(rollup_reader, &error);
    for (const struct kept_tier *tier = head.tiers; tier < head.tiers + head.tier_count; tier++)
        is_kept =
            is_kept || (tier->every == range.tier->every && tier->series == range.tier->series &&
                        tier_page_start(tier, tier->from) <= MAX_OF(range.from, head.earliest_ms));
    rollup_head_free(&head);
    return !is_kept;
}

void rollup_reader_visit(struct rollup_reader *rollup_reader, struct tier_range range,
                         rollup_page_visitor *visit, void *context) {
    struct visiting visiting = {rollup_reader, range, visit, context,
                                tier_page_start(range.tier, range.from) - 1};
    struct error error;
    if (!find_stored(rollup_reader, range, give_stored, &visiting, &error) && !visiting.is_over)
        rollup_reader_fail(rollup_reader, &error);
    give_overlay_before(&visiting, range.to);
    if (!range.newest_first && !visiting.has_first && range.from <= rollup_reader->head.latest_ms &&
        range.to > rollup_reader->head.earliest_ms && has_moved_on(rollup_reader, range))
        rollup_reader->view->is_overtaken = rollup_reader->has_moved_on = true;
}
