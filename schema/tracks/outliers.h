/* Takes wrong positions out of a track. What is possible follows from how the device moves before
 * and after, so one rule serves a walker and an aircraft.
 *
 * A *spike* is up to three fixes from which the track comes back; they are dropped. A *jump* is a
 * step that cannot have been travelled, but lasts; its fix begins a new track. */
#pragma once

#include "schema/tracks/fix.h"

enum { SPIKE_FIXES_MAX = 3 };

/* fmin and fmax are calls into the C library, and these run a dozen times for each fix. */
static inline double lesser(double a, double b) {
    return a < b ? a : b;
}

static inline double greater(double a, double b) {
    return a > b ? a : b;
}

/* Set the first three, and zero the rest. */
struct outlier_filter {
    bool (*take)(void *context, const struct fix *fix);
    void *context;
    double max_speed; /* m/s; 0 for any */

    bool has_last;
    struct fix last; /* that was taken */
    bool has_speed;
    double speed;        /* of the last step that was no jump */
    bool is_frozen;      /* the last fix repeats the position before it exactly, */
    int64_t frozen_at;   /* as all have since this one, */
    double speed_before; /* which came at this speed */
    size_t count;
    struct fix waiting[SPIKE_FIXES_MAX + 1];
};

/* Fixes must come in order of time. These are false if `take` is. */
MUST_USE bool outlier_filter_add(struct outlier_filter *filter, const struct fix *fix);
MUST_USE bool outlier_filter_finish(struct outlier_filter *filter);
