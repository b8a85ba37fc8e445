/* Places on the Earth, taken as a sphere. Degrees and metres. */
#pragma once

#include <stdbool.h>

#define EARTH_RADIUS 6371008.8

struct place {
    double lat;
    double lon;
};

/* West may be greater than east: the box then spans the 180th meridian. */
struct geo_box {
    double west, south, east, north;
};

double geo_distance(struct place a, struct place b);
/* In metres. It takes the earth as flat, so it is for places some kilometres apart at most. */
struct geo_offset {
    double east, north;
};
struct geo_offset geo_offset_between(struct place from, struct place to);

/* The place at this share of the way, for places near each other. */
struct place geo_towards(struct place from, struct place to, double share);

/* With about so many metres more on each side. */
struct geo_box geo_box_widened(struct geo_box box, double metres);

bool geo_box_holds(struct geo_box box, struct place place);

/* `plain` must not span the 180th meridian. */
bool geo_boxes_meet(struct geo_box box, struct geo_box plain);

/* A box that holds the whole circle. */
struct geo_box geo_box_around(struct place centre, double radius);
