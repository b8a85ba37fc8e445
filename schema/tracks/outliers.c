#include "schema/tracks/outliers.h"

#include "base/clock.h"

#include <math.h>

/* In metres, seconds and metres a second. */
#define NOISE 40.0 /* by which a good fix may be off */
#define ACCELERATION 2.0
#define ROAD_SPEED 55.0
#define AIR_SPEED 400.0
#define REST_SPEED 1.0
#define ERRAND_SPEED 30.0 /* the most on average, from rest to a turn */

/* Fixes that are closer in time have the time of their arrival, which says nothing of speed. */
enum { BURST_MS = 100 };

/* A tracker without reception may repeat its last position, as in a tunnel. */
enum { FROZEN_MAX_MS = 30 * MINUTE_MS };

struct leg {
    double metres;
    double seconds;
};

/* Devices often give whole seconds. */
static struct leg leg_between(const struct fix *from, const struct fix *to) {
    return (struct leg){geo_distance(from->place, to->place),
                        greater((double)(to->time - from->time) / SECOND_MS, 1)};
}

static double speed_of(struct leg leg) {
    return leg.metres / leg.seconds;
}

static bool breaks_limit(const struct outlier_filter *filter, struct leg leg) {
    return filter->max_speed > 0 && speed_of(leg) > filter->max_speed;
}

/* For a device that is known to reach this speed. */
static bool is_possible(const struct outlier_filter *filter, struct leg leg, double speed) {
    double most =
        lesser(2 * speed + ACCELERATION / 2 * leg.seconds, greater(AIR_SPEED, 2 * filter->speed));
    return leg.metres <= 4 * NOISE + most * leg.seconds && !breaks_limit(filter, leg);
}

/* A dash away and back takes more belief than one that goes on, above all within a single fix. */
static bool is_likely(const struct outlier_filter *filter, struct leg leg, double speed,
                      size_t fixes) {
    double gain = fixes == 1 ? leg.seconds / 6 : ACCELERATION / 2 * leg.seconds;
    if (speed < REST_SPEED)
        gain = lesser(gain / 3, ERRAND_SPEED);
    return leg.metres <= NOISE + (1.5 * speed + lesser(gain, ROAD_SPEED)) * leg.seconds &&
           !breaks_limit(filter, leg);
}

static bool is_coarse(const struct fix *fix, const struct fix *other) {
    return fix->accuracy > NOISE && other->accuracy > 0 && fix->accuracy > 3 * other->accuracy;
}

/* Whether the first waiting fixes, so many of them, are a spike. */
static bool is_spike(const struct outlier_filter *filter, struct leg out, size_t fixes) {
    const struct fix *first = filter->waiting;
    const struct fix *next = first + fixes;
    struct leg back = leg_between(next - 1, next);
    struct leg past = leg_between(&filter->last, next);
    double detour = out.metres + back.metres - past.metres;
    double speed = greater(filter->speed, speed_of(past));
    if (fixes == 1 && is_coarse(first, &filter->last) && is_coarse(first, next) &&
        detour <= 4 * first->accuracy)
        return true;
    return !next->begins_track && detour > past.metres + 2 * NOISE &&
           (!is_likely(filter, out, speed, fixes) ||
            (out.metres > detour / 4 && !is_likely(filter, back, speed, fixes)));
}

static bool is_jump(const struct outlier_filter *filter, struct leg leg) {
    const struct fix *fix = filter->waiting;
    if (breaks_limit(filter, leg))
        return true;
    if (fix->time - filter->last.time < BURST_MS || is_possible(filter, leg, filter->speed))
        return false;
    if (filter->count == 1)
        return filter->has_speed || speed_of(leg) > AIR_SPEED;
    struct leg next = leg_between(fix, fix + 1);
    bool is_steady =
        speed_of(leg) < 2 * speed_of(next) && speed_of(next) < 2 * speed_of(leg) &&
        geo_distance(filter->last.place, fix[1].place) > 0.9 * (leg.metres + next.metres);
    return !is_steady && !is_possible(filter, leg, speed_of(next));
}

/* The time for which the position has stood still, if the step makes up for that. Otherwise 0. */
static int32_t frozen_time(const struct outlier_filter *filter, struct leg leg) {
    int64_t frozen_ms = filter->waiting[0].time - filter->frozen_at;
    if (!filter->is_frozen || frozen_ms > FROZEN_MAX_MS || is_possible(filter, leg, 0))
        return 0;
    leg.seconds += (double)frozen_ms / SECOND_MS;
    return speed_of(leg) <= 2 * filter->speed_before ? (int32_t)frozen_ms : 0;
}

static void pass(struct outlier_filter *filter, size_t fixes) {
    filter->count -= fixes;
    memmove(filter->waiting, filter->waiting + fixes, filter->count * sizeof *filter->waiting);
}

static bool take_first(struct outlier_filter *filter, bool begins_track) {
    filter->last = filter->waiting[0];
    filter->last.begins_track = begins_track;
    filter->has_last = true;
    pass(filter, 1);
    return filter->take(filter->context, &filter->last);
}

static bool judge_first(struct outlier_filter *filter) {
    if (!filter->has_last || filter->waiting[0].begins_track)
        return take_first(filter, true);
    struct leg leg = leg_between(&filter->last, filter->waiting);
    /* A device that speeds up takes its time, so most fixes need no further look. */
    bool is_usual = is_likely(filter, leg, filter->speed, 1) && leg.seconds < 2 * MINUTE_MS / 1e3 &&
                    filter->waiting[0].accuracy <= NOISE;
    for (size_t fixes = 1; !is_usual && fixes < filter->count; fixes++) {
        if (is_spike(filter, leg, fixes)) {
            pass(filter, fixes);
            return true;
        }
    }
    filter->waiting[0].frozen_ms = frozen_time(filter, leg);
    leg.seconds += (double)filter->waiting[0].frozen_ms / SECOND_MS;
    if (leg.metres == 0 && !filter->is_frozen) {
        filter->frozen_at = filter->waiting[0].time;
        filter->speed_before = filter->speed;
    }
    filter->is_frozen = leg.metres == 0;
    if (is_jump(filter, leg))
        return take_first(filter, true);
    filter->speed = speed_of(leg);
    filter->has_speed = true;
    return take_first(filter, false);
}

bool outlier_filter_add(struct outlier_filter *filter, const struct fix *fix) {
    filter->waiting[filter->count++] = *fix;
    return filter->count < COUNT_OF(filter->waiting) || judge_first(filter);
}

bool outlier_filter_finish(struct outlier_filter *filter) {
    while (filter->count > 0)
        if (!judge_first(filter))
            return false;
    return true;
}
