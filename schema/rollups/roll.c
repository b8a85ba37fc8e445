#include "schema/rollups/roll.h"

/* States are told from measurements, whose every value would otherwise take room. */
enum { STATE_NUMBER_MAX = 15, MEASUREMENTS_MAX = 4, ANGLE_MIN = -360, ANGLE_MAX = 720 };

static bool is_measurement(struct sample value) {
    return value.kind == SAMPLE_NUMBER && !(value.number >= 0 && value.number <= STATE_NUMBER_MAX &&
                                            value.number == floor(value.number));
}

static void add_flaws(struct roll *roll, unsigned flaws) {
    roll->flaws |= flaws;
    if (roll->flaws & FLAW_DURATIONS)
        roll->spell_count = 0;
}

static void add_spell(struct roll *roll, struct spell spell) {
    size_t measurements = is_measurement(spell.value);
    if (roll->flaws & FLAW_DURATIONS || spell.ms == 0)
        return;
    for (struct spell *known = roll->spells; known < roll->spells + roll->spell_count; known++) {
        if (samples_are_equal(known->value, spell.value)) {
            known->ms += spell.ms;
            return;
        }
        measurements += is_measurement(known->value);
    }
    if (roll->spell_count == SPELLS_MAX || measurements > MEASUREMENTS_MAX ||
        spell.value.kind == SAMPLE_HASH)
        add_flaws(roll, FLAW_DURATIONS);
    else
        roll->spells[roll->spell_count++] = spell;
}

/* The last value holds until the next. */
static void lead_to(struct roll *roll, int64_t time, struct sample next) {
    int64_t ms = time - roll->last_ms;
    if (sample_is_number(roll->last)) {
        roll->weighted += sample_number(roll->last) * (double)ms;
        roll->number_held_ms += ms;
    }
    add_spell(roll, (struct spell){roll->last, ms});
    roll->changes += !samples_are_equal(roll->last, next);
    roll->last = next;
    roll->last_ms = time;
}

static void add_number(struct roll *roll, double number, const struct meter *meter) {
    if (roll->numbers.count == 0) {
        roll->first_number = number;
        roll->entry = roll->exit = *meter;
    } else {
        struct meter_step step = meter_feed(&roll->exit, number);
        roll->increase += step.reset + step.rise;
    }
    roll->last_number = number;
    aggregate_add(&roll->numbers, number);
    if (number < ANGLE_MIN || number > ANGLE_MAX)
        roll->flaws |= FLAW_ANGLES;
    if (!(roll->flaws & FLAW_ANGLES)) {
        roll->sines += sin(number * DEGREE);
        roll->cosines += cos(number * DEGREE);
    }
}

void roll_begin(struct roll *roll, int64_t time, struct sample value, const struct meter *meter) {
    memset(roll, 0, offsetof(struct roll, spells));
    roll->numbers = EMPTY_AGGREGATE;
    roll->first_ms = roll->last_ms = time;
    roll->first = roll->last = value;
    roll->values = 1;
    if (sample_is_number(value))
        add_number(roll, sample_number(value), meter);
}

void roll_add(struct roll *roll, int64_t time, struct sample value, const struct meter *meter) {
    lead_to(roll, time, value);
    roll->values++;
    if (sample_is_number(value))
        add_number(roll, sample_number(value), meter);
}

bool roll_feed(const struct roll *roll, struct meter *meter, struct meter_step *step) {
    *step =
        roll->numbers.count > 0 ? meter_feed(meter, roll->first_number) : (struct meter_step){0};
    if (roll->numbers.count <= 1)
        return true;
    double highest = fmax(meter->highest, roll->numbers.max);
    if (!meter->has_fallen && roll->numbers.min >= JITTER * highest) {
        /* Nothing falls, so the order does not matter. */
        step->rise += highest - meter->highest;
        meter->highest = highest;
        return true;
    }
    bool was_foreseen =
        meter->highest == roll->entry.highest && meter->has_fallen == roll->entry.has_fallen;
    step->rise += roll->increase;
    *meter = roll->exit;
    return was_foreseen && !(roll->flaws & (FLAW_INCREASE | FLAW_ORDER));
}

static void add_totals(struct roll *roll, const struct roll *more) {
    aggregate_merge(&roll->numbers, more->numbers);
    roll->values += more->values;
    roll->sines += more->sines;
    roll->cosines += more->cosines;
    add_flaws(roll, more->flaws);
}

static void append(struct roll *roll, const struct roll *later) {
    lead_to(roll, later->first_ms, later->first);
    struct meter_step step = {0, later->increase};
    if (roll->numbers.count == 0) {
        roll->first_number = later->first_number;
        roll->entry = later->entry;
        roll->exit = later->exit;
    } else if (!roll_feed(later, &roll->exit, &step)) {
        roll->flaws |= FLAW_INCREASE;
    }
    roll->increase += step.reset + step.rise;
    roll->last_number = later->numbers.count > 0 ? later->last_number : roll->last_number;
    roll->weighted += later->weighted;
    roll->number_held_ms += later->number_held_ms;
    roll->changes += later->changes;
    for (size_t i = 0; i < later->spell_count; i++)
        add_spell(roll, later->spells[i]);
    roll->last = later->last;
    roll->last_ms = later->last_ms;
    add_totals(roll, later);
}

/* What lies between the other's first and last value is counted, but not followed. */
static void absorb(struct roll *roll, const struct roll *other, bool other_is_later) {
    bool is_steady =
        roll->changes == 0 && other->changes == 0 && samples_are_equal(roll->first, other->first);
    struct aggregate numbers = roll->numbers;
    struct roll edge;
    struct meter meter = {0};
    if (other->last_ms > roll->last_ms - other_is_later) {
        if (sample_is_number(other->last))
            (void)meter_feed(&meter, sample_number(other->last));
        roll_begin(&edge, other->last_ms, other->last, &meter);
        edge.values = 0;
        edge.sines = edge.cosines = 0;
        append(roll, &edge);
    }
    if (other->first_ms < roll->first_ms + !other_is_later) {
        roll_begin(&edge, other->first_ms, other->first, &other->entry);
        edge.values = 0;
        edge.sines = edge.cosines = 0;
        append(&edge, roll);
        *roll = edge;
    }
    if (!roll->exit.has_begun) {
        roll->first_number = other->first_number;
        roll->last_number = other->last_number;
        roll->entry = other->entry;
        roll->exit = other->exit;
    }
    roll->numbers = numbers;
    add_totals(roll, other);
    roll->flaws |= is_steady ? 0 : FLAW_ORDER;
}

void roll_merge(struct roll *roll, const struct roll *more) {
    if (more->first_ms >= roll->last_ms) {
        append(roll, more);
        return;
    }
    bool is_before = more->last_ms < roll->first_ms;
    if (!is_before && more->last_ms - more->first_ms <= roll->last_ms - roll->first_ms) {
        absorb(roll, more, true);
        return;
    }
    struct roll earlier = *roll;
    *roll = *more;
    if (is_before)
        append(roll, &earlier);
    else
        absorb(roll, &earlier, false);
}
