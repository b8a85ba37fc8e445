#include "engine/query/gathering.h"

#include "engine/query/newest.h"
#include "engine/query/reading/in_order.h"
#include "engine/query/tiers/pouring.h"
#include "schema/pages/summary.h"

struct search {
    struct view *view;
    const struct request *request;
    struct bucket_set *set;
    struct timeline timeline;

    struct selection selection;
    struct moment moment; /* of the row in hand */
};

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    struct bucket_set *set = search->set;
    struct cell *cell;
    return bucket_set_cell(set, name, length, &cell) &&
           (!cell || cell_add(cell, set->measures, search->moment, value, &set->current->memory));
}

static bool follow_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    return timeline_add(&search->timeline, name, length, search->moment, value);
}

static bool add_row(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    search->moment = (struct moment){row_time(row), seq};
    bool is_in_range = search->moment.time >= search->request->range.low;
    if (is_in_range && !bucket_set_open(search->set, search->moment.time))
        return false;
    return (!search->set->current && !search->timeline.set) ||
           selection_visit_row(&search->selection, row);
}

static bool add_column(struct search *search, const struct column *column, size_t first,
                       size_t past, size_t page_count) {
    struct aggregate numbers = EMPTY_AGGREGATE;
    size_t values = 0;
    if (column->number_count == page_count) {
        numbers = aggregate_of(column->numbers + first, values = past - first);
    } else {
        for (size_t i = first; i < past; i++) {
            values += column->types[i] != 0;
            if (type_is_number(column->types[i]))
                aggregate_add(&numbers, column->numbers[i]);
        }
    }
    bool counts_values = measures_have(search->set->measures, STAT_VALUES);
    struct cell *cell = NULL;
    if ((counts_values ? values > 0 : numbers.count > 0) &&
        !bucket_set_cell(search->set, column->name, column->length, &cell))
        return false;
    if (cell)
        aggregate_merge(&cell->numbers, numbers);
    if (cell && counts_values)
        cell->details->values += (int64_t)values;
    return true;
}

/* The index after the points from `first` on that are in the same bucket, and no earlier than it.
 */
static size_t end_of_run(const struct slice *slice, size_t first, int64_t end) {
    const int64_t *times = slice->page->times;
    size_t past = first + 1;
    if (slice->page->is_sorted)
        return column_page_seek(slice->page, past, slice->past, end);
    while (past < slice->past && times[past] >= times[first] && times[past] < end)
        past++;
    return past;
}

static enum slice_outcome add_slice(void *context, const struct slice *slice) {
    struct search *search = context;
    const struct column_page *page = slice->page;
    const struct column *chosen[PAGE_COLUMNS_MAX];
    size_t count = 0;
    if (!page->has_columns || search->request->measures.set & ~(STATS_USUAL | 1U << STAT_VALUES))
        return SLICE_DECLINED;
    for (const struct column *column = page->columns; column < page->columns + page->column_count;
         column++) {
        if (column->has_arrays && names_touch(search->request->fields, column->name))
            return SLICE_DECLINED;
        if (names_select(search->request->fields, column->name))
            chosen[count++] = column;
    }
    for (size_t first = slice->first, past; first < slice->past; first = past) {
        if (!bucket_set_open(search->set, page->times[first]))
            return SLICE_OUT_OF_MEMORY;
        past =
            end_of_run(slice, first, search->set->current ? search->set->current->end : INT64_MAX);
        for (size_t i = 0; i < count && search->set->current; i++)
            if (!add_column(search, chosen[i], first, past, page->count))
                return SLICE_OUT_OF_MEMORY;
    }
    return SLICE_TAKEN;
}

static bool add_summary(void *context, const char *name, struct aggregate numbers, int64_t others) {
    (void)others;
    struct search *search = context;
    struct cell *cell = NULL;
    if (numbers.count > 0 && names_select(search->request->fields, name) &&
        !bucket_set_cell(search->set, name, strlen(name), &cell))
        search->view->state = VIEW_OUT_OF_MEMORY;
    if (cell)
        aggregate_merge(&cell->numbers, numbers);
    return true;
}

static bool hides_no_numbers(void *fields, const char *name, struct aggregate numbers,
                             int64_t others) {
    (void)numbers;
    return others != SAMENESS_ARRAYS || !names_touch(fields, name);
}

/* Whether the page's summary stands for its points, as far as the request goes. */
static bool takes_summary(const struct request *request, const struct page_outline *outline) {
    const struct range *range = &request->range;
    return !(request->measures.set & ~(unsigned)STATS_USUAL) && outline->time_min >= range->low &&
           outline->time_max < range->high &&
           period_start(range->every, request->zone, outline->time_min) ==
               period_start(range->every, request->zone, outline->time_max) &&
           summary_visit(outline->document, hides_no_numbers, request->fields);
}

static enum page_choice choose_page(void *context, const struct page_outline *outline) {
    struct search *search = context;
    if (outline->time_min >= search->set->cutoff)
        return PAGE_STOP;
    if (outline->start < search->view->oldest || !takes_summary(search->request, outline) ||
        !bucket_set_open(search->set, outline->time_min))
        return PAGE_READ;
    if (search->set->current && !summary_visit(outline->document, add_summary, search))
        search->view->partial = true;
    return PAGE_SKIP;
}

static bool is_past(void *context) {
    const struct search *search = context;
    return timeline_is_past(&search->timeline, search->moment.time);
}

static bool carry_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    return timeline_carry(&search->timeline, name, length, search->moment.time, value);
}

/* Newest first, as the first of equal times is kept. */
static bool carry_skipped(struct search *search, const struct picks *skipped, int64_t before) {
    bool ok = true;
    for (size_t i = picks_count(skipped); ok && i-- > 0;) {
        const struct pick *pick = &picks_list(skipped)[i];
        search->moment = (struct moment){.time = pick->order, .seq = pick->tie};
        ok = pick->order >= before ||
             selection_visit_row(&search->selection, skipped->rows.data + pick->offset);
    }
    return ok;
}

static void follow(struct search *search, struct pouring *pouring) {
    const struct request *request = search->request;
    const struct legs *legs = pouring->legs;
    struct view *view = search->view;
    search->timeline = (struct timeline){search->set,
                                         request->range.low,
                                         MIN_OF(request->range.high, request->now_ms),
                                         request->hold_ms,
                                         {.most = view_fields_memory(view)},
                                         legs};
    pouring->timeline = &search->timeline;
    search->selection.visit = carry_value;
    int64_t start = MAX_OF(floor_to(legs->list[0].from, leg_grain(legs->list)), -UNBOUNDED);
    if (!newest_carry(view, start, &search->selection, &search->moment) ||
        !carry_skipped(search, &pouring->archive->skipped, start))
        view->state = VIEW_OUT_OF_MEMORY;
    pouring_carry(pouring, start);
    search->selection.visit = follow_value;
    for (const struct leg *leg = legs->list;
         leg < legs->list + legs->count && view->state == VIEW_OPEN &&
         !timeline_is_past(&search->timeline, leg->from);
         leg++)
        if (leg->tier)
            pouring_add_leg(pouring, leg);
        else
            scan_in_order(view, &(struct time_scan){{add_row, is_past, search},
                                                    leg->from,
                                                    leg->to,
                                                    .points_wanted = LIMIT_MAX});
    if (view->state == VIEW_OPEN && !timeline_finish(&search->timeline))
        view->state = VIEW_OUT_OF_MEMORY;
    if (search->timeline.memory.was_short)
        view_leave_out_fields(view);
    pouring->resolution = MAX_OF(pouring->resolution, search->timeline.resolution);
    timeline_free(&search->timeline);
}

static void add_up_ring(struct search *search, const struct leg *leg) {
    const struct request *whole = search->request;
    struct request part = *whole;
    part.range.low = leg->from;
    part.range.high = leg->to;
    search->request = &part;
    scan_times(
        search->view,
        &(struct time_scan){.rows = {.visit = add_row, .context = search, .take_slice = add_slice},
                            .from = leg->from,
                            .to = leg->to,
                            .points_wanted = LIMIT_MAX,
                            .choose = choose_page});
    search->request = whole;
}

static void add_up(struct search *search, struct pouring *pouring) {
    const struct legs *legs = pouring->legs;
    for (const struct leg *leg = legs->list;
         leg < legs->list + legs->count && search->view->state == VIEW_OPEN &&
         leg->from < search->set->cutoff;
         leg++)
        if (leg->tier)
            pouring_add_leg(pouring, leg);
        else
            add_up_ring(search, leg);
}

bool gathering_plan(struct itinerary *itinerary, const struct archive *archive,
                    const struct request *request, bool may_shorten) {
    const struct range *range = &request->range;
    unsigned set = request->measures.set;
    itinerary_plan(itinerary, archive, MIN_OF(range->last_time, range->low), range->high);
    bool is_shorter =
        may_shorten && request_ring_only(request) == 0 &&
        itinerary_shorten(itinerary, archive,
                          (struct shortcut){range->every, request->zone, request->fields,
                                            set & STATS_WEIGHTED ? request->now_ms : UNBOUNDED});
    /* How a counter's value counts can depend on all before it, also on those of earlier replies.
     */
    if (!(set & 1U << STAT_INCREASE))
        itinerary_skip(itinerary, range->low);
    return is_shorter;
}

/* False if a shortcut was taken that a finer source may answer better. */
static bool try_gathering(struct archive *archive, const struct request *request, bool may_shorten,
                          struct bucket_set *set, struct answer *answer) {
    struct view *view = archive->view;
    struct itinerary itinerary;
    bool is_shorter = gathering_plan(&itinerary, archive, request, may_shorten);
    struct search search = {view, request, set,
                            .selection = {request->fields, true, add_value, &search}};
    struct pouring pouring = {archive,
                              &itinerary.legs,
                              set,
                              NULL,
                              request->fields,
                              request->range.low,
                              request->range.high,
                              itinerary.resolution};
    archive_catch_up(archive, &itinerary.legs);
    (request->measures.set & STATS_ORDERED ? follow : add_up)(&search, &pouring);
    bool is_done = !is_shorter || !pouring_is_flawed(&pouring) || view->state != VIEW_OPEN;
    if (is_done) {
        answer->resolution = MAX_OF(answer->resolution, pouring.resolution);
        pouring_report(&pouring, &answer->warnings);
    }
    pouring_free(&pouring);
    return is_done;
}

void gathering_run(struct archive *archive, const struct request *request, struct bucket_set *set,
                   struct answer *answer) {
    const struct bucket_set empty = *set;
    for (bool may_shorten = true; !try_gathering(archive, request, may_shorten, set, answer);
         may_shorten = false) {
        bucket_set_free(set);
        *set = empty;
        /* The points on top have moved its meters on. */
        bool shuns_ring = archive->horizon == SHUNNED_RING;
        archive_close(archive);
        archive_open(archive, archive->view, shuns_ring);
    }
}
