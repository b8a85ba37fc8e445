#include "schema/rollups/meter.h"

#include <math.h>

/* A leap is absurd if it is so many times the rise across it. */
enum { LEAP_TIMES = 10 };

/* It takes more to doubt one that zeros or low values follow, or that only zeros came before. */
enum { HUGE_TIMES = 100 };

static enum verdict_on_doubt end_doubt(struct meter *meter, enum verdict_on_doubt verdict) {
    if (meter->doubt == DOUBT_NONE)
        return DOUBT_STAYS;
    meter->highest = verdict == DOUBT_WAS_GLITCH ? meter->before : meter->highest;
    meter->doubt = DOUBT_NONE;
    meter->doubted = 0;
    meter->before = 0;
    return verdict;
}

static void begin_doubt(struct meter *meter, enum doubt doubt) {
    meter->doubt = doubt;
    meter->before = meter->highest;
}

static bool is_deep_fall(const struct meter *meter, double number) {
    return number < meter->highest && number < JITTER * meter->highest;
}

static bool has_huge_leap(const struct meter *meter) {
    return meter->doubt == DOUBT_LEAP && meter->before > 0 &&
           meter->highest >= HUGE_TIMES * meter->before;
}

static enum verdict_on_doubt judge(const struct meter *meter, double number) {
    double leap = meter->highest - meter->before;
    if (meter->doubt == DOUBT_FALL && number >= meter->before)
        return DOUBT_WAS_GLITCH;
    if (meter->doubt == DOUBT_START && number > meter->highest)
        return leap >= HUGE_TIMES * (number - meter->highest) ? DOUBT_WAS_GLITCH : DOUBT_WAS_REAL;
    if (meter->doubt >= DOUBT_LEAP && is_deep_fall(meter, number))
        return number >= JITTER * meter->before && leap >= LEAP_TIMES * (number - meter->before)
                   ? DOUBT_WAS_GLITCH
                   : DOUBT_WAS_REAL;
    /* A far greater leap is doubted by itself. */
    if (meter->doubt == DOUBT_LEAP && number - meter->highest >= LEAP_TIMES * leap)
        return DOUBT_WAS_REAL;
    return meter->doubted == GLITCH_VALUES_MAX ? DOUBT_WAS_REAL : DOUBT_STAYS;
}

/* The rise from the highest value to this one. */
static double advance(struct meter *meter, struct counter_rule rule, double number) {
    double rise = number - meter->highest;
    bool wraps = rule.kind == COUNTER_WRAPPING;
    if (rise < 0 && !is_deep_fall(meter, number))
        return 0;
    bool may_doubt = meter->doubt == DOUBT_NONE && rule.kind != COUNTER_DAILY;
    if (rise >= 0) {
        if (may_doubt && rise > 0 &&
            (wraps ? rise >= rule.wrap / 2 : JITTER * number > meter->highest))
            begin_doubt(meter, meter->highest == 0 && meter->has_zero ? DOUBT_START : DOUBT_LEAP);
    } else if (wraps && -rise > rule.wrap / 2 && -rise <= rule.wrap) {
        rise += rule.wrap;
    } else {
        rise = fmax(number, 0);
        if (may_doubt)
            begin_doubt(meter, DOUBT_FALL);
    }
    meter->highest = number;
    return rise;
}

struct meter_step meter_feed(struct meter *meter, struct counter_rule rule, double number) {
    struct meter_step step = {0};
    meter->kind = rule.kind;
    if (!meter->has_begun) {
        meter->has_begun = true;
        meter->highest = number;
        return step;
    }
    /* A zero adds nothing, whether it is a glitch or a reset, and the next value shows which. */
    if (number == 0 && meter->highest >= 0 && rule.kind != COUNTER_DAILY) {
        meter->has_zero = true;
        if (meter->doubt == DOUBT_LEAP && !has_huge_leap(meter))
            step.verdict = end_doubt(meter, DOUBT_WAS_REAL);
        return step;
    }
    /* The low value may be a second glitch, so the leap is decided along with it. */
    if (has_huge_leap(meter) && number < JITTER * meter->before)
        meter->doubt = DOUBT_FALL;
    enum verdict_on_doubt verdict = judge(meter, number);
    /* The meter goes on from where the zeros have ended. */
    if (meter->doubt == DOUBT_START && number > meter->highest)
        meter->before = meter->highest;
    step.verdict = verdict == DOUBT_STAYS ? verdict : end_doubt(meter, verdict);
    double rise = advance(meter, rule, number);
    *(meter->doubt == DOUBT_NONE ? &step.rise : &step.doubted_rise) = rise;
    meter->doubted += meter->doubt != DOUBT_NONE && meter->doubt != DOUBT_START;
    meter->has_zero = meter->has_zero && meter->doubt == DOUBT_FALL && meter->doubted == 1;
    return step;
}

struct meter_step meter_finish(struct meter *meter) {
    bool is_lone_fall = meter->doubt == DOUBT_FALL && meter->doubted == 1 && !meter->has_zero;
    struct meter_step step = {
        .verdict = end_doubt(meter, is_lone_fall ? DOUBT_WAS_GLITCH : DOUBT_WAS_REAL)};
    *meter = (struct meter){0};
    return step;
}

struct meter_step meter_steps_join(struct meter_step first, struct meter_step second) {
    return (struct meter_step){
        .verdict = first.verdict == DOUBT_STAYS ? second.verdict : first.verdict,
        .rise =
            first.rise + second.rise + (second.verdict == DOUBT_WAS_REAL ? first.doubted_rise : 0),
        .doubted_rise =
            second.doubted_rise + (second.verdict == DOUBT_STAYS ? first.doubted_rise : 0)};
}

uint64_t meter_flags(const struct meter *meter) {
    return (unsigned)meter->has_begun | (unsigned)meter->has_zero << 1 | meter->doubt << 2 |
           meter->doubted << 4 | meter->kind << 7;
}

struct meter meter_from_flags(uint64_t flags, double highest, double before) {
    unsigned doubted = flags >> 4 & 7;
    return (struct meter){.has_begun = flags & 1,
                          .has_zero = flags >> 1 & 1,
                          .doubt = (enum doubt)(flags >> 2 & 3),
                          .doubted = doubted > GLITCH_VALUES_MAX ? GLITCH_VALUES_MAX : doubted,
                          .kind = (enum counter_kind)((flags >> 7 & 3) % (COUNTER_WRAPPING + 1)),
                          .highest = highest,
                          .before = before};
}
