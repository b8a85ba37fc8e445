/* What one field's values in one bucket of a tier add up to, from its first value to its last.
 *
 * What happens between two rolls is in neither. It follows from the last value of one and the first
 * of the next, so a late point changes its own roll and no other. */
#pragma once

#include "schema/pages/tally.h"
#include "schema/rollups/meter.h"
#include "schema/rollups/sample.h"

#define DEGREE (M_PI / 180)

enum { SPELLS_MAX = 12 };

/* What a roll cannot tell. Rollup pages store these. */
enum flaw {
    FLAW_ORDER = 1,     /* points came that lie between others */
    FLAW_INCREASE = 2,  /* it may be off, because of the values before the roll */
    FLAW_DURATIONS = 4, /* too many different values */
    FLAW_ANGLES = 8,    /* some number is no angle */
    FLAW_REPLACED = 16, /* it still has values that were replaced since */
    FLAWS_ALL = 31,
};

/* For how long a value held in all. */
struct spell {
    struct sample value;
    int64_t ms;
};

struct roll {
    int64_t first_ms;
    int64_t last_ms;
    struct aggregate numbers;
    int64_t values; /* numbers and others */
    struct sample first;
    struct sample last;
    double first_number;
    double last_number;
    struct meter entry; /* as it was taken to be after the first number */
    struct meter exit;
    double increase;
    double weighted; /* value times ms */
    int64_t number_held_ms;
    int64_t changes;
    double sines;
    double cosines;
    unsigned flaws;
    size_t spell_count;
    struct spell spells[SPELLS_MAX];
};

/* `meter` is the field's, and has been fed the value if that is a number. */
void roll_begin(struct roll *roll, int64_t time, struct sample value, const struct meter *meter);
/* The time must not be before the roll's last. */
void roll_add(struct roll *roll, int64_t time, struct sample value, const struct meter *meter);
/* At equal times, the values of `more` count as the later ones. */
void roll_merge(struct roll *roll, const struct roll *more);

static inline bool rolls_overlap(const struct roll *a, const struct roll *b) {
    return a->first_ms <= b->last_ms && b->first_ms <= a->last_ms;
}

/* Feeds the roll's numbers to a meter that has seen those before it. False if the step is only an
 * estimate. */
bool roll_feed(const struct roll *roll, struct meter *meter, struct meter_step *step);
