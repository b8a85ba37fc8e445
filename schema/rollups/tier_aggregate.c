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

/* The last value holds until the next. */
static void lead_to(struct tier_aggregate *aggregate, int64_t time, struct sample next) {
    int64_t ms = time - aggregate->last_ms;
    if (sample_is_number(aggregate->last)) {
        aggregate->weighted += sample_number(aggregate->last) * (double)ms;
        aggregate->number_held_ms += ms;
    }
    add_state(aggregate, (struct state_duration){aggregate->last, ms});
    aggregate->changes += !samples_are_equal(aggregate->last, next);
    aggregate->last = next;
    aggregate->last_ms = time;
}

static void add_number(struct tier_aggregate *aggregate, double number, const struct meter *meter) {
    if (aggregate->numbers.count == 0) {
        aggregate->first_number = number;
        aggregate->entry = aggregate->exit = *meter;
    } else {
        struct meter_step step = meter_feed(&aggregate->exit, number);
        aggregate->increase += step.reset + step.rise;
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

void tier_aggregate_begin(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                          const struct meter *meter) {
    memset(aggregate, 0, offsetof(struct tier_aggregate, states));
    aggregate->numbers = EMPTY_AGGREGATE;
    aggregate->first_ms = aggregate->last_ms = time;
    aggregate->first = aggregate->last = value;
    aggregate->values = 1;
    if (sample_is_number(value))
        add_number(aggregate, sample_number(value), meter);
}

void tier_aggregate_add(struct tier_aggregate *aggregate, int64_t time, struct sample value,
                        const struct meter *meter) {
    lead_to(aggregate, time, value);
    aggregate->values++;
    if (sample_is_number(value))
        add_number(aggregate, sample_number(value), meter);
}

bool tier_aggregate_feed(const struct tier_aggregate *aggregate, struct meter *meter,
                         struct meter_step *step) {
    *step = aggregate->numbers.count > 0 ? meter_feed(meter, aggregate->first_number)
                                         : (struct meter_step){0};
    if (aggregate->numbers.count <= 1)
        return true;
    double highest = fmax(meter->highest, aggregate->numbers.max);
    if (!meter->has_fallen && aggregate->numbers.min >= JITTER * highest) {
        /* Nothing falls, so the order does not matter. */
        step->rise += highest - meter->highest;
        meter->highest = highest;
        return true;
    }
    bool was_foreseen = meter->highest == aggregate->entry.highest &&
                        meter->has_fallen == aggregate->entry.has_fallen;
    step->rise += aggregate->increase;
    *meter = aggregate->exit;
    return was_foreseen && !(aggregate->inexact & (INEXACT_INCREASE | INEXACT_ORDER));
}

static void add_totals(struct tier_aggregate *aggregate, const struct tier_aggregate *more) {
    aggregate_merge(&aggregate->numbers, more->numbers);
    aggregate->values += more->values;
    aggregate->sines += more->sines;
    aggregate->cosines += more->cosines;
    add_inexact(aggregate, more->inexact);
}

static void append(struct tier_aggregate *aggregate, const struct tier_aggregate *later) {
    lead_to(aggregate, later->first_ms, later->first);
    struct meter_step step = {0, later->increase};
    if (aggregate->numbers.count == 0) {
        aggregate->first_number = later->first_number;
        aggregate->entry = later->entry;
        aggregate->exit = later->exit;
    } else if (!tier_aggregate_feed(later, &aggregate->exit, &step)) {
        aggregate->inexact |= INEXACT_INCREASE;
    }
    aggregate->increase += step.reset + step.rise;
    aggregate->last_number = later->numbers.count > 0 ? later->last_number : aggregate->last_number;
    aggregate->weighted += later->weighted;
    aggregate->number_held_ms += later->number_held_ms;
    aggregate->changes += later->changes;
    for (size_t i = 0; i < later->state_count; i++)
        add_state(aggregate, later->states[i]);
    aggregate->last = later->last;
    aggregate->last_ms = later->last_ms;
    add_totals(aggregate, later);
}

/* What lies between the other's first and last value is counted, but not followed. */
static void absorb(struct tier_aggregate *aggregate, const struct tier_aggregate *other,
                   bool other_is_later) {
    bool is_steady = aggregate->changes == 0 && other->changes == 0 &&
                     samples_are_equal(aggregate->first, other->first);
    struct aggregate numbers = aggregate->numbers;
    struct tier_aggregate edge;
    struct meter meter = {0};
    if (other->last_ms > aggregate->last_ms - other_is_later) {
        if (sample_is_number(other->last))
            (void)meter_feed(&meter, sample_number(other->last));
        tier_aggregate_begin(&edge, other->last_ms, other->last, &meter);
        edge.values = 0;
        edge.sines = edge.cosines = 0;
        append(aggregate, &edge);
    }
    if (other->first_ms < aggregate->first_ms + !other_is_later) {
        tier_aggregate_begin(&edge, other->first_ms, other->first, &other->entry);
        edge.values = 0;
        edge.sines = edge.cosines = 0;
        append(&edge, aggregate);
        *aggregate = edge;
    }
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

void tier_aggregate_merge(struct tier_aggregate *aggregate, const struct tier_aggregate *more) {
    if (more->first_ms >= aggregate->last_ms) {
        append(aggregate, more);
        return;
    }
    bool is_before = more->last_ms < aggregate->first_ms;
    if (!is_before && more->last_ms - more->first_ms <= aggregate->last_ms - aggregate->first_ms) {
        absorb(aggregate, more, true);
        return;
    }
    struct tier_aggregate earlier = *aggregate;
    *aggregate = *more;
    if (is_before)
        append(aggregate, &earlier);
    else
        absorb(aggregate, &earlier, false);
}
