#include "engine/query/gathering.h"

#include "engine/query/newest.h"
#include "engine/query/reading/in_order.h"
#include "engine/query/tiers/tier_carry.h"
#include "engine/query/tiers/tier_merge.h"
#include "schema/pages/summary.h"
#include "schema/values/marker.h"

enum { NUMBERS_A_LINE = 8, PREFETCHED_MAX = 256 };

struct search {
    struct view *view;
    const struct request *request;
    struct bucket_set *set;
    struct timeline timeline;

    struct selection selection;
    struct point_order order; /* of the row in hand */
};

static bool add_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    struct bucket_set *set = search->set;
    struct bucket_aggregate *field;
    return bucket_set_field(set, name, length, &field) &&
           (!field || bucket_aggregate_add(field, set->measures, search->order, value,
                                           &set->current->memory));
}

static bool follow_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    return timeline_add(&search->timeline, name, length, search->order, value);
}

static bool add_row(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    search->order = (struct point_order){row_time(row), seq};
    if (search->timeline.set && row_has_mark(row) && !timeline_add_marker(&search->timeline, row))
        return false;
    if (row_is_marker(row))
        return true;
    const struct range *range = &search->request->range;
    bool is_in_range = search->order.time >= range->low && search->order.time < range->high;
    if (is_in_range && !bucket_set_open(search->set, search->order.time))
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
    struct bucket_aggregate *field = NULL;
    if ((counts_values ? values > 0 : numbers.count > 0) &&
        !bucket_set_field(search->set, column->name, column->length, &field))
        return false;
    if (field)
        aggregate_merge(&field->numbers, numbers);
    if (field && counts_values)
        field->details->values += (int64_t)values;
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
        if ((column->has_arrays || column->has_quoted_numbers) &&
            names_touch(search->request->fields, column->name))
            return SLICE_DECLINED;
        if (names_select(search->request->fields, column->name))
            chosen[count++] = column;
    }
    /* Pages are seldom in the processor's cache, and it can wait for many lines at once. */
    for (size_t at = slice->first; at < MIN_OF(slice->past, slice->first + PREFETCHED_MAX);
         at += NUMBERS_A_LINE) {
        __builtin_prefetch(page->times + at);
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(chosen[i]->numbers + at);
    }
    for (size_t first = slice->first, past; first < slice->past; first = past) {
        if (!bucket_set_open(search->set, page->times[first]))
            return SLICE_OUT_OF_MEMORY;
        past = end_of_run(slice, first, search->set->until);
        for (size_t i = 0; i < count && search->set->current; i++)
            if (!add_column(search, chosen[i], first, past, page->count))
                return SLICE_OUT_OF_MEMORY;
    }
    return SLICE_TAKEN;
}

static bool add_summary(void *context, const char *name, struct aggregate numbers, int64_t others) {
    (void)others;
    struct search *search = context;
    struct bucket_aggregate *field = NULL;
    if (numbers.count > 0 && names_select(search->request->fields, name) &&
        !bucket_set_field(search->set, name, strlen(name), &field))
        search->view->state = VIEW_OUT_OF_MEMORY;
    if (field)
        aggregate_merge(&field->numbers, numbers);
    return true;
}

static bool hides_no_numbers(void *fields, const char *name, struct aggregate numbers,
                             int64_t others) {
    (void)numbers;
    return others != SAMENESS_ARRAYS || !names_touch(fields, name);
}

static bool has_only_numbers(void *fields, const char *name, struct aggregate numbers,
                             int64_t others) {
    (void)numbers;
    return others == SAMENESS_NONE || !names_touch(fields, name);
}

/* Whether the page's summary stands for its points, as far as the request goes. */
static bool takes_summary(const struct request *request, const struct page_header *header) {
    const struct range *range = &request->range;
    return !(request->measures.set & ~(unsigned)STATS_USUAL) && header->time_min >= range->low &&
           header->time_max < range->high &&
           period_start(range->every, request->zone, header->time_min) ==
               period_start(range->every, request->zone, header->time_max) &&
           summary_visit(header->document,
                         summary_counts_texts(header->document) ? hides_no_numbers
                                                                : has_only_numbers,
                         request->fields);
}

/* Or wholly outside them. */
static bool is_within_hours(const struct bucket_set *set, const struct page_header *header) {
    int64_t until;
    (void)hours_hold(set->hours, set->zone, header->time_min, &until);
    return header->time_max < until;
}

static enum page_choice choose_page(void *context, const struct page_header *header) {
    struct search *search = context;
    if (header->time_min >= search->set->cutoff)
        return PAGE_STOP;
    if (header->start < search->view->oldest || !takes_summary(search->request, header) ||
        (search->set->hours && !is_within_hours(search->set, header)) ||
        !bucket_set_open(search->set, header->time_min))
        return PAGE_READ;
    if (search->set->current && !summary_visit(header->document, add_summary, search))
        search->view->partial = true;
    return PAGE_SKIP;
}

static bool is_past(void *context) {
    const struct search *search = context;
    return timeline_is_past(&search->timeline, search->order.time);
}

static bool carry_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct search *search = context;
    return timeline_carry(&search->timeline, name, length, search->order, value);
}

/* Newest first, as the first of equal times is kept. */
static bool carry_skipped(struct search *search, const struct picks *skipped, int64_t before) {
    bool ok = true;
    for (size_t i = picks_count(skipped); ok && i-- > 0;) {
        const struct pick *pick = &picks_list(skipped)[i];
        search->order = (struct point_order){.time = pick->order, .seq = pick->tie};
        ok = pick->order >= before ||
             selection_visit_row(&search->selection, skipped->rows.data + pick->offset);
    }
    return ok;
}

static bool carry_marker(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    if (row_has_mark(row))
        timeline_carry_marker(&search->timeline, (struct point_order){row_time(row), seq}, row);
    return true;
}

static enum page_choice choose_marked(void *context, const struct page_header *header) {
    (void)context;
    return summary_is_known(header->document) ? PAGE_SKIP : PAGE_READ;
}

static void carry_markers(struct search *search, const struct picks *skipped, int64_t before) {
    const struct pick *picks = picks_list(skipped);
    for (size_t i = 0; i < picks_count(skipped); i++)
        if (picks[i].order < before)
            (void)carry_marker(search, picks[i].tie, skipped->rows.data + picks[i].offset);
    int64_t from = timeline_carried_from(&search->timeline);
    if (from < before)
        scan_times(search->view, &(struct time_scan){.rows = {.visit = carry_marker,
                                                              .context = search,
                                                              .take_slice = scan_pass_slice,
                                                              .takes_markers = true},
                                                     .from = from,
                                                     .to = before,
                                                     .points_wanted = LIMIT_MAX,
                                                     .choose = choose_marked});
}

/* Gives the timeline how each field stood at the start. */
static void carry(struct search *search, struct tier_merge *merge) {
    const struct time_range *first = merge->time_ranges->list;
    const struct picks *skipped = &merge->rollup_reader->skipped;
    int64_t start = MAX_OF(floor_to(first->from, time_range_grain(first)), -UNBOUNDED);
    search->selection.visit = carry_value;
    if (!newest_carry(search->view, start, &search->selection, &search->order) ||
        !carry_skipped(search, skipped, start))
        search->view->state = VIEW_OUT_OF_MEMORY;
    tier_carry(merge, start);
    carry_markers(search, skipped, start);
}

static void follow(struct search *search, struct tier_merge *merge) {
    const struct request *request = search->request;
    const struct time_ranges *time_ranges = merge->time_ranges;
    struct view *view = search->view;
    search->timeline = (struct timeline){
        .set = search->set,
        .from = request->range.low,
        .to = request->range.high,
        .until = MIN_OF(MIN_OF(request->range.high, request->now_ms), view->silent_from),
        .hold_ms = request->hold_ms,
        .memory = {.most = view_fields_memory(view)},
        .time_ranges = time_ranges,
        .counters = view->location.counters};
    merge->timeline = &search->timeline;
    carry(search, merge);
    search->selection.visit = follow_value;
    for (const struct time_range *time_range = time_ranges->list;
         time_range < time_ranges->list + time_ranges->count && view->state == VIEW_OPEN &&
         !timeline_is_past(&search->timeline, time_range->from);
         time_range++)
        if (time_range->tier)
            tier_merge_add_time_range(merge, time_range);
        else
            scan_in_order(
                view, &(struct time_scan){
                          .rows = {.visit = add_row,
                                   .has_enough = is_past,
                                   .context = search,
                                   .takes_markers = true},
                          .from = time_range->from,
                          .to = time_range->to,
                          .points_wanted = time_range->from < request->range.high ? LIMIT_MAX : 1});
    if (view->state == VIEW_OPEN && !timeline_finish(&search->timeline))
        view->state = VIEW_OUT_OF_MEMORY;
    if (search->timeline.memory.was_short)
        view_leave_out_fields(view);
    merge->resolution = MAX_OF(merge->resolution, search->timeline.resolution);
    timeline_free(&search->timeline);
}

static void add_up_ring(struct search *search, const struct time_range *time_range) {
    const struct request *whole = search->request;
    struct request part = *whole;
    part.range.low = time_range->from;
    part.range.high = time_range->to;
    search->request = &part;
    scan_times(
        search->view,
        &(struct time_scan){.rows = {.visit = add_row, .context = search, .take_slice = add_slice},
                            .from = time_range->from,
                            .to = time_range->to,
                            .points_wanted = LIMIT_MAX,
                            .choose = choose_page});
    search->request = whole;
}

static void add_up(struct search *search, struct tier_merge *merge) {
    const struct time_ranges *time_ranges = merge->time_ranges;
    for (const struct time_range *time_range = time_ranges->list;
         time_range < time_ranges->list + time_ranges->count && search->view->state == VIEW_OPEN &&
         time_range->from < search->set->cutoff;
         time_range++)
        if (time_range->tier)
            tier_merge_add_time_range(merge, time_range);
        else
            add_up_ring(search, time_range);
}

bool gathering_plan(struct query_plan *query_plan, const struct rollup_reader *rollup_reader,
                    const struct request *request, bool may_shorten) {
    const struct range *range = &request->range;
    unsigned set = request->measures.set;
    query_plan_make(query_plan, rollup_reader, MIN_OF(range->first_low, range->low), range->high);
    bool is_shorter =
        may_shorten && request_ring_only(request) == 0 &&
        query_plan_shorten(query_plan, rollup_reader,
                           (struct shortcut){range->every, request->zone, request->fields,
                                             set & STATS_WEIGHTED ? request->now_ms : UNBOUNDED,
                                             request->hours});
    query_plan_skip(query_plan, range->low);
    if (set & STATS_OF_STEPS)
        query_plan_widen(query_plan, rollup_reader);
    return is_shorter;
}

/* False if a shortcut was taken that a finer source may answer better. */
static bool try_gathering(struct rollup_reader *rollup_reader, const struct request *request,
                          bool may_shorten, struct bucket_set *set, struct answer *answer) {
    struct view *view = rollup_reader->view;
    struct query_plan query_plan;
    bool is_shorter = gathering_plan(&query_plan, rollup_reader, request, may_shorten);
    struct search search = {view, request, set,
                            .selection = {request->fields, true, add_value, &search}};
    struct tier_merge merge = {rollup_reader,
                               &query_plan.time_ranges,
                               set,
                               NULL,
                               request->fields,
                               request->range.low,
                               request->range.high,
                               query_plan.resolution};
    rollup_reader_catch_up(rollup_reader, &query_plan.time_ranges);
    (request->measures.set & STATS_ORDERED ? follow : add_up)(&search, &merge);
    bool is_done = !is_shorter || !tier_merge_is_inexact(&merge) || view->state != VIEW_OPEN;
    if (is_done) {
        answer->resolution = MAX_OF(answer->resolution, merge.resolution);
        tier_merge_report(&merge, &answer->warnings);
    }
    tier_merge_free(&merge);
    return is_done;
}

void gathering_run(struct rollup_reader *rollup_reader, const struct request *request,
                   struct bucket_set *set, struct answer *answer) {
    const struct bucket_set empty = *set;
    for (bool may_shorten = true; !try_gathering(rollup_reader, request, may_shorten, set, answer);
         may_shorten = false) {
        bucket_set_free(set);
        *set = empty;
        /* The points on top have moved its meters on. */
        bool shuns_ring = rollup_reader->horizon == SHUNNED_RING;
        rollup_reader_close(rollup_reader);
        rollup_reader_open(rollup_reader, rollup_reader->view, shuns_ring);
    }
}
