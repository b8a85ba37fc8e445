#include "schema/rollups/lanes.h"

#include "schema/time/period.h"

/* Of a sum's size, what adding doubles may be off by. */
#define NOISE 1e-12
#define ANGLE_STEPS 0x1p33
#define VALUES_MAX (UINT64_C(1) << 48)

static const double SCALES[DECIMALS_NONE] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

uint64_t units_of(double number, unsigned decimals) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return decimals == DECIMALS_NONE ? bits : (uint64_t)llround(number * SCALES[decimals]);
}

double real_of(uint64_t units, unsigned decimals) {
    double number;
    memcpy(&number, &units, sizeof number);
    return decimals == DECIMALS_NONE ? number : (double)(int64_t)units / SCALES[decimals];
}

static bool is_exact(double number, double scale) {
    return fabs(number * scale) < 0x1p53 && round(number * scale) / scale == number;
}

static bool is_near(double sum, double size, double scale) {
    return fabs(sum * scale) < 0x1p62 && fabs(round(sum * scale) / scale - sum) <= NOISE * size;
}

static bool suits(const struct tier_aggregate *aggregate, double scale) {
    const struct aggregate *numbers = &aggregate->numbers;
    double size = fmax(fabs(numbers->min), fabs(numbers->max));
    for (const struct state_duration *state = aggregate->states;
         state < aggregate->states + aggregate->state_count; state++)
        if (state->value.kind == SAMPLE_NUMBER && !is_exact(state->value.number, scale))
            return false;
    return numbers->count == 0 ||
           (is_exact(numbers->min, scale) && is_exact(numbers->max, scale) &&
            is_exact(aggregate->first_number, scale) && is_exact(aggregate->last_number, scale) &&
            is_exact(aggregate->entry.highest, scale) && is_exact(aggregate->exit.highest, scale) &&
            is_near(numbers->sum, size * (double)numbers->count, scale) &&
            is_exact(aggregate->entry.before, scale) && is_exact(aggregate->exit.before, scale) &&
            is_near(aggregate->step.rise, size * (double)numbers->count, scale) &&
            is_near(aggregate->step.doubted_rise, size * (double)numbers->count, scale) &&
            is_near(aggregate->merge_steps, size * (double)numbers->count, scale) &&
            is_near(aggregate->weighted, size * (double)aggregate->number_held_ms, scale));
}

unsigned decimals_for(const struct tier_aggregate *aggregates, size_t count) {
    unsigned decimals = 0;
    for (size_t i = 0; i < count && decimals < DECIMALS_NONE;) {
        bool fits = suits(&aggregates[i], SCALES[decimals]);
        decimals += !fits;
        i = fits ? i + 1 : 0;
    }
    return decimals;
}

/* An aggregate's numbers in units, which wrap around. */
struct units {
    uint64_t count, min, sum, first, last;
};

static uint64_t expected_increase(struct units units) {
    return (int64_t)(units.last - units.first) > 0 ? units.last - units.first : 0;
}

/* As if the numbers came at even steps. */
static uint64_t expected_weight(struct units units, uint64_t held_ms) {
    uint64_t steps = MAX_OF(units.count, 2) - 1;
    return (units.sum - units.last) * (held_ms / steps) + units.min * (held_ms % steps);
}

static bool has_angles(const struct tier_aggregate *aggregate) {
    return aggregate->numbers.count > 0 && !(aggregate->inexact & INEXACT_ANGLES);
}

/* Angles are measured from their plain mean, which mostly leaves little to say. */
static double centre_of(struct units units, unsigned decimals) {
    return real_of(units.sum, decimals) / (double)units.count * DEGREE;
}

/* LANE_METERS has the flags of the entry and of the exit, and then the verdict. */
enum { METER_BITS = 9 };

static void put_meters(uint64_t *lanes, const struct tier_aggregate *aggregate, unsigned decimals) {
    lanes[LANE_METERS] = meter_flags(&aggregate->entry) |
                         meter_flags(&aggregate->exit) << METER_BITS |
                         (uint64_t)aggregate->step.verdict << 2 * METER_BITS;
    lanes[LANE_ENTRY_BEFORE] = units_of(aggregate->entry.before, decimals);
    lanes[LANE_EXIT_BEFORE] = units_of(aggregate->exit.before, decimals);
    lanes[LANE_DOUBTED] = units_of(aggregate->step.doubted_rise, decimals);
    lanes[LANE_MERGE_STEPS] = units_of(aggregate->merge_steps, decimals);
}

static void take_meters(const uint64_t *lanes, struct tier_aggregate *aggregate, unsigned decimals,
                        uint64_t entry, uint64_t exit) {
    bool is_format_1 = !(lanes[LANE_TRAITS] & TRAIT_FORMAT_2);
    /* Those were counted by other rules, so only an aggregate without falls is right. */
    aggregate->inexact |= is_format_1 ? INEXACT_INCREASE : 0;
    aggregate->entry = meter_from_flags(lanes[LANE_METERS] | 1, real_of(entry, decimals),
                                        real_of(lanes[LANE_ENTRY_BEFORE], decimals));
    aggregate->exit =
        meter_from_flags(lanes[LANE_METERS] >> METER_BITS | 1, real_of(exit, decimals),
                         real_of(lanes[LANE_EXIT_BEFORE], decimals));
    aggregate->step.verdict =
        (enum verdict_on_doubt)((lanes[LANE_METERS] >> 2 * METER_BITS) % (DOUBT_WAS_GLITCH + 1));
    aggregate->step.doubted_rise = real_of(lanes[LANE_DOUBTED], decimals);
    aggregate->merge_steps = real_of(lanes[LANE_MERGE_STEPS], decimals);
}

static void put_numbers(uint64_t *lanes, const struct tier_aggregate *aggregate, unsigned decimals,
                        uint64_t *previous) {
    struct units units = {
        (uint64_t)aggregate->numbers.count, units_of(aggregate->numbers.min, decimals),
        units_of(aggregate->numbers.sum, decimals), units_of(aggregate->first_number, decimals),
        units_of(aggregate->last_number, decimals)};
    lanes[LANE_MIN] = units.min;
    lanes[LANE_MAX] = units_of(aggregate->numbers.max, decimals) - units.min;
    lanes[LANE_SUM] = units.sum - units.count * (units.min + lanes[LANE_MAX] / 2);
    lanes[LANE_FIRST] = units.count == 1 ? units.first - units.min : units.first - *previous;
    lanes[LANE_LAST] = units.last - units.min;
    lanes[LANE_ENTRY] = units_of(aggregate->entry.highest, decimals) - units.first;
    lanes[LANE_EXIT] =
        units_of(aggregate->exit.highest, decimals) -
        (units.count == 1 ? units.first + lanes[LANE_ENTRY] : units.min + lanes[LANE_MAX]);
    lanes[LANE_INCREASE] = units_of(aggregate->step.rise, decimals) - expected_increase(units);
    put_meters(lanes, aggregate, decimals);
    lanes[LANE_HELD] =
        (uint64_t)(aggregate->last_ms - aggregate->first_ms - aggregate->number_held_ms);
    lanes[LANE_WEIGHTED] = units_of(aggregate->weighted, decimals) -
                           expected_weight(units, (uint64_t)aggregate->number_held_ms);
    *previous = units.last;
    if (!has_angles(aggregate))
        return;
    double centre = centre_of(units, decimals);
    double scale = ANGLE_STEPS / (double)units.count;
    lanes[LANE_ALONG] = (uint64_t)llround(
        ANGLE_STEPS - (aggregate->cosines * cos(centre) + aggregate->sines * sin(centre)) * scale);
    lanes[LANE_ACROSS] = (uint64_t)llround(
        (aggregate->sines * cos(centre) - aggregate->cosines * sin(centre)) * scale);
}

void lanes_from_aggregate(uint64_t *lanes, const struct tier_aggregate *aggregate,
                          struct page_grid grid, unsigned decimals, uint64_t *previous) {
    int64_t start = floor_to(aggregate->first_ms, grid.every);
    bool lists_ends =
        aggregate->first.kind != SAMPLE_NUMBER || aggregate->last.kind != SAMPLE_NUMBER;
    memset(lanes, 0, LANE_COUNT_ALL * sizeof *lanes);
    lanes[LANE_BUCKET] = (uint64_t)((start - grid.start) / grid.every);
    lanes[LANE_TRAITS] = aggregate->inexact | (lists_ends ? TRAIT_LISTS_ENDS : 0) | TRAIT_FORMAT_2 |
                         (aggregate->values == 0 ? TRAIT_NO_VALUES : 0) |
                         (aggregate->has_end ? TRAIT_HAS_END : 0) |
                         (aggregate->has_merge ? TRAIT_HAS_MERGE : 0) |
                         (aggregate->lead.has_merge ? TRAIT_LEAD_MERGE : 0) |
                         (aggregate->tail.has_merge ? TRAIT_TAIL_MERGE : 0);
    lanes[LANE_LEAD_END] =
        aggregate->lead.has_end ? (uint64_t)(aggregate->lead.end_ms - start + 1) : 0;
    lanes[LANE_TAIL_END] =
        aggregate->tail.has_end ? (uint64_t)(aggregate->tail.end_ms - start + 1) : 0;
    lanes[LANE_NUMBERS] = (uint64_t)aggregate->numbers.count;
    lanes[LANE_OTHERS] = (uint64_t)(aggregate->values - aggregate->numbers.count);
    lanes[LANE_FIRST_TIME] = (uint64_t)(aggregate->first_ms - start);
    lanes[LANE_LAST_TIME] = (uint64_t)(aggregate->last_ms - start);
    lanes[LANE_CHANGES] = (uint64_t)aggregate->changes;
    lanes[LANE_STATES] = aggregate->changes > 0 || aggregate->has_end ? aggregate->state_count : 0;
    if (aggregate->numbers.count > 0)
        put_numbers(lanes, aggregate, decimals, previous);
}

static uint64_t sum_of(const uint64_t *lanes) {
    return lanes[LANE_SUM] + lanes[LANE_NUMBERS] * (lanes[LANE_MIN] + lanes[LANE_MAX] / 2);
}

bool lanes_to_numbers(const uint64_t *lanes, struct tier_aggregate *aggregate,
                      struct page_grid grid, unsigned decimals) {
    if (lanes[LANE_BUCKET] >= PAGE_BUCKETS || lanes[LANE_NUMBERS] > VALUES_MAX)
        return false;
    aggregate->first_ms = grid.start + (int64_t)lanes[LANE_BUCKET] * grid.every;
    aggregate->inexact = lanes[LANE_TRAITS] & INEXACT_ALL;
    aggregate->values = !(lanes[LANE_TRAITS] & TRAIT_NO_VALUES);
    aggregate->numbers =
        lanes[LANE_NUMBERS] == 0
            ? EMPTY_AGGREGATE
            : (struct aggregate){(int64_t)lanes[LANE_NUMBERS], real_of(lanes[LANE_MIN], decimals),
                                 real_of(lanes[LANE_MIN] + lanes[LANE_MAX], decimals),
                                 real_of(sum_of(lanes), decimals)};
    return true;
}

static void take_numbers(const uint64_t *lanes, struct tier_aggregate *aggregate, unsigned decimals,
                         uint64_t *previous) {
    struct units units = {lanes[LANE_NUMBERS], lanes[LANE_MIN], sum_of(lanes),
                          lanes[LANE_FIRST] +
                              (lanes[LANE_NUMBERS] == 1 ? lanes[LANE_MIN] : *previous),
                          lanes[LANE_MIN] + lanes[LANE_LAST]};
    uint64_t entry = units.first + lanes[LANE_ENTRY];
    uint64_t exit = lanes[LANE_EXIT] + (units.count == 1 ? entry : units.min + lanes[LANE_MAX]);
    aggregate->first_number = real_of(units.first, decimals);
    aggregate->last_number = real_of(units.last, decimals);
    take_meters(lanes, aggregate, decimals, entry, exit);
    aggregate->step.rise = real_of(lanes[LANE_INCREASE] + expected_increase(units), decimals);
    aggregate->number_held_ms =
        aggregate->last_ms - aggregate->first_ms - (int64_t)lanes[LANE_HELD];
    aggregate->weighted =
        real_of(lanes[LANE_WEIGHTED] + expected_weight(units, (uint64_t)aggregate->number_held_ms),
                decimals);
    *previous = units.last;
    if (!has_angles(aggregate))
        return;
    double centre = centre_of(units, decimals);
    double along = (1 - (double)(int64_t)lanes[LANE_ALONG] / ANGLE_STEPS) * (double)units.count;
    double across = (double)(int64_t)lanes[LANE_ACROSS] / ANGLE_STEPS * (double)units.count;
    aggregate->cosines = along * cos(centre) - across * sin(centre);
    aggregate->sines = along * sin(centre) + across * cos(centre);
}

bool lanes_to_rest(const uint64_t *lanes, struct tier_aggregate *aggregate, struct page_grid grid,
                   unsigned decimals, uint64_t *previous) {
    if (lanes[LANE_OTHERS] > VALUES_MAX || lanes[LANE_CHANGES] > 2 * VALUES_MAX ||
        lanes[LANE_LAST_TIME] >= (uint64_t)grid.every ||
        lanes[LANE_FIRST_TIME] > lanes[LANE_LAST_TIME] ||
        lanes[LANE_LEAD_END] > (uint64_t)grid.every ||
        lanes[LANE_TAIL_END] > (uint64_t)grid.every ||
        lanes[LANE_HELD] > lanes[LANE_LAST_TIME] - lanes[LANE_FIRST_TIME])
        return false;
    memset(&aggregate->values, 0,
           offsetof(struct tier_aggregate, inexact) - offsetof(struct tier_aggregate, values));
    aggregate->lead =
        (struct edge_marks){.has_end = lanes[LANE_LEAD_END] > 0,
                            .has_merge = lanes[LANE_TRAITS] & TRAIT_LEAD_MERGE,
                            .end_ms = aggregate->first_ms + (int64_t)lanes[LANE_LEAD_END] - 1};
    aggregate->tail =
        (struct edge_marks){.has_end = lanes[LANE_TAIL_END] > 0,
                            .has_merge = lanes[LANE_TRAITS] & TRAIT_TAIL_MERGE,
                            .end_ms = aggregate->first_ms + (int64_t)lanes[LANE_TAIL_END] - 1};
    aggregate->has_end = lanes[LANE_TRAITS] & TRAIT_HAS_END;
    aggregate->has_merge = lanes[LANE_TRAITS] & TRAIT_HAS_MERGE;
    aggregate->last_ms = aggregate->first_ms + (int64_t)lanes[LANE_LAST_TIME];
    aggregate->first_ms += (int64_t)lanes[LANE_FIRST_TIME];
    aggregate->values = (int64_t)(lanes[LANE_NUMBERS] + lanes[LANE_OTHERS]);
    aggregate->changes = (int64_t)lanes[LANE_CHANGES];
    if (aggregate->numbers.count > 0)
        take_numbers(lanes, aggregate, decimals, previous);
    return (aggregate->values == 0) == ((lanes[LANE_TRAITS] & TRAIT_NO_VALUES) != 0) &&
           (!aggregate->tail.has_end || aggregate->tail.end_ms >= aggregate->last_ms);
}
