#include "engine/query/points.h"

#include "engine/query/reading/in_order.h"
#include "engine/query/reading/scan.h"
#include "engine/query/tiers/query_plan.h"
#include "engine/query/tracks/distance.h"
#include "engine/query/tracks/track.h"
#include "schema/pages/summary.h"
#include "schema/time/timestamp.h"
#include "schema/values/marker.h"
#include "schema/values/selection.h"

#include <math.h>

struct search {
    const struct request *request;
    struct range range;
    struct picks *picks;
    size_t memory;
    int64_t limit; /* with those that are only looked at */
};

/* Sorts, and drops what cannot be in the answer. */
static bool trim(struct search *search) {
    return picks_trim(search->picks, (size_t)search->limit, search->memory);
}

static bool is_in_area(const struct request *request, const uint8_t *row) {
    struct place place;
    return row_position(row, &place.lat, &place.lon) && request_area_holds(request, place);
}

static bool note_field(void *has_field, const char *name, size_t length, const bson_iter_t *value) {
    (void)name, (void)length, (void)value;
    *(bool *)has_field = true;
    return true;
}

/* A row that cannot be read is kept, so that giving it reports the damage. */
static bool has_any_field(json_t *names, const uint8_t *row) {
    if (!names)
        return true;
    bool has_field = false;
    bool is_read =
        selection_visit_row(&(struct selection){names, false, note_field, &has_field}, row);
    return has_field || !is_read;
}

static bool consider_point(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    struct picks *picks = search->picks;
    struct pick pick = {search->range.kind == BY_SEQ ? -seq : seq, seq};
    if (search->range.kind == BY_TIME && search->request->newest_first) {
        pick = (struct pick){-row_time(row), -seq};
        if ((row_time(row) == search->range.high - 1 && search->range.low_seq > 0 &&
             seq >= search->range.low_seq) ||
            !has_any_field(search->request->fields, row))
            return true;
    } else if (search->range.kind == BY_TIME) {
        pick.order = row_time(row);
        if ((pick.order == search->range.low && seq < search->range.low_seq) ||
            (search->request->has_area && !is_in_area(search->request, row)))
            return true;
    }
    if (!picks_add(picks, pick, row))
        return false;
    return (picks_count(picks) <= 2 * (size_t)search->limit &&
            picks->rows.size <= 2 * search->memory) ||
           trim(search);
}

static bool has_enough(void *context) {
    const struct search *search = context;
    return search->picks->has_more || picks_count(search->picks) > (size_t)search->limit;
}

static enum page_choice choose_page(void *context, const struct page_header *header) {
    struct search *search = context;
    /* Should trimming fail here, it fails again at the end, and is reported there. */
    if (picks_count(search->picks) > (size_t)search->limit)
        (void)trim(search);
    int64_t first = search->request->newest_first ? -header->time_max : header->time_min;
    if (search->picks->has_more && first > search->picks->next.order)
        return PAGE_STOP;
    return !search->request->has_area || summary_may_meet(header->document, search->request->box)
               ? PAGE_READ
               : PAGE_SKIP;
}

/* A page holds at most two runs of seq: one of each lap. */
static void scan_one_page(struct view *view, const struct range *range, const struct scan *scan) {
    struct ring_shape shape = view->location.shape;
    if ((shape.n > 0 && range->page >= shape.n) || range->page > view->end / shape.m ||
        range->index >= shape.m)
        return;
    for (int64_t lap = ring_lap_of(shape, view->end); lap >= ring_lap_of(shape, view->oldest);
         lap--) {
        int64_t start = (lap * shape.n + range->page) * shape.m;
        int64_t low = start + MAX_OF(range->index, 0);
        int64_t high = range->index < 0 ? start + shape.m - 1 : low;
        scan_seqs(view, low, MIN_OF(high, range->high), false, scan);
    }
}

static bool count_marker(void *count, int64_t seq, const uint8_t *row) {
    (void)seq;
    *(int64_t *)count += row_is_marker(row);
    return true;
}

/* Of the point that has so many newer ones. Markers are no points, but far back they are not worth
 * the reading. */
static int64_t seq_at_position(struct view *view, int64_t position) {
    int64_t markers = 0;
    int64_t seq = view->end - 1 - position;
    struct scan scan = {.visit = count_marker,
                        .context = &markers,
                        .take_slice = scan_pass_slice,
                        .takes_markers = true};
    for (int64_t unread = view->end; seq < unread; seq = view->end - 1 - position - markers) {
        scan_seqs(view, MAX_OF(seq, view->end - LIMIT_MAX - markers), unread - 1, false, &scan);
        unread = seq;
    }
    return seq;
}

static void scan_positions(struct view *view, struct search *search) {
    struct range *range = &search->range;
    struct scan scan = {consider_point, has_enough, search};
    if (range->kind == BY_POSITION) {
        int64_t newest_position = range->low;
        range->kind = BY_SEQ;
        range->low = MAX_OF(0, seq_at_position(view, range->high));
        range->high = seq_at_position(view, newest_position);
    }
    if (range->page >= 0) {
        scan_one_page(view, range, &scan);
        return;
    }
    /* One point past the limit shows whether there are more. Only markers and expired pages make
     * gaps. */
    bool rising = range->kind == BY_SEQ_RISING;
    int64_t low = MAX_OF(range->low, view->oldest);
    int64_t high = MIN_OF(range->high, view->end - 1);
    int64_t turn = rising ? MIN_OF(high, low + search->limit) : MAX_OF(low, high - search->limit);
    scan_seqs(view, rising ? low : turn, rising ? turn : high, rising, &scan);
    if (!has_enough(search))
        scan_seqs(view, rising ? turn + 1 : low, rising ? high : turn - 1, rising, &scan);
}

static void find(struct view *view, struct search *search) {
    const struct range *range = &search->range;
    if (range->kind == BY_TIME)
        scan_times(view, &(struct time_scan){.rows = {.visit = consider_point, .context = search},
                                             .from = range->low,
                                             .to = range->high,
                                             .newest_first = search->request->newest_first,
                                             .points_wanted = search->limit,
                                             .choose = choose_page});
    else
        scan_positions(view, search);
    if (!trim(search))
        view->state = VIEW_OUT_OF_MEMORY;
}

bool points_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                 struct answer *answer) {
    struct picks picks = {0};
    struct search search = {request, request->range, &picks, view->sources->memory,
                            request->limit + (request->max_speed > 0 ? TRACK_LOOKAHEAD : 0)};
    struct range *rest = &search.range;
    find(view, &search);
    struct track track = {request, rest, &picks};
    size_t count = MIN_OF(picks_count(&picks), (size_t)request->limit);
    bool ok = view->state == VIEW_OPEN;
    for (size_t i = 0; ok && i < count; i++) {
        const struct pick *pick = &picks_list(&picks)[i];
        if (rest->kind != BY_TIME || request->newest_first || track_takes(&track, i))
            ok = answer_give_point(answer, sink, request, llabs(pick->tie),
                                   picks.rows.data + pick->offset);
    }
    ok =
        ok && !track.lacks_memory && distance_along(view, request, &track.fixes, &answer->distance);
    buffer_free(&track.fixes);
    const struct pick *next =
        count < picks_count(&picks) ? &picks_list(&picks)[count] : &picks.next;
    if (rest->kind == BY_TIME && request->newest_first) {
        rest->high = 1 - next->order;
        rest->low_seq = 1 - next->tie;
    } else if (rest->kind == BY_TIME) {
        rest->low = next->order;
        rest->low_seq = next->tie;
    } else {
        *(rest->kind == BY_SEQ ? &rest->high : &rest->low) = next->tie;
    }
    if (picks.has_more || count < picks_count(&picks))
        cursor_format(rest, view->location.version, answer->next);
    picks_free(&picks);
    return ok;
}

struct streaming {
    const struct request *request;
    const struct answer_sink *sink;
};

static bool stream_point(void *context, int64_t seq, const uint8_t *row) {
    const struct streaming *streaming = context;
    return streaming->sink->point(streaming->sink->context, seq, row, streaming->request->fields);
}

static enum slice_outcome stream_slice(void *context, const struct slice *slice) {
    const struct answer_sink *sink = ((const struct streaming *)context)->sink;
    return sink->slice ? sink->slice(sink->context, slice) : SLICE_DECLINED;
}

static bool sink_has_enough(void *context) {
    const struct answer_sink *sink = ((const struct streaming *)context)->sink;
    return sink->has_enough(sink->context);
}

static enum page_choice choose_for_sink(void *context, const struct page_header *header) {
    const struct answer_sink *sink = ((const struct streaming *)context)->sink;
    return sink->can_spare && summary_visit(header->document, sink->can_spare, sink->context)
               ? PAGE_SKIP
               : PAGE_READ;
}

void points_check_reach(struct view *view, const struct request *request, struct answer *answer) {
    struct rollup_reader rollup_reader;
    rollup_reader_open(&rollup_reader, view, false);
    int64_t horizon =
        view->state == VIEW_OPEN ? rollup_reader_ring_horizon(&rollup_reader) : -UNBOUNDED;
    int64_t earliest_ms = rollup_reader.head.earliest_ms;
    bool ends_before_all = request->range.high <= earliest_ms && earliest_ms < UNBOUNDED &&
                           rollup_reader_lost_until(&rollup_reader) == -UNBOUNDED;
    answer->lacks_points =
        horizon > -UNBOUNDED && request->range.low <= horizon && !ends_before_all;
    answer->ring_from = horizon + 1;
    rollup_reader_close(&rollup_reader);
    if (!answer->lacks_points)
        return;
    char time[TIMESTAMP_TEXT_SIZE];
    struct error advice;
    timestamp_format(answer->ring_from, time);
    error_set(&advice, "this needs single points, and the ring has all of those only from %s on",
              time);
    if (view->sources->is_for_file || request_is_of_track(request))
        answer_advise(answer, advice.message);
    else
        warnings_add(&answer->warnings, "%s", advice.message);
}

bool points_stream(struct view *view, const struct request *request, const struct answer_sink *sink,
                   struct answer *answer) {
    struct streaming streaming = {.request = request, .sink = sink};
    scan_in_order(view, &(struct time_scan){.rows = {.visit = stream_point,
                                                     .has_enough = sink_has_enough,
                                                     .context = &streaming,
                                                     .take_slice = stream_slice},
                                            .from = request->range.low,
                                            .to = request->range.high,
                                            .newest_first = request->newest_first,
                                            .ends_early = request->limit < LIMIT_MAX,
                                            .points_wanted = request->limit,
                                            .choose = choose_for_sink});
    if (view->state == VIEW_OPEN && !(request->newest_first && sink->has_enough(sink->context)))
        points_check_reach(view, request, answer);
    return true;
}
