#include "engine/query/tracks/episodes.h"

#include "engine/query/tracks/fix_scan.h"
#include "engine/query/tracks/trips.h"
#include "engine/query/tracks/visits.h"

enum { MARGIN_GROWTH = 8 };

static bool find(struct episode_list *list) {
    const struct range *range = &list->request->range;
    bool wants_trips = range->kind == BY_TRIP;
    int64_t margin =
        wants_trips ? MIN_OF(list->request->trip_rules.stop_ms, DAY_MS) + 10 * MINUTE_MS : 0;
    bool ok;
    do {
        list->start = fix_scan_start_for(list->view, MAX_OF(range->low - margin, -UNBOUNDED));
        list->begins_too_late = list->has_more = false;
        ok = (wants_trips ? trips_find : visits_find)(list);
        margin = MIN_OF(MAX_OF(range->low - list->start, MINUTE_MS), UNBOUNDED / MARGIN_GROWTH) *
                 MARGIN_GROWTH;
    } while (ok && list->begins_too_late && list->view->state == VIEW_OPEN);
    return ok;
}

bool episodes_give(struct view *view, const struct request *request, const struct answer_sink *sink,
                   struct answer *answer) {
    struct episode_list list = {view, request, .items = json_array()};
    bool ok = list.items && find(&list);
    for (size_t i = 0; ok && sink->episode && i < json_array_size(list.items); i++)
        ok = sink->episode(sink->context, json_array_get(list.items, i));
    answer->count = (int64_t)json_array_size(list.items);
    answer->size = list.size;
    if (list.begins_with_data && view->oldest > 0)
        answer_advise(answer, "the first of these was under way at the ring's oldest point, so it "
                              "may have begun earlier");
    if (list.has_moved_in_silence && answer->count == 0)
        warnings_add(&answer->warnings, "the device has moved, but its positions are too far apart "
                                        "in time for a trip; give a longer \"silence\"");
    /* To have stayed at home needs no explanation. */
    answer->coverage.answered = list.has_fixes ? coverage_of_all(request->fields) : 0;
    struct range rest = request->range;
    rest.low = list.next;
    rest.low_seq = 1;
    if (list.has_more)
        cursor_format(&rest, view->location.version, answer->next);
    json_decref(list.items);
    return ok;
}
