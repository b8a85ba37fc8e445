#include "engine/query/points.h"

#include "engine/query/scan.h"
#include "schema/pages/summary.h"

#include <math.h>

struct pick {
    int64_t order; /* the time, the seq or its negative; ties go by seq */
    int64_t seq;
    size_t offset; /* of the row */
};

/* The first points in the request's order, as many as its limit and the memory allow. */
struct picks {
    struct buffer list; /* of struct pick */
    struct buffer rows;
    bool has_more;
    struct pick next;  /* the first one left out */
    struct range rest; /* what the cursor must say */
    double distance;   /* metres; negative when no point has a position */
};

struct search {
    const struct request *request;
    struct range range;
    struct picks *picks;
    size_t memory;
};

static struct pick *list_of(const struct picks *picks) {
    return (struct pick *)(void *)picks->list.data;
}

static size_t count_of(const struct picks *picks) {
    return picks->list.size / sizeof(struct pick);
}

static int compare(const void *left, const void *right) {
    const struct pick *a = left;
    const struct pick *b = right;
    if (a->order != b->order)
        return a->order < b->order ? -1 : 1;
    return (a->seq > b->seq) - (a->seq < b->seq);
}

/* Pages mostly come in order, each forwards or backwards. Returns whether that was all to mend. */
static bool turn_runs(struct pick *list, size_t count) {
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && compare(&list[end - 1], &list[end]) > 0;)
            end++;
        for (size_t low = start, high = end - 1; low < high; low++, high--) {
            struct pick pick = list[low];
            list[low] = list[high];
            list[high] = pick;
        }
        if (start > 0 && compare(&list[start - 1], &list[start]) > 0)
            return false;
    }
    return true;
}

/* Sorts, and drops what cannot be in the answer. */
static bool trim(struct search *search) {
    struct picks *picks = search->picks;
    struct pick *list = list_of(picks);
    size_t count = count_of(picks);
    if (count == 0)
        return true;
    if (!turn_runs(list, count))
        qsort(list, count, sizeof *list, compare);
    if (count <= (size_t)search->request->limit && picks->rows.size <= search->memory)
        return true;
    struct buffer rows = {0};
    size_t kept = 0;
    for (; kept < MIN_OF(count, (size_t)search->request->limit) && rows.size < search->memory;
         kept++) {
        const uint8_t *row = picks->rows.data + list[kept].offset;
        list[kept].offset = rows.size;
        if (!buffer_append(&rows, row, row_size(row))) {
            buffer_free(&rows);
            return false;
        }
    }
    if (kept < count) {
        picks->has_more = true;
        picks->next = list[kept];
    }
    picks->list.size = kept * sizeof *list;
    buffer_free(&picks->rows);
    picks->rows = rows;
    return true;
}

static bool is_in_area(const struct request *request, const uint8_t *row) {
    struct place place;
    return row_position(row, &place.lat, &place.lon) && geo_box_holds(request->box, place) &&
           (request->radius == 0 || geo_distance(place, request->centre) <= request->radius);
}

static bool consider_point(void *context, int64_t seq, const uint8_t *row) {
    struct search *search = context;
    struct picks *picks = search->picks;
    struct pick pick = {search->range.kind == BY_SEQ ? -seq : seq, seq, picks->rows.size};
    if (search->range.kind == BY_TIME) {
        pick.order = row_time(row);
        if ((pick.order == search->range.low && seq < search->range.low_seq) ||
            (search->request->has_area && !is_in_area(search->request, row)))
            return true;
    }
    if (picks->has_more && compare(&pick, &picks->next) >= 0)
        return true;
    if (!buffer_append(&picks->rows, row, row_size(row)) ||
        !buffer_append(&picks->list, &pick, sizeof pick))
        return false;
    return (count_of(picks) <= 2 * (size_t)search->request->limit &&
            picks->rows.size <= 2 * search->memory) ||
           trim(search);
}

static bool has_enough(void *context) {
    const struct search *search = context;
    return search->picks->has_more || count_of(search->picks) > (size_t)search->request->limit;
}

static enum page_choice choose_page(void *context, const struct page_outline *outline) {
    struct search *search = context;
    /* Should trimming fail here, it fails again at the end, and is reported there. */
    if (count_of(search->picks) > (size_t)search->request->limit)
        (void)trim(search);
    if (search->picks->has_more && outline->time_min > search->picks->next.order)
        return PAGE_STOP;
    return !search->request->has_area || summary_may_meet(outline->document, search->request->box)
               ? PAGE_READ
               : PAGE_SKIP;
}

/* A page holds at most two runs of seq: one of each lap. */
static void scan_one_page(struct view *view, const struct range *range, const struct scan *scan) {
    struct ring_shape shape = view->placement.shape;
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

static void scan_positions(struct view *view, struct search *search) {
    struct range *range = &search->range;
    struct scan scan = {consider_point, has_enough, search};
    if (range->kind == BY_POSITION) {
        int64_t newest_position = range->low;
        range->kind = BY_SEQ;
        range->low = MAX_OF(0, view->end - 1 - range->high);
        range->high = view->end - 1 - newest_position;
    }
    if (range->page >= 0) {
        scan_one_page(view, range, &scan);
        return;
    }
    /* One point past the limit shows whether there are more. Only expired pages make gaps. */
    bool rising = range->kind == BY_SEQ_RISING;
    int64_t low = MAX_OF(range->low, view->oldest);
    int64_t high = MIN_OF(range->high, view->end - 1);
    int64_t turn = rising ? MIN_OF(high, low + search->request->limit)
                          : MAX_OF(low, high - search->request->limit);
    scan_seqs(view, rising ? low : turn, rising ? turn : high, rising, &scan);
    if (!has_enough(search))
        scan_seqs(view, rising ? turn + 1 : low, rising ? high : turn - 1, rising, &scan);
}

static void measure_track(struct search *search) {
    struct picks *picks = search->picks;
    struct range *range = &search->range;
    for (size_t i = 0; i < count_of(picks); i++) {
        const struct pick *pick = &list_of(picks)[i];
        struct place place;
        if (!row_position(picks->rows.data + pick->offset, &place.lat, &place.lon) ||
            fabs(place.lat) > 90 || fabs(place.lon) > 180)
            continue;
        picks->distance = fmax(picks->distance, 0);
        /* A jump in seq means that the device was outside the area in between. */
        if (range->last_seq >= 0 &&
            (!search->request->has_area || llabs(pick->seq - range->last_seq) == 1))
            picks->distance += geo_distance(range->last_place, place);
        range->last_seq = pick->seq;
        range->last_place = place;
    }
}

int64_t points_wanted(const struct request *request) {
    const struct range *range = &request->range;
    return range->kind == BY_POSITION && range->low == 0 && range->page < 0
               ? MIN_OF(range->high, request->limit) + 1
               : 0;
}

static void find(struct view *view, const struct request *request, struct picks *picks) {
    *picks = (struct picks){.distance = -1};
    struct search search = {request, request->range, picks, view->sources->memory};
    struct range *range = &search.range;
    if (range->kind == BY_TIME)
        scan_times(view, &(struct time_scan){{consider_point, NULL, &search},
                                             range->low,
                                             range->high,
                                             false,
                                             request->has_area,
                                             request->limit,
                                             choose_page});
    else
        scan_positions(view, &search);
    if (!trim(&search))
        view->state = VIEW_OUT_OF_MEMORY;
    if (view->state != VIEW_OPEN)
        return;
    if (range->kind == BY_TIME) {
        measure_track(&search);
        range->low = picks->next.order;
        range->low_seq = picks->next.seq;
    } else {
        *(range->kind == BY_SEQ ? &range->high : &range->low) = picks->next.seq;
    }
    picks->rest = *range;
}

bool points_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                 struct answer *answer) {
    struct picks picks;
    find(view, request, &picks);
    bool ok = view->state == VIEW_OPEN;
    for (size_t i = 0; ok && i < count_of(&picks); i++) {
        const struct pick *pick = &list_of(&picks)[i];
        ok = sink->point(sink->context, pick->seq, picks.rows.data + pick->offset, request->fields);
    }
    if (picks.distance >= 0)
        answer->distance = round(picks.distance * 100) / 100;
    if (picks.has_more)
        cursor_format(&picks.rest, view->placement.version, answer->next);
    buffer_free(&picks.list);
    buffer_free(&picks.rows);
    return ok;
}
