#include "engine/query/tracks/distance.h"

#include "engine/query/tiers/query_plan.h"
#include "engine/query/tracks/fix_scan.h"
#include "schema/rollups/distance_fold.h"
#include "schema/time/timestamp.h"
#include "schema/tracks/odometer.h"

struct ring_part {
    struct bucket_set *set;
    int64_t from;
    int64_t to;
    int64_t reached; /* by the waypoints */
    struct odometer odometer;
};

static bool add_metres(const struct ring_part *part, int64_t time, double metres) {
    return time < part->from || time >= part->to ||
           bucket_set_add_distance(part->set, time, metres);
}

static bool add_waypoint(void *context, const struct waypoint *waypoint) {
    struct ring_part *part = context;
    part->reached = waypoint->time;
    return waypoint->metres == 0 ||
           add_metres(part, waypoint_step_time(waypoint), waypoint->metres);
}

static bool add_fix(void *context, const struct fix *fix) {
    struct ring_part *part = context;
    return odometer_add(&part->odometer, fix) && add_metres(part, fix->time, 0);
}

static bool is_past(void *context) {
    const struct ring_part *part = context;
    return part->reached > MIN_OF(part->to, part->set->cutoff);
}

static void add_ring(struct view *view, const struct request *request, struct bucket_set *set,
                     int64_t from, int64_t to) {
    struct ring_part part = {set, from, to, INT64_MIN};
    if (from >= MIN_OF(to, set->cutoff))
        return;
    odometer_init(&part.odometer, request->max_speed, add_waypoint, &part);
    fix_scan_run(view, &(struct fix_scan){add_fix, is_past, &part}, fix_scan_start_for(view, from),
                 to);
    if (!odometer_finish(&part.odometer))
        view->state = VIEW_OUT_OF_MEMORY;
}

struct unfolded {
    const struct rollup_reader *rollup_reader;
    bool is_found;
    struct buffer steps;
};

static bool keep_fix(void *fixes, int64_t seq, const uint8_t *row) {
    return fixes_add_row(fixes, row, seq);
}

static bool read_fixes(void *view, int64_t from, int64_t to, struct buffer *fixes,
                       struct error *error) {
    (void)error;
    scan_seqs(view, from, to - 1, true, &(struct scan){.visit = keep_fix, .context = fixes});
    return true;
}

static bool note_unfolded(void *context, int64_t seq, const uint8_t *row) {
    struct unfolded *unfolded = context;
    unfolded->is_found |=
        seq >= unfolded->rollup_reader->head.through && fix_of_row(row, seq, &(struct fix){0});
    return true;
}

static bool has_unfolded(void *unfolded) {
    return ((const struct unfolded *)unfolded)->is_found;
}

static enum page_choice choose_unfolded(void *unfolded, const struct page_header *header) {
    const struct rollup_reader *rollup_reader = ((const struct unfolded *)unfolded)->rollup_reader;
    return header->start + rollup_reader->view->location.shape.m > rollup_reader->head.through
               ? PAGE_READ
               : PAGE_SKIP;
}

/* Finds what the next fold will add to the tiers, if any of that lies before this time. */
static void find_unfolded(struct rollup_reader *rollup_reader, int64_t to, struct buffer *steps) {
    struct view *view = rollup_reader->view;
    const struct rollup_head *head = &rollup_reader->head;
    const struct picks *skipped = &rollup_reader->skipped;
    struct unfolded unfolded = {rollup_reader, picks_count(skipped) > 0};
    if (head->through < view->end)
        scan_times(view, &(struct time_scan){.rows = {note_unfolded, has_unfolded, &unfolded},
                                             .from = -UNBOUNDED,
                                             .to = to + 1,
                                             .points_wanted = 1,
                                             .choose = choose_unfolded});
    if (!unfolded.is_found)
        return;
    struct buffer fixes = {0};
    struct buffer last = {0};
    struct error error;
    bool ok = buffer_append(&last, head->last_fixes.data, head->last_fixes.size);
    for (size_t i = 0; ok && i < picks_count(skipped); i++)
        ok = fixes_add_row(&fixes, skipped->rows.data + picks_list(skipped)[i].offset,
                           picks_list(skipped)[i].tie);
    if (!ok || !read_fixes(view, head->through, view->end, &fixes, &error) ||
        !distance_fold_steps(head,
                             (struct fix_source){read_fixes, view, view->oldest, head->through},
                             &last, &fixes, steps, &error))
        view->state = VIEW_OUT_OF_MEMORY;
    buffer_free(&fixes);
    buffer_free(&last);
}

struct tier_part {
    struct rollup_reader *rollup_reader;
    const struct request *request;
    struct bucket_set *set;
    struct answer *answer;
    struct buffer steps; /* that are not folded */
    struct tier_aggregates *aggregates;
    struct time_range range;
    int64_t earliest_ms; /* of all that is folded, or will be */
    int64_t latest_ms;
};

/* All that is in one bucket of a tier counts at its start. */
static void add_to_tier_bucket(const struct tier_part *part, int64_t time, double metres) {
    const struct range *asked = &part->request->range;
    int64_t every = part->range.tier->every;
    int64_t start = floor_to(time, every);
    int64_t place = MAX_OF(start, part->earliest_ms);
    if (start + every <= part->range.from || place >= part->range.to)
        return;
    if (place >= asked->low && place < asked->high &&
        !bucket_set_add_distance(part->set, place, metres))
        part->rollup_reader->view->state = VIEW_OUT_OF_MEMORY;
    if (bucket_set_is_cut(part->set, place, MIN_OF(start + every, part->latest_ms + 1), asked->low,
                          asked->high))
        part->answer->resolution = MAX_OF(part->answer->resolution, every);
}

static bool add_page(void *context, const struct rollup_page *page) {
    struct tier_part *part = context;
    struct error error;
    if (!rollup_page_get(page, DISTANCE_FIELD, false, part->aggregates, &error)) {
        rollup_reader_fail(part->rollup_reader, &error);
        return false;
    }
    if (page->is_cut && part->aggregates->count == 0)
        view_advise(part->rollup_reader->view,
                    "the rollups lack the distance, as the device had too many fields");
    for (size_t i = 0; i < part->aggregates->count; i++)
        add_to_tier_bucket(part, part->aggregates->list[i].first_ms,
                           part->aggregates->list[i].numbers.sum);
    /* A fold saves its pages before the head. */
    const struct rollup_head *head = &part->rollup_reader->head;
    for (size_t i = 0;
         page->through > head->through + head->offset && i < steps_count(&part->steps); i++) {
        struct distance_step *step = &steps_list(&part->steps)[i];
        if (tier_page_start(part->range.tier, step->time) == page->grid.start &&
            step->time >= floor_to(part->range.from, page->grid.every) &&
            step->time < part->range.to && step->seq + head->offset < page->through)
            step->metres = 0;
    }
    return page->grid.start < part->set->cutoff;
}

static void add_tier(struct tier_part *part, struct time_range range) {
    if (range.from >= MIN_OF(range.to, part->set->cutoff))
        return;
    part->range = range;
    rollup_reader_visit(part->rollup_reader, (struct tier_range){range.tier, range.from, range.to},
                        add_page, part);
    for (size_t i = 0; i < steps_count(&part->steps); i++)
        add_to_tier_bucket(part, steps_list(&part->steps)[i].time,
                           steps_list(&part->steps)[i].metres);
}

static void advise_of_ring(const struct rollup_reader *rollup_reader, const struct request *request,
                           struct answer *answer) {
    char time[TIMESTAMP_TEXT_SIZE];
    struct error advice;
    timestamp_format(rollup_reader->horizon + 1, time);
    error_set(&advice, "%s, and the ring has every point only from %s on",
              request->max_speed > 0 ? "\"max_speed\" needs single points"
                                     : "rollups from before version 0.3.0 have no distance",
              time);
    answer_advise(answer, advice.message);
}

void distance_gather(struct rollup_reader *rollup_reader, const struct request *request,
                     struct bucket_set *set, struct answer *answer) {
    struct view *view = rollup_reader->view;
    const struct rollup_head *head = &rollup_reader->head;
    const struct range *asked = &request->range;
    struct query_plan plan;
    query_plan_make(&plan, rollup_reader, MIN_OF(asked->first_low, asked->low), asked->high);
    (void)query_plan_shorten(
        &plan, rollup_reader,
        (struct shortcut){asked->every, request->zone, NULL, UNBOUNDED, request->hours});
    query_plan_skip(&plan, asked->low);
    answer->resolution = MAX_OF(answer->resolution, plan.resolution);
    int64_t tiers_from = request->max_speed > 0 ? UNBOUNDED : head->distance_from;
    int64_t tiers_to = -UNBOUNDED;
    const struct time_range *past = plan.time_ranges.list + plan.time_ranges.count;
    for (const struct time_range *range = plan.time_ranges.list; range < past; range++)
        tiers_to = range->tier ? range->to : tiers_to;
    struct tier_part part = {rollup_reader,
                             request,
                             set,
                             answer,
                             .earliest_ms = head->earliest_ms,
                             .latest_ms = head->latest_ms};
    if (tiers_from < tiers_to && !(part.aggregates = malloc(sizeof *part.aggregates)))
        view->state = VIEW_OUT_OF_MEMORY;
    else if (tiers_from < tiers_to)
        find_unfolded(rollup_reader, tiers_to, &part.steps);
    if (part.steps.size > 0) {
        part.earliest_ms = MIN_OF(part.earliest_ms, steps_list(&part.steps)->time);
        part.latest_ms =
            MAX_OF(part.latest_ms, steps_list(&part.steps)[steps_count(&part.steps) - 1].time);
    }
    int64_t ring_from = plan.time_ranges.list->from;
    for (const struct time_range *range = plan.time_ranges.list;
         range < past && view->state == VIEW_OPEN; range++) {
        if (!range->tier)
            continue;
        int64_t from = tiers_from <= range->from
                           ? range->from
                           : MIN_OF(ceil_to(tiers_from, range->tier->every), range->to);
        if (from > range->from && range->from <= rollup_reader->horizon)
            advise_of_ring(rollup_reader, request, answer);
        if (from == range->to)
            continue;
        add_ring(view, request, set, ring_from, from);
        add_tier(&part, (struct time_range){range->tier, from, range->to});
        ring_from = range->to;
    }
    if (view->state == VIEW_OPEN)
        add_ring(view, request, set, ring_from, past[-1].to);
    buffer_free(&part.steps);
    free(part.aggregates);
}

/* With an area, only the last run of fixes within it leads on to the reply. */
static bool add_context(struct view *view, const struct request *request, struct buffer *fixes) {
    const struct range *range = &request->range;
    struct buffer context = {0};
    bool ok = true;
    fix_scan_context(view, range->first_low, range->low, range->low_seq, &context);
    for (size_t i = fixes_count(&context); ok && i-- > 0;) {
        struct fix *fix = &fixes_list(&context)[i];
        if (!request_area_holds(request, fix->place))
            break;
        fix->is_counted = true;
        ok = buffer_append(fixes, fix, sizeof *fix);
    }
    buffer_free(&context);
    return ok;
}

bool distance_along(struct view *view, const struct request *request, struct buffer *fixes,
                    double *metres) {
    struct buffer steps = {0};
    double sum = 0;
    if (fixes->size == 0)
        return true;
    bool ok = (request->range.last_seq < 0 || add_context(view, request, fixes)) &&
              distance_find_steps(fixes, request->max_speed, &steps);
    for (size_t i = 0; i < steps_count(&steps); i++)
        sum += steps_list(&steps)[i].metres;
    *metres = round(fmax(sum, 0) * 100) / 100;
    buffer_free(&steps);
    return ok;
}
