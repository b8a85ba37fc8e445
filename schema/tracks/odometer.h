/* Turns fixes into the way that a device has travelled, without the noise of its receiver.
 *
 * Fixes that lie within some radius of their mean are one *waypoint*, and the way runs through
 * those means. The radius follows the noise that the fixes show and the accuracy that they state.
 * It grows while the device stays, so that a drift at rest is no movement. */
#pragma once

#include "schema/tracks/outliers.h"

/* One at which the device stays is given again for each further fix, with `is_new` false. */
struct waypoint {
    struct place place;
    int64_t arrived;   /* the time of its first fix, */
    int64_t seq;       /* and that fix's seq */
    int64_t time;      /* of its last fix so far */
    double metres;     /* from the one before; 0 unless it is new */
    int32_t frozen_ms; /* of that first fix */
    bool is_new;
    bool is_counted; /* that first fix */
};

/* A step belongs to the time just before its arrival, as a counter's rise does. */
static inline int64_t waypoint_step_time(const struct waypoint *waypoint) {
    return waypoint->arrived - 1;
}

struct fix_cluster {
    struct fix first;
    struct fix last;
    struct place mean;
    double weight;
    double accuracy; /* the best that is stated, or 0 */
    int64_t count;
    bool is_given;
};

/* How far fixes scatter around the way. */
struct scatter {
    struct fix before[2];
    size_t count;
    bool has_residual;
    struct geo_offset residual;
    double samples;
    double variance; /* on each axis, in square metres; an estimate that can be below 0 */
};

typedef bool waypoint_visitor(void *context, const struct waypoint *waypoint);

/* It must not be moved. */
struct odometer {
    waypoint_visitor *visit;
    void *context;
    struct outlier_filter filter;
    struct scatter scatter;
    struct fix_cluster cluster;
    struct fix_cluster previous; /* its count is 0 at the start of a track */
    bool has_stray;
    struct fix stray; /* outside the cluster; the next fix shows whether the device has left */
};

/* `max_speed` is 0 for any. */
void odometer_init(struct odometer *odometer, double max_speed, waypoint_visitor *visit,
                   void *context);

/* Fixes must come in order of time. These are false if the visitor is. */
MUST_USE bool odometer_add(struct odometer *odometer, const struct fix *fix);
MUST_USE bool odometer_finish(struct odometer *odometer);
