#include "engine/query/tracks/visits.h"

#include "engine/query/tracks/fix_scan.h"
#include "schema/tracks/outliers.h"
#include "schema/values/json_text.h"

/* In metres. A device has left only once it is this far outside, so that noise at the edge does
 * not part a visit. It takes two such fixes in a row, unless one is clearly outside. */
#define MARGIN 20.0
#define CLEAR_MARGIN 150.0

enum { VISIT_TEXT_SIZE = 100 };

/* The time of a page that has no position near the area. */
struct skipped_page {
    int64_t from;
    int64_t to;
};

struct search {
    struct episode_list *list;
    bool skips_pages;
    double accuracy_max; /* of a fix that can tell that the device is inside */
    struct outlier_filter filter;
    struct buffer skipped;
    size_t skipped_done;
    int64_t skipped_until;
    bool is_tangled; /* late points lie among those of a skipped page */

    int64_t reached;
    bool was_outside;
    bool is_inside;
    int64_t entered;
    size_t fix_count; /* inside */
    bool has_jump;    /* into the area, or out of it */
    int64_t left;     /* the first of the fixes outside that have come in a row, or UNBOUNDED */
    bool is_leaving;  /* the last of them was beyond the margin */
};

/* `left` is UNBOUNDED while the device is there. */
static bool end_visit(struct search *search, int64_t left) {
    /* The filter misses a spike whose neighbour lies in a skipped page. */
    bool is_spike = search->has_jump && search->fix_count <= SPIKE_FIXES_MAX;
    bool is_wanted = search->is_inside && !is_spike &&
                     episode_list_wants(search->list, search->entered, left, search->was_outside);
    int64_t lasted_ms = (left < UNBOUNDED ? left : search->reached) - search->entered;
    search->is_inside = search->has_jump = false;
    search->fix_count = 0;
    search->was_outside = true;
    return !is_wanted ||
           episode_list_add(search->list,
                            json_pack("{sososI}", "entered", json_from_time(search->entered),
                                      "left", left < UNBOUNDED ? json_from_time(left) : json_null(),
                                      "duration",
                                      (json_int_t)((lasted_ms + SECOND_MS / 2) / SECOND_MS)),
                            VISIT_TEXT_SIZE);
}

static bool pass_skipped(struct search *search, int64_t time) {
    const struct skipped_page *pages = (const struct skipped_page *)(void *)search->skipped.data;
    for (; search->skipped_done < search->skipped.size / sizeof *pages &&
           pages[search->skipped_done].from <= time;
         search->skipped_done++) {
        const struct skipped_page *page = &pages[search->skipped_done];
        search->skipped_until = MAX_OF(search->skipped_until, page->to);
        if (!end_visit(search, MIN_OF(search->left, page->from)))
            return false;
    }
    return true;
}

static bool is_beyond(const struct request *request, struct place place, double margin) {
    return request->radius > 0 ? geo_distance(place, request->centre) > request->radius + margin
                               : !geo_box_holds(geo_box_widened(request->box, margin), place);
}

static bool take_good_fix(void *context, const struct fix *fix) {
    struct search *search = context;
    const struct request *request = search->list->request;
    if (!pass_skipped(search, fix->time))
        return false;
    bool is_jump = fix->begins_track && search->reached > INT64_MIN;
    search->reached = fix->time;
    if (request_area_holds(request, fix->place)) {
        search->is_tangled = search->is_tangled || fix->time < search->skipped_until;
        if (fix->accuracy > search->accuracy_max)
            return true;
        search->entered = search->is_inside ? search->entered : fix->time;
        search->is_inside = true;
        search->has_jump = search->has_jump || is_jump;
        search->fix_count++;
        search->is_leaving = false;
        search->left = UNBOUNDED;
        return true;
    }
    if (!search->is_inside && search->was_outside)
        return true;
    search->has_jump = search->has_jump || (is_jump && search->is_inside);
    bool was_leaving = search->is_leaving;
    search->is_leaving = is_beyond(request, fix->place, MARGIN + 2 * fix->accuracy);
    if (search->is_leaving || fix->accuracy <= search->accuracy_max)
        search->left = MIN_OF(search->left, fix->time);
    return !search->is_leaving ||
           !(was_leaving || is_beyond(request, fix->place, CLEAR_MARGIN + 2 * fix->accuracy)) ||
           end_visit(search, search->left);
}

static bool take_fix(void *context, const struct fix *fix) {
    struct search *search = context;
    search->list->has_fixes = true;
    return outlier_filter_add(&search->filter, fix);
}

static bool has_enough(void *context) {
    const struct search *search = context;
    return episode_list_is_done(search->list) || search->is_tangled ||
           (!search->is_inside && search->reached >= search->list->request->range.high);
}

static enum page_choice choose(void *context, const struct page_header *header) {
    struct search *search = context;
    const struct request *request = search->list->request;
    search->list->has_fixes = true;
    if (!search->skips_pages || header->time_min < search->list->start ||
        summary_may_meet(header->document, geo_box_widened(request->box, CLEAR_MARGIN)) ||
        !buffer_append(&search->skipped, &(struct skipped_page){header->time_min, header->time_max},
                       sizeof(struct skipped_page)))
        return PAGE_READ;
    return header->time_min >= request->range.high ? PAGE_STOP : PAGE_SKIP;
}

static double size_of_area(const struct request *request) {
    struct geo_box box = request->box;
    return request->radius > 0 ? request->radius
                               : geo_distance((struct place){box.south, box.west},
                                              (struct place){box.north, box.east}) /
                                     2;
}

static bool run_pass(struct episode_list *list, bool skips_pages, bool *is_tangled) {
    struct search search = {list,
                            skips_pages,
                            fmax(size_of_area(list->request), CLEAR_MARGIN),
                            {take_good_fix, &search, list->request->max_speed},
                            .skipped_until = INT64_MIN,
                            .reached = INT64_MIN,
                            .left = UNBOUNDED};
    fix_scan_run(list->view, &(struct fix_scan){take_fix, has_enough, &search, choose}, list->start,
                 list->request->range.high);
    bool ok = outlier_filter_finish(&search.filter) && pass_skipped(&search, INT64_MAX) &&
              end_visit(&search, search.is_leaving ? search.left : UNBOUNDED);
    *is_tangled = search.is_tangled;
    buffer_free(&search.skipped);
    return ok;
}

bool visits_find(struct episode_list *list) {
    bool is_tangled;
    if (!run_pass(list, true, &is_tangled))
        return false;
    if (!is_tangled)
        return true;
    list->size = 0;
    list->has_more = list->begins_too_late = false;
    return json_array_clear(list->items) == 0 && run_pass(list, false, &is_tangled);
}
