#include "schema/tracks/odometer.h"

#include "base/clock.h"

#include <math.h>

/* In metres. */
#define RADIUS_MIN 10.0
#define DRIFT 40.0 /* of a receiver at rest */
#define STRAY_MAX 100.0
#define RESIDUAL_MAX 60.0 /* a larger one is a turn */
#define USUAL_NOISE 5.0
#define NOISE_MAX 10.0 /* wider scatter is the device's own, as of a bird that feeds */

/* A cluster tends to end at a fix that is far off, so its mean is noisier than its count says. */
#define SELECTED_NOISE 1.2

enum {
    SETTLING_FROM_MS = 20000,
    SETTLED_MS = 220000,
    SETTLED_FIXES = 12,
    SCATTER_SAMPLES = 40,
    PRIOR_SAMPLES = 4
};

/* A fix's residual is how far it lies from the line between its neighbours. Noise moves two
 * residuals in a row in opposite directions, by twice its variance, and turns do not. */
static void measure_scatter(struct scatter *scatter, const struct fix *fix) {
    const struct fix *before = scatter->before;
    bool had_residual = scatter->has_residual;
    struct geo_offset earlier = scatter->residual;
    scatter->has_residual =
        scatter->count == 2 && before[0].time < before[1].time && before[1].time < fix->time;
    if (scatter->has_residual) {
        double share =
            (double)(before[1].time - before[0].time) / (double)(fix->time - before[0].time);
        scatter->residual =
            geo_offset_between(geo_towards(before[0].place, fix->place, share), before[1].place);
        scatter->has_residual =
            greater(fabs(scatter->residual.east), fabs(scatter->residual.north)) <= RESIDUAL_MAX;
    }
    if (had_residual && scatter->has_residual) {
        double sample =
            -(earlier.east * scatter->residual.east + earlier.north * scatter->residual.north) / 2;
        scatter->samples = lesser(scatter->samples + 1, SCATTER_SAMPLES);
        scatter->variance += (sample - scatter->variance) / scatter->samples;
    }
    scatter->before[0] = scatter->before[1];
    scatter->before[1] = *fix;
    scatter->count = MIN_OF(scatter->count + 1, 2);
}

static double variance_of(const struct scatter *scatter) {
    return lesser(greater(scatter->variance, 0), NOISE_MAX * NOISE_MAX);
}

static double radius_for(const struct odometer *odometer, const struct fix *fix) {
    const struct scatter *scatter = &odometer->scatter;
    double variance =
        (variance_of(scatter) * scatter->samples + USUAL_NOISE * USUAL_NOISE * PRIOR_SAMPLES) /
        (scatter->samples + PRIOR_SAMPLES);
    double radius = greater(greater(RADIUS_MIN, 3.5 * sqrt(variance)),
                            2 * greater(fix->accuracy, odometer->cluster.accuracy));
    double settled = (double)(fix->time - odometer->cluster.first.time - SETTLING_FROM_MS) /
                     (SETTLED_MS - SETTLING_FROM_MS);
    settled = lesser(settled, (double)(odometer->cluster.count - 1) / SETTLED_FIXES);
    return radius + (radius + DRIFT) * lesser(greater(settled, 0), 1);
}

static bool is_within(const struct odometer *odometer, const struct fix *fix, double radius) {
    struct geo_offset offset = geo_offset_between(odometer->cluster.mean, fix->place);
    return offset.east * offset.east + offset.north * offset.north <= radius * radius;
}

static bool is_passing(const struct fix_cluster *cluster) {
    return cluster->last.time - cluster->first.time < MINUTE_MS;
}

/* Noise across the way makes each step a little longer, which is taken off. */
static double step_to(const struct odometer *odometer, struct place place) {
    const struct fix_cluster *previous = &odometer->previous;
    double metres = geo_distance(previous->mean, place);
    double across = SELECTED_NOISE * variance_of(&odometer->scatter) *
                    (1 / (double)previous->count + 1 / (double)odometer->cluster.count);
    return odometer->scatter.samples < 2 * PRIOR_SAMPLES
               ? metres
               : sqrt(greater(metres * metres - across, 0));
}

static bool give(struct odometer *odometer) {
    struct fix_cluster *cluster = &odometer->cluster;
    struct waypoint waypoint = {.place = cluster->mean,
                                .arrived = cluster->first.time,
                                .seq = cluster->first.seq,
                                .time = cluster->last.time,
                                .frozen_ms = cluster->first.frozen_ms,
                                .is_new = !cluster->is_given,
                                .is_counted = cluster->first.is_counted};
    if (waypoint.is_new && odometer->previous.count > 0)
        waypoint.metres = step_to(odometer, cluster->mean);
    cluster->is_given = true;
    return odometer->visit(odometer->context, &waypoint);
}

static bool join(struct odometer *odometer, const struct fix *fix) {
    struct fix_cluster *cluster = &odometer->cluster;
    double error = greater(fix->accuracy, USUAL_NOISE);
    if (cluster->count++ == 0) {
        cluster->first = *fix;
        cluster->mean = fix->place;
        cluster->accuracy = fix->accuracy;
    }
    cluster->last = *fix;
    cluster->weight += 1 / (error * error);
    cluster->mean = geo_towards(cluster->mean, fix->place, 1 / (error * error * cluster->weight));
    cluster->accuracy = lesser(cluster->accuracy, fix->accuracy);
    return fix->time - cluster->first.time < SETTLED_MS || give(odometer);
}

/* A track that begins or ends on the move does so at a fix, and not halfway along a cluster. */
static bool close_cluster(struct odometer *odometer, bool ends_track) {
    struct fix_cluster *cluster = &odometer->cluster;
    if (is_passing(cluster) && ends_track != (odometer->previous.count == 0))
        cluster->mean = ends_track ? cluster->last.place : cluster->first.place;
    bool ok = cluster->count == 0 || cluster->is_given || give(odometer);
    odometer->previous = ends_track ? (struct fix_cluster){0} : *cluster;
    *cluster = (struct fix_cluster){0};
    return ok;
}

static bool follow_stray(struct odometer *odometer) {
    odometer->has_stray = false;
    return close_cluster(odometer, false) && join(odometer, &odometer->stray);
}

static bool stray_may_be_noise(const struct odometer *odometer) {
    bool has_settled = odometer->cluster.count >= SETTLED_FIXES / 2 ||
                       odometer->stray.time - odometer->cluster.last.time < MINUTE_MS;
    return is_within(
        odometer, &odometer->stray,
        greater(has_settled ? STRAY_MAX : 0, 1.5 * radius_for(odometer, &odometer->stray)));
}

static bool end_track(struct odometer *odometer) {
    bool ok = !odometer->has_stray ||
              (!is_passing(&odometer->cluster) && stray_may_be_noise(odometer)) ||
              follow_stray(odometer);
    odometer->has_stray = false;
    return ok && close_cluster(odometer, true);
}

static bool take_fix(void *context, const struct fix *fix) {
    struct odometer *odometer = context;
    measure_scatter(&odometer->scatter, fix);
    if (fix->begins_track)
        return end_track(odometer) && join(odometer, fix);
    bool is_inside = is_within(odometer, fix, radius_for(odometer, fix));
    if (odometer->has_stray && !(is_inside && stray_may_be_noise(odometer))) {
        if (!follow_stray(odometer))
            return false;
        is_inside = is_within(odometer, fix, radius_for(odometer, fix));
    }
    odometer->has_stray = !is_inside;
    odometer->stray = *fix;
    return !is_inside || join(odometer, fix);
}

void odometer_init(struct odometer *odometer, double max_speed, waypoint_visitor *visit,
                   void *context) {
    *odometer = (struct odometer){visit, context, {take_fix, odometer, max_speed}};
}

bool odometer_add(struct odometer *odometer, const struct fix *fix) {
    return outlier_filter_add(&odometer->filter, fix);
}

bool odometer_finish(struct odometer *odometer) {
    return outlier_filter_finish(&odometer->filter) && end_track(odometer);
}
