#include "schema/tracks/distance.h"

#include "schema/tracks/odometer.h"

#include <stdlib.h>

struct pass {
    struct buffer *steps;
    int64_t first_seq; /* of the new fixes */
    double sign;
};

static bool add_step(void *context, const struct waypoint *waypoint) {
    const struct pass *pass = context;
    struct distance_step step = {waypoint_step_time(waypoint),
                                 waypoint->is_counted ? pass->first_seq : waypoint->seq,
                                 pass->sign * waypoint->metres};
    return step.metres == 0 || buffer_append(pass->steps, &step, sizeof step);
}

static bool run_pass(struct pass *pass, const struct buffer *fixes, double max_speed) {
    struct odometer odometer;
    odometer_init(&odometer, max_speed, add_step, pass);
    for (size_t i = 0; i < fixes_count(fixes); i++) {
        struct fix fix = fixes_list(fixes)[i];
        fix.begins_track = fix.begins_track || fix.is_apart;
        if ((fix.is_counted || (pass->sign > 0 && !fix.is_apart)) && !odometer_add(&odometer, &fix))
            return false;
    }
    return odometer_finish(&odometer);
}

static int by_time(const void *left, const void *right) {
    const struct distance_step *a = left;
    const struct distance_step *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->seq > b->seq) - (a->seq < b->seq);
}

/* Most steps between counted fixes are in both passes. */
static void drop_opposites(struct buffer *steps) {
    struct distance_step *list = steps_list(steps);
    size_t kept = 0;
    for (size_t i = 0; i < steps_count(steps); i++) {
        if (kept > 0 && by_time(&list[kept - 1], &list[i]) == 0 && list[i].metres != 0 &&
            list[kept - 1].metres == -list[i].metres)
            kept--;
        else
            list[kept++] = list[i];
    }
    steps->size = kept * sizeof *list;
}

bool distance_find_steps(struct buffer *fixes, double max_speed, struct buffer *steps) {
    int64_t first_seq = INT64_MAX;
    fixes_sort(fixes);
    for (size_t i = 0; i < fixes_count(fixes); i++) {
        const struct fix *fix = &fixes_list(fixes)[i];
        if (fix->is_counted)
            continue;
        first_seq = MIN_OF(first_seq, fix->seq);
        if (!buffer_append(steps, &(struct distance_step){fix->time, fix->seq},
                           sizeof(struct distance_step)))
            return false;
    }
    if (steps->size == 0)
        return true;
    if (!run_pass(&(struct pass){steps, first_seq, 1}, fixes, max_speed) ||
        !run_pass(&(struct pass){steps, first_seq, -1}, fixes, max_speed))
        return false;
    qsort(steps->data, steps_count(steps), sizeof(struct distance_step), by_time);
    drop_opposites(steps);
    return true;
}
