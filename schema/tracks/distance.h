/* What more fixes add to a distance that has been counted already.
 *
 * It is the way through all the fixes, less the way through the counted ones alone. So new fixes
 * may lie among those, and one that shows an earlier fix to be wrong takes its distance back. */
#pragma once

#include "schema/tracks/fix.h"

struct distance_step {
    int64_t time;
    int64_t seq; /* of the new fix that brings it */
    double metres;
};

static inline struct distance_step *steps_list(const struct buffer *steps) {
    return (struct distance_step *)(void *)steps->data;
}

static inline size_t steps_count(const struct buffer *steps) {
    return steps->size / sizeof(struct distance_step);
}

/* It sorts the fixes, and fills the empty `steps` in order of time. Each new fix also has a step of
 * 0 at its own time. False when out of memory. */
MUST_USE bool distance_find_steps(struct buffer *fixes, double max_speed, struct buffer *steps);
