#include "schema/rollups/lanes.h"

#include "schema/values/period.h"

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

static bool suits(const struct roll *roll, double scale) {
    const struct aggregate *numbers = &roll->numbers;
    double size = fmax(fabs(numbers->min), fabs(numbers->max));
    for (const struct spell *spell = roll->spells; spell < roll->spells + roll->spell_count;
         spell++)
        if (spell->value.kind == SAMPLE_NUMBER && !is_exact(spell->value.number, scale))
            return false;
    return numbers->count == 0 ||
           (is_exact(numbers->min, scale) && is_exact(numbers->max, scale) &&
            is_exact(roll->first_number, scale) && is_exact(roll->last_number, scale) &&
            is_exact(roll->entry.highest, scale) && is_exact(roll->exit.highest, scale) &&
            is_near(numbers->sum, size * (double)numbers->count, scale) &&
            is_near(roll->increase, size * (double)numbers->count, scale) &&
            is_near(roll->weighted, size * (double)roll->number_held_ms, scale));
}

unsigned decimals_for(const struct roll *rolls, size_t count) {
    unsigned decimals = 0;
    for (size_t i = 0; i < count && decimals < DECIMALS_NONE;) {
        bool fits = suits(&rolls[i], SCALES[decimals]);
        decimals += !fits;
        i = fits ? i + 1 : 0;
    }
    return decimals;
}

/* A roll's numbers in units, which wrap around. */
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

static bool has_angles(const struct roll *roll) {
    return roll->numbers.count > 0 && !(roll->flaws & FLAW_ANGLES);
}

/* Angles are measured from their plain mean, which mostly leaves little to say. */
static double centre_of(struct units units, unsigned decimals) {
    return real_of(units.sum, decimals) / (double)units.count * DEGREE;
}

static void put_numbers(uint64_t *lanes, const struct roll *roll, unsigned decimals,
                        uint64_t *previous) {
    struct units units = {(uint64_t)roll->numbers.count, units_of(roll->numbers.min, decimals),
                          units_of(roll->numbers.sum, decimals),
                          units_of(roll->first_number, decimals),
                          units_of(roll->last_number, decimals)};
    lanes[LANE_MIN] = units.min;
    lanes[LANE_MAX] = units_of(roll->numbers.max, decimals) - units.min;
    lanes[LANE_SUM] = units.sum - units.count * (units.min + lanes[LANE_MAX] / 2);
    lanes[LANE_FIRST] = units.count == 1 ? units.first - units.min : units.first - *previous;
    lanes[LANE_LAST] = units.last - units.min;
    lanes[LANE_ENTRY] = units_of(roll->entry.highest, decimals) - units.first;
    lanes[LANE_EXIT] =
        units_of(roll->exit.highest, decimals) -
        (units.count == 1 ? units.first + lanes[LANE_ENTRY] : units.min + lanes[LANE_MAX]);
    lanes[LANE_INCREASE] = units_of(roll->increase, decimals) - expected_increase(units);
    lanes[LANE_HELD] = (uint64_t)(roll->last_ms - roll->first_ms - roll->number_held_ms);
    lanes[LANE_WEIGHTED] =
        units_of(roll->weighted, decimals) - expected_weight(units, (uint64_t)roll->number_held_ms);
    *previous = units.last;
    if (!has_angles(roll))
        return;
    double centre = centre_of(units, decimals);
    double scale = ANGLE_STEPS / (double)units.count;
    lanes[LANE_ALONG] = (uint64_t)llround(
        ANGLE_STEPS - (roll->cosines * cos(centre) + roll->sines * sin(centre)) * scale);
    lanes[LANE_ACROSS] =
        (uint64_t)llround((roll->sines * cos(centre) - roll->cosines * sin(centre)) * scale);
}

void lanes_from_roll(uint64_t *lanes, const struct roll *roll, struct page_grid grid,
                     unsigned decimals, uint64_t *previous) {
    int64_t start = floor_to(roll->first_ms, grid.every);
    bool lists_ends = roll->first.kind != SAMPLE_NUMBER || roll->last.kind != SAMPLE_NUMBER;
    memset(lanes, 0, LANE_COUNT_ALL * sizeof *lanes);
    lanes[LANE_BUCKET] = (uint64_t)((start - grid.start) / grid.every);
    lanes[LANE_TRAITS] = roll->flaws | (lists_ends ? TRAIT_LISTS_ENDS : 0) |
                         (roll->entry.has_fallen ? TRAIT_ENTRY_FALLEN : 0) |
                         (roll->exit.has_fallen ? TRAIT_EXIT_FALLEN : 0);
    lanes[LANE_NUMBERS] = (uint64_t)roll->numbers.count;
    lanes[LANE_OTHERS] = (uint64_t)(roll->values - roll->numbers.count);
    lanes[LANE_FIRST_TIME] = (uint64_t)(roll->first_ms - start);
    lanes[LANE_LAST_TIME] = (uint64_t)(roll->last_ms - start);
    lanes[LANE_CHANGES] = (uint64_t)roll->changes;
    lanes[LANE_SPELLS] = roll->changes > 0 ? roll->spell_count : 0;
    if (roll->numbers.count > 0)
        put_numbers(lanes, roll, decimals, previous);
}

static uint64_t sum_of(const uint64_t *lanes) {
    return lanes[LANE_SUM] + lanes[LANE_NUMBERS] * (lanes[LANE_MIN] + lanes[LANE_MAX] / 2);
}

bool lanes_to_numbers(const uint64_t *lanes, struct roll *roll, struct page_grid grid,
                      unsigned decimals) {
    if (lanes[LANE_BUCKET] >= PAGE_BUCKETS || lanes[LANE_NUMBERS] > VALUES_MAX)
        return false;
    roll->first_ms = grid.start + (int64_t)lanes[LANE_BUCKET] * grid.every;
    roll->flaws = lanes[LANE_TRAITS] & FLAWS_ALL;
    roll->numbers =
        lanes[LANE_NUMBERS] == 0
            ? EMPTY_AGGREGATE
            : (struct aggregate){(int64_t)lanes[LANE_NUMBERS], real_of(lanes[LANE_MIN], decimals),
                                  real_of(lanes[LANE_MIN] + lanes[LANE_MAX], decimals),
                                  real_of(sum_of(lanes), decimals)};
    return true;
}

static void take_numbers(const uint64_t *lanes, struct roll *roll, unsigned decimals,
                         uint64_t *previous) {
    struct units units = {lanes[LANE_NUMBERS], lanes[LANE_MIN], sum_of(lanes),
                          lanes[LANE_FIRST] +
                              (lanes[LANE_NUMBERS] == 1 ? lanes[LANE_MIN] : *previous),
                          lanes[LANE_MIN] + lanes[LANE_LAST]};
    uint64_t entry = units.first + lanes[LANE_ENTRY];
    uint64_t exit = lanes[LANE_EXIT] + (units.count == 1 ? entry : units.min + lanes[LANE_MAX]);
    roll->first_number = real_of(units.first, decimals);
    roll->last_number = real_of(units.last, decimals);
    roll->entry = (struct meter){true, lanes[LANE_TRAITS] & TRAIT_ENTRY_FALLEN,
                                 real_of(entry, decimals), roll->first_number};
    roll->exit = (struct meter){true, lanes[LANE_TRAITS] & TRAIT_EXIT_FALLEN,
                                real_of(exit, decimals), roll->last_number};
    roll->increase = real_of(lanes[LANE_INCREASE] + expected_increase(units), decimals);
    roll->number_held_ms = roll->last_ms - roll->first_ms - (int64_t)lanes[LANE_HELD];
    roll->weighted = real_of(
        lanes[LANE_WEIGHTED] + expected_weight(units, (uint64_t)roll->number_held_ms), decimals);
    *previous = units.last;
    if (!has_angles(roll))
        return;
    double centre = centre_of(units, decimals);
    double along = (1 - (double)(int64_t)lanes[LANE_ALONG] / ANGLE_STEPS) * (double)units.count;
    double across = (double)(int64_t)lanes[LANE_ACROSS] / ANGLE_STEPS * (double)units.count;
    roll->cosines = along * cos(centre) - across * sin(centre);
    roll->sines = along * sin(centre) + across * cos(centre);
}

bool lanes_to_rest(const uint64_t *lanes, struct roll *roll, struct page_grid grid,
                   unsigned decimals, uint64_t *previous) {
    if (lanes[LANE_OTHERS] > VALUES_MAX || lanes[LANE_CHANGES] > 2 * VALUES_MAX ||
        lanes[LANE_LAST_TIME] >= (uint64_t)grid.every ||
        lanes[LANE_FIRST_TIME] > lanes[LANE_LAST_TIME] ||
        lanes[LANE_HELD] > lanes[LANE_LAST_TIME] - lanes[LANE_FIRST_TIME])
        return false;
    memset(&roll->values, 0, offsetof(struct roll, flaws) - offsetof(struct roll, values));
    roll->last_ms = roll->first_ms + (int64_t)lanes[LANE_LAST_TIME];
    roll->first_ms += (int64_t)lanes[LANE_FIRST_TIME];
    roll->values = (int64_t)(lanes[LANE_NUMBERS] + lanes[LANE_OTHERS]);
    roll->changes = (int64_t)lanes[LANE_CHANGES];
    if (roll->numbers.count > 0)
        take_numbers(lanes, roll, decimals, previous);
    return roll->values > 0;
}
