#include "schema/values/geo.h"

#include <math.h>

#define RADIAN (180 / M_PI)

double geo_distance(struct place a, struct place b) {
    /* Over a few kilometres, a flat earth is right to a millionth, and far quicker. */
    if (fabs(b.lat - a.lat) < 0.05 && fabs(b.lon - a.lon) < 0.05) {
        double across = (b.lon - a.lon) * cos((a.lat + b.lat) / 2 / RADIAN);
        return sqrt(across * across + (b.lat - a.lat) * (b.lat - a.lat)) * (EARTH_RADIUS / RADIAN);
    }
    double north = sin((b.lat - a.lat) / RADIAN / 2);
    double east = sin((b.lon - a.lon) / RADIAN / 2);
    return 2 * EARTH_RADIUS *
           asin(fmin(
               1, sqrt(north * north + cos(a.lat / RADIAN) * cos(b.lat / RADIAN) * east * east)));
}

static double wrapped(double longitude) {
    return fabs(longitude) > 180 ? remainder(longitude, 360) : longitude;
}

struct geo_offset geo_offset_between(struct place from, struct place to) {
    return (struct geo_offset){wrapped(to.lon - from.lon) / RADIAN * EARTH_RADIUS *
                                   cos(from.lat / RADIAN),
                               (to.lat - from.lat) / RADIAN * EARTH_RADIUS};
}

struct place geo_towards(struct place from, struct place to, double share) {
    return (struct place){from.lat + (to.lat - from.lat) * share,
                          wrapped(from.lon + wrapped(to.lon - from.lon) * share)};
}

struct geo_box geo_box_widened(struct geo_box box, double metres) {
    double north = metres / EARTH_RADIUS * RADIAN;
    double east = north / cos(fmax(fabs(box.south), fabs(box.north)) / RADIAN);
    bool spans_all = box.east - box.west + (box.west > box.east ? 360 : 0) + 2 * east >= 360;
    return (struct geo_box){spans_all ? -180 : wrapped(box.west - east), box.south - north,
                            spans_all ? 180 : wrapped(box.east + east), box.north + north};
}

bool geo_boxes_meet(struct geo_box box, struct geo_box plain) {
    bool reaches_west = plain.east >= box.west;
    bool reaches_east = plain.west <= box.east;
    return plain.north >= box.south && plain.south <= box.north &&
           (box.west <= box.east ? reaches_west && reaches_east : reaches_west || reaches_east);
}

bool geo_box_holds(struct geo_box box, struct place place) {
    return geo_boxes_meet(box, (struct geo_box){place.lon, place.lat, place.lon, place.lat});
}

struct geo_box geo_box_around(struct place centre, double radius) {
    /* A metre more, against rounding at the edge. */
    double reach = (radius + 1) / EARTH_RADIUS * RADIAN;
    struct geo_box box = {-180, centre.lat - reach, 180, centre.lat + reach};
    if (box.south > -90 && box.north < 90) {
        double width = asin(sin(reach / RADIAN) / cos(centre.lat / RADIAN)) * RADIAN;
        box.west = remainder(centre.lon - width, 360);
        box.east = remainder(centre.lon + width, 360);
    }
    return box;
}
