/* How the values of a counter count, through jitter, glitches, wraps and resets.
 * docs/statistics.md has the rules.
 *
 * A deep fall or a steep leap may be a glitch, which only later values show. Until then the meter
 * is in doubt, and what the values add is kept apart. The same goes for its start from leading
 * zeros, which may be the night of a meter that stood far higher. */
#pragma once

#include "schema/types/counter_rules.h"

#include <stdint.h>

/* A fall to this share of a counter's highest value, or less deep, is jitter. */
#define JITTER 0.9

/* A glitch has at most so many values, beside zeros. */
enum { GLITCH_VALUES_MAX = 5 };

/* Rollup pages store these two. */
enum doubt { DOUBT_NONE, DOUBT_FALL, DOUBT_LEAP, DOUBT_START };
enum verdict_on_doubt { DOUBT_STAYS, DOUBT_WAS_REAL, DOUBT_WAS_GLITCH };

/* All zeros has seen no value. */
struct meter {
    bool has_begun;
    bool has_zero; /* next to the last other value, which it confirms if that is low; or after a
                      first zero */
    enum counter_kind kind;
    enum doubt doubt;
    unsigned doubted; /* values */
    double highest;   /* since the last reset, if the doubted values are real */
    double before;    /* the highest before those; or 0 */
};

/* What one or more values do. All zeros is nothing. */
struct meter_step {
    enum verdict_on_doubt verdict; /* on what was doubted before them */
    double rise;
    double doubted_rise; /* counts if a later verdict says so */
};

struct meter_step meter_feed(struct meter *meter, struct counter_rule rule, double number);

/* No further value follows on from these. The meter is then as new. */
struct meter_step meter_finish(struct meter *meter);

struct meter_step meter_steps_join(struct meter_step first, struct meter_step second);

/* All but its two numbers, as they are stored. */
uint64_t meter_flags(const struct meter *meter);
struct meter meter_from_flags(uint64_t flags, double highest, double before);

static inline bool meters_are_equal(const struct meter *a, const struct meter *b) {
    return meter_flags(a) == meter_flags(b) && a->highest == b->highest && a->before == b->before;
}
