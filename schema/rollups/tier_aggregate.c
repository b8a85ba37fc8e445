#include "schema/rollups/tier_aggregate.h"

/* States are told from measurements, whose every value would otherwise take room. */
enum { STATE_NUMBER_MAX = 15, MEASUREMENTS_MAX = 4, ANGLE_MIN = -360, ANGLE_MAX = 720 };

static bool is_measurement(struct sample value) {
    return value.kind == SAMPLE_NUMBER && !(value.number >= 0 && value.number <= STATE_NUMBER_MAX &&
                                            value.number == floor(value.number));
}

static void add_inexact(struct tier_aggregate *aggregate, unsigned inexact) {
    aggregate->inexact |= inexact;
    if (aggregate->inexact & INEXACT_DURATIONS)
        aggregate->state_count = 0;
}

static void add_state(struct tier_aggregate *aggregate, struct state_duration state) {
    size_t measurements = is_measurement(state.value);
    if (aggregate->inexact & INEXACT_DURATIONS || state.ms == 0)
        return;
    for (struct state_duration *known = aggregate->states;
         known < aggregate->states + aggregate->state_count; known++) {
        if (samples_are_equal(known->value, state.value)) {
            known->ms += state.ms;
            return;
        }
        measurements += is_measurement(known->value);
    }
    if (aggregate->state_count == STATES_MAX || measurements > MEASUREMENTS_MAX ||
        state.value.kind == SAMPLE_HASH)
        add_inexact(aggregate, INEXACT_DURATIONS);
    else
        aggregate->states[aggregate->state_count++] = state;
}

/* Of several ends on one side, the first counts. */
static void add_end(struct edge_marks *marks, int64_t time) {
    marks->end_ms = marks->has_end ? MIN_OF(marks->end_ms, time) : time;
    marks->has_end = true;
}

static void place_end(struct tier_aggregate *aggregate, int64_t time) {
    if (aggregate->values > 0 && time >= aggregate->last_ms)
        add_end(&aggregate->tail, time);
    else if (aggregate->values == 0 || time <= aggregate->first_ms)
        add_end(&aggregate->lead, time);
    else
        aggregate->inexact |= INEXACT_ORDER;
}

static void place_merge(struct tier_aggregate *aggregate, int64_t time) {
    if (aggregate->numbers.count == 0 || (time <= aggregate->first_ms && time < aggregate->last_ms))
        aggregate->lead.has_merge = true;
    else if (time >= aggregate->last_ms)
        aggregate->tail.has_merge = true;
    else
        aggregate->inexact |= INEXACT_INCREASE;
}

/* The last value holds until the next, or until its end. An end after the next stays. */
static void lead_to(struct tier_aggregate *aggregate, int64_t time, struct sample next) {
    struct edge_marks *tail = &aggregate->tail;
    bool has_ended = tail->has_end && tail->end_ms <= time;
    int64_t ms = (has_ended ? tail->end_ms : time) - aggregate->last_ms;
    double number;
    aggregate->has_end |= has_ended;
    tail->has_end &= !has_ended;
    if (sample_as_number(aggregate->last, &number)) {
        aggregate->weighted += number * (double)ms;
        aggregate->number_held_ms += ms;
    }
    add_state(aggregate, (struct state_duration){aggregate->last, ms});
    aggregate->changes += !samples_are_equal(aggregate->last, next);
    aggregate->last = next;
    aggregate->last_ms = time;
}

/* From the aggregate's last number to the next. */
static void step_to(struct tier_aggregate *aggregate, double number, struct counter_rule rule) {
    if (aggregate->tail.has_merge) {
        aggregate->step = meter_steps_join(aggregate->step, meter_finish(&aggregate->exit));
        aggregate->merge_steps += number - aggregate->last_number;
        aggregate->has_merge = true;
        aggregate->tail.has_merge = false;
    }
    aggregate->step = meter_steps_join(aggregate->step, meter_feed(&aggregate->exit, rule, number));
}

static void add_number(struct tier_aggregate *aggregate, double number, const struct meter *meter,
                       struct counter_rule rule) {
    if (aggregate->numbers.count == 0) {
        aggregate->first_number = number;
        aggregate->entry = aggregate->exit = *meter;
    } else {
        step_to(aggregate, number, rule);
    }
    aggregate->last_number = number;
    aggregate_add(&aggregate->numbers, number);
    if (number < ANGLE_MIN || number > ANGLE_MAX)
        aggregate->inexact |= INEXACT_ANGLES;
    if (!(aggregate->inexact & INEXACT_ANGLES)) {
        aggregate->sines += sin(number * DEGREE);
        aggregate->cosines += cos(number * DEGREE);
    }
}

static void clear(struct tier_aggregate *aggregate, int64_t time) {
    memset(aggregate, 0, offsetof(struct tier_aggregate, states));
    aggregate->numbers = EMPTY_AGGREGATE;
    aggregate->first_ms = aggregate->last_ms = time;
}

void tier_aggregate_begin(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                          const struct meter *meter) {
    double number;
    clear(aggregate, time);
    aggregate->first = aggregate->last = value;
    aggregate->values = 1;
    if (sample_as_number(value, &number))
        add_number(aggregate, number, meter, (struct counter_rule){0});
}

void tier_aggregate_begin_marker(struct tier_aggregate *aggregate, int64_t time, bool is_merge) {
    clear(aggregate, time);
    (is_merge ? place_merge : place_end)(aggregate, time);
}

void tier_aggregate_add(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                        const struct meter *meter, struct counter_rule rule) {
    double number;
    lead_to(aggregate, time, value);
    aggregate->values++;
    if (sample_as_number(value, &number))
        add_number(aggregate, number, meter, rule);
}

/* Whether its numbers never fall, so that no rule but that on leaps concerns them. */
static bool only_rises(const struct tier_aggregate *aggregate) {
    const struct aggregate *numbers = &aggregate->numbers;
    double rise = aggregate->step.rise + aggregate->step.doubted_rise;
    return aggregate->first_number == numbers->min && aggregate->last_number == numbers->max &&
           fabs(rise - (numbers->max - numbers->min)) <= 1e-9 * fabs(numbers->max);
}

bool tier_aggregate_feed_rest(const struct tier_aggregate *aggregate, struct meter *meter,
                              struct counter_rule rule, struct meter_step *step) {
    const struct aggregate *numbers = &aggregate->numbers;
    bool is_plain = !aggregate->has_merge;
    double highest = fmax(meter->highest, numbers->max);
    *step = (struct meter_step){0};
    bool is_all_zeros = numbers->min == 0 && numbers->max == 0;
    if (numbers->count <= 1 || ((numbers->count == 2 || is_all_zeros) && is_plain)) {
        *step = numbers->count >= 2 ? meter_feed(meter, rule, aggregate->last_number) : *step;
        return numbers->count <= 1 || !(aggregate->inexact & INEXACT_ORDER);
    }
    if (is_plain && meter->doubt == DOUBT_NONE && numbers->min >= JITTER * highest) {
        /* Nothing falls or leaps, so the order does not matter. */
        step->rise = highest - meter->highest;
        meter->highest = highest;
        return true;
    }
    bool was_foreseen = meters_are_equal(meter, &aggregate->entry) &&
                        !(aggregate->inexact & (INEXACT_INCREASE | INEXACT_ORDER));
    bool is_on_line = is_plain && (meter->doubt == DOUBT_NONE || meter->doubt == DOUBT_LEAP) &&
                      meter->highest == aggregate->first_number && only_rises(aggregate);
    *step = aggregate->step;
    if (!was_foreseen && step->verdict != DOUBT_WAS_GLITCH)
        step->verdict = DOUBT_WAS_REAL;
    *meter = aggregate->exit;
    return was_foreseen || is_on_line;
}

static void add_totals(struct tier_aggregate *aggregate, const struct tier_aggregate *more) {
    aggregate_merge(&aggregate->numbers, more->numbers);
    aggregate->values += more->values;
    aggregate->sines += more->sines;
    aggregate->cosines += more->cosines;
    add_inexact(aggregate, more->inexact);
}

static void append_numbers(struct tier_aggregate *aggregate, const struct tier_aggregate *later,
                           struct counter_rule rule) {
    struct meter_step step = later->step;
    if (aggregate->numbers.count == 0) {
        aggregate->first_number = later->first_number;
        aggregate->entry = later->entry;
        aggregate->exit = later->exit;
    } else {
        step_to(aggregate, later->first_number, rule);
        if (!tier_aggregate_feed_rest(later, &aggregate->exit, rule, &step))
            aggregate->inexact |= INEXACT_INCREASE;
    }
    aggregate->step = meter_steps_join(aggregate->step, step);
    aggregate->merge_steps += later->merge_steps;
    aggregate->has_merge |= later->has_merge;
    aggregate->tail.has_merge = later->tail.has_merge;
    aggregate->last_number = later->last_number;
}

static void append(struct tier_aggregate *aggregate, const struct tier_aggregate *later,
                   struct counter_rule rule) {
    if (later->lead.has_end)
        place_end(aggregate, later->lead.end_ms);
    if (later->lead.has_merge)
        place_merge(aggregate, aggregate->last_ms);
    lead_to(aggregate, later->first_ms, later->first);
    if (later->numbers.count > 0)
        append_numbers(aggregate, later, rule);
    struct edge_marks overtaken = aggregate->tail;
    aggregate->tail.has_end = later->tail.has_end;
    aggregate->tail.end_ms = later->tail.end_ms;
    aggregate->has_end |= later->has_end;
    aggregate->weighted += later->weighted;
    aggregate->number_held_ms += later->number_held_ms;
    aggregate->changes += later->changes;
    for (size_t i = 0; i < later->state_count; i++)
        add_state(aggregate, later->states[i]);
    aggregate->last = later->last;
    aggregate->last_ms = later->last_ms;
    add_totals(aggregate, later);
    if (overtaken.has_end)
        place_end(aggregate, overtaken.end_ms);
}

static void place_marks(struct tier_aggregate *aggregate, const struct tier_aggregate *other) {
    if (other->lead.has_end)
        place_end(aggregate, other->lead.end_ms);
    if (other->tail.has_end)
        place_end(aggregate, other->tail.end_ms);
    if (other->lead.has_merge)
        place_merge(aggregate, other->first_ms);
    if (other->tail.has_merge)
        place_merge(aggregate, other->last_ms);
}

/* What lies between the other's first and last value is counted, but not followed. */
static void absorb(struct tier_aggregate *aggregate, const struct tier_aggregate *other,
                   bool other_is_later, struct counter_rule rule) {
    bool is_steady = aggregate->changes == 0 && other->changes == 0 && !aggregate->has_end &&
                     !other->has_end && samples_are_equal(aggregate->first, other->first);
    struct aggregate numbers = aggregate->numbers;
    struct tier_aggregate edge;
    struct meter meter = {0};
    double number;
    if (other->last_ms > aggregate->last_ms - other_is_later) {
        if (sample_as_number(other->last, &number))
            (void)meter_feed(&meter, rule, number);
        tier_aggregate_begin(&edge, other->last_ms, other->last, &meter);
        edge.values = 0;
        edge.sines = edge.cosines = 0;
        append(aggregate, &edge, rule);
    }
    if (other->first_ms < aggregate->first_ms + !other_is_later) {
        tier_aggregate_begin(&edge, other->first_ms, other->first, &other->entry);
        edge.sines = edge.cosines = 0;
        append(&edge, aggregate, rule);
        *aggregate = edge;
        aggregate->values--;
    }
    place_marks(aggregate, other);
    if (!aggregate->exit.has_begun) {
        aggregate->first_number = other->first_number;
        aggregate->last_number = other->last_number;
        aggregate->entry = other->entry;
        aggregate->exit = other->exit;
    }
    aggregate->numbers = numbers;
    add_totals(aggregate, other);
    aggregate->inexact |= is_steady ? 0 : INEXACT_ORDER;
}

/* For markers that came before the values. At the time of the first, they are in front of it. */
static void take_values(struct tier_aggregate *markers, const struct tier_aggregate *values) {
    struct tier_aggregate earlier = *markers;
    *markers = *values;
    if (earlier.first_ms > values->first_ms) {
        place_marks(markers, &earlier);
        return;
    }
    if (earlier.lead.has_end && earlier.lead.end_ms > values->first_ms)
        place_end(markers, earlier.lead.end_ms);
    else if (earlier.lead.has_end)
        add_end(&markers->lead, earlier.lead.end_ms);
    markers->lead.has_merge |= earlier.lead.has_merge;
}

void tier_aggregate_merge(struct tier_aggregate *aggregate, const struct tier_aggregate *more,
                          struct counter_rule rule) {
    if (more->values == 0) {
        place_marks(aggregate, more);
        return;
    }
    if (aggregate->values == 0) {
        take_values(aggregate, more);
        return;
    }
    if (more->first_ms >= aggregate->last_ms) {
        append(aggregate, more, rule);
        return;
    }
    bool is_before = more->last_ms < aggregate->first_ms;
    if (!is_before && more->last_ms - more->first_ms <= aggregate->last_ms - aggregate->first_ms) {
        absorb(aggregate, more, true, rule);
        return;
    }
    struct tier_aggregate earlier = *aggregate;
    *aggregate = *more;
    if (is_before)
        append(aggregate, &earlier, rule);
    else
        absorb(aggregate, &earlier, false, rule);
}
