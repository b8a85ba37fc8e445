#include "engine/query/tracks/trips.h"

#include "engine/query/tracks/fix_scan.h"
#include "schema/tracks/odometer.h"
#include "schema/values/json_text.h"

#define STOP_RADIUS 50.0
#define STOP_SPEED 0.3 /* m/s; a device that makes less headway has stopped */

enum {
    /* Over a shorter time, a speed is mostly noise. */
    SPEED_SPAN_MS = 15000,
    PATH_POINTS_MAX = 10000,
    TRIP_TEXT_SIZE = 250,
    PATH_POINT_TEXT_SIZE = 200,
};

/* A trip up to some waypoint. */
struct progress {
    struct waypoint at;
    double metres;
    double max_speed;
};

struct search {
    struct episode_list *list;
    const struct trip_rules *rules;
    struct odometer odometer;
    bool has_begun;
    bool has_rested; /* since the pass began, so a trip's start is its real one */
    struct waypoint last;

    bool is_under_way;
    bool is_whole;
    struct waypoint origin;
    struct progress now;
    struct waypoint anchor; /* the device has been near it ever since */
    struct progress halt;   /* where it has stayed longest since then */
    double span_metres;
    int64_t span_ms;
    struct buffer path; /* of struct waypoint */
    size_t path_stride;
    size_t steps;
};

static int64_t stay_of(const struct waypoint *waypoint) {
    return waypoint->time - waypoint->arrived;
}

static double rounded(double number, double scale) {
    return round(number * scale) / scale;
}

static json_t *describe_place(struct place place) {
    return json_pack("{sfsf}", "lat", rounded(place.lat, 1e7), "lon", rounded(place.lon, 1e7));
}

static bool add_path_point(json_t *path, struct place place, int64_t time) {
    json_t *point = describe_place(place);
    return json_array_append_new(path, point) == 0 &&
           json_object_set_new(point, "time", json_from_time(time)) == 0;
}

static bool add_path(json_t *trip, const struct search *search, const struct waypoint *end,
                     int64_t end_ms) {
    const struct waypoint *points = (const struct waypoint *)(void *)search->path.data;
    json_t *path = json_array();
    bool ok = json_object_set_new(trip, "path", path) == 0 &&
              add_path_point(path, search->origin.place, search->origin.time);
    for (size_t i = 0;
         ok && i < search->path.size / sizeof *points && points[i].arrived < end->arrived; i++)
        ok = add_path_point(path, points[i].place, points[i].arrived);
    return ok && add_path_point(path, end->place, end_ms);
}

static bool end_trip(struct search *search, struct progress end, bool is_ongoing) {
    const struct trip_rules *rules = search->rules;
    int64_t start_ms = search->origin.time;
    int64_t end_ms = is_ongoing || stay_of(&end.at) < MIN_OF(MINUTE_MS, rules->stop_ms)
                         ? end.at.time
                         : end.at.arrived;
    bool is_trip = search->is_under_way && end.metres > 0 &&
                   (end.metres >= rules->least_metres || end_ms - start_ms >= rules->least_ms ||
                    (!search->is_whole && search->list->start > -UNBOUNDED));
    search->is_under_way = false;
    search->has_rested = true;
    if (!is_trip || !episode_list_wants(search->list, start_ms, end_ms, search->is_whole))
        return true;
    double mean_speed = end.metres * SECOND_MS / (double)MAX_OF(end_ms - start_ms, SECOND_MS);
    json_t *trip = json_pack(
        "{sosososososfsfso*}", "start", json_from_time(start_ms), "end", json_from_time(end_ms),
        "from", describe_place(search->origin.place), "to", describe_place(end.at.place),
        "duration", json_integer((end_ms - start_ms + SECOND_MS / 2) / SECOND_MS), "distance",
        rounded(end.metres, 10), "max_speed", rounded(fmax(end.max_speed, mean_speed), 100),
        "ongoing", is_ongoing ? json_true() : NULL);
    return episode_list_add(search->list, trip,
                            TRIP_TEXT_SIZE + search->path.size / sizeof(struct waypoint) *
                                                 PATH_POINT_TEXT_SIZE) &&
           (!rules->wants_path || add_path(trip, search, &end.at, end_ms));
}

static void begin_trip(struct search *search) {
    search->is_under_way = true;
    search->is_whole = search->has_rested;
    search->origin = search->last;
    if (stay_of(&search->last) < MIN_OF(MINUTE_MS, search->rules->stop_ms))
        search->origin.time = search->last.arrived;
    search->now = (struct progress){0};
    search->span_metres = 0;
    search->span_ms = 0;
    search->path.size = search->steps = 0;
    search->path_stride = 1;
}

/* A long path keeps only every second, fourth or further waypoint. */
static bool extend_path(struct search *search, const struct waypoint *waypoint) {
    struct waypoint *points = (struct waypoint *)(void *)search->path.data;
    if (search->path.size == PATH_POINTS_MAX * sizeof *points) {
        for (size_t i = 0; i < PATH_POINTS_MAX / 2; i++)
            points[i] = points[2 * i];
        search->path.size /= 2;
        search->path_stride *= 2;
    }
    return !search->rules->wants_path || search->steps++ % search->path_stride != 0 ||
           buffer_append(&search->path, waypoint, sizeof *waypoint);
}

/* A waypoint on the move stands for the middle of its fixes. */
static void travel_to(struct search *search, const struct waypoint *waypoint) {
    const struct waypoint *last = &search->last;
    search->now.metres += waypoint->metres;
    search->span_metres += waypoint->metres;
    search->span_ms +=
        waypoint->arrived - last->time + waypoint->frozen_ms +
        (MIN_OF(stay_of(last), MINUTE_MS) + MIN_OF(stay_of(waypoint), MINUTE_MS)) / 2;
    if (search->span_ms < SPEED_SPAN_MS)
        return;
    search->now.max_speed =
        fmax(search->now.max_speed, search->span_metres * SECOND_MS / (double)search->span_ms);
    search->span_metres = 0;
    search->span_ms = 0;
}

static bool is_break(const struct search *search, const struct waypoint *waypoint) {
    int64_t gap = (waypoint->is_new ? waypoint->arrived : waypoint->time) - search->last.time;
    return gap >= search->rules->silence_ms ||
           (gap >= search->rules->stop_ms &&
            waypoint->metres * SECOND_MS < STOP_SPEED * (double)gap);
}

static bool go_on_to(struct search *search, const struct waypoint *waypoint) {
    bool is_first = !search->is_under_way;
    if (is_first)
        begin_trip(search);
    if (waypoint->is_new)
        travel_to(search, waypoint);
    search->now.at = *waypoint;
    double radius = fmin(STOP_RADIUS, STOP_SPEED * (double)search->rules->stop_ms / SECOND_MS);
    bool has_left = is_first || (waypoint->is_new &&
                                 geo_distance(search->anchor.place, waypoint->place) > radius);
    if (has_left)
        search->anchor = *waypoint;
    if (has_left || stay_of(waypoint) >= stay_of(&search->halt.at))
        search->halt = search->now;
    return (!waypoint->is_new || extend_path(search, waypoint)) &&
           (waypoint->time - search->anchor.arrived < search->rules->stop_ms ||
            end_trip(search, search->halt, false));
}

static bool take_waypoint(void *context, const struct waypoint *waypoint) {
    struct search *search = context;
    bool ok = true;
    if (search->has_begun && is_break(search, waypoint)) {
        const struct range *range = &search->list->request->range;
        search->list->has_moved_in_silence |=
            waypoint->metres >= greater(search->rules->least_metres, STOP_RADIUS) &&
            waypoint->arrived - search->last.time >= search->rules->silence_ms &&
            waypoint->arrived > range->low && waypoint->arrived <= range->high;
        ok = end_trip(search, search->now, false);
    } else if (search->is_under_way || waypoint->metres > 0) {
        ok = go_on_to(search, waypoint);
    }
    search->has_rested = search->has_rested || stay_of(waypoint) >= search->rules->stop_ms;
    search->has_begun = true;
    search->last = *waypoint;
    return ok;
}

static bool take_fix(void *context, const struct fix *fix) {
    struct search *search = context;
    search->list->has_fixes = true;
    return odometer_add(&search->odometer, fix);
}

static bool has_enough(void *context) {
    const struct search *search = context;
    const struct waypoint *last = &search->last;
    int64_t next_start = search->is_under_way
                             ? search->origin.time
                             : (stay_of(last) < MINUTE_MS ? last->arrived : last->time);
    return episode_list_is_done(search->list) ||
           (search->has_begun && next_start >= search->list->request->range.high);
}

bool trips_find(struct episode_list *list) {
    const struct request *request = list->request;
    struct search search = {list, &request->trip_rules};
    odometer_init(&search.odometer, request->max_speed, take_waypoint, &search);
    fix_scan_run(list->view, &(struct fix_scan){take_fix, has_enough, &search}, list->start,
                 request->range.high);
    bool ok = odometer_finish(&search.odometer) &&
              end_trip(&search, search.now,
                       request->now_ms - search.last.time < search.rules->silence_ms);
    buffer_free(&search.path);
    return ok;
}
