#include "engine/query/statistics/cell.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/number_text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TABLE_MEMORY = 600 };

/* Below this, a result is the noise of adding doubles. */
#define PRECISION 1e9
#define ROLLED_ANGLE_PRECISION 1e7

struct cell *cell_create(const char *name, size_t length, const struct measures *measures,
                         struct allowance *memory) {
    struct cell *cell = malloc(sizeof *cell + length + 1);
    bool has_details = measures->set & ~(unsigned)STATS_USUAL;
    struct cell_details *details = cell && has_details ? calloc(1, sizeof *details) : NULL;
    if (!cell || (has_details && !details)) {
        free(cell);
        return NULL;
    }
    *cell = (struct cell){.numbers = EMPTY_AGGREGATE, .details = details, .length = length};
    *(char *)mempcpy(cell->name, name, length) = '\0';
    memory->used += sizeof *cell + length + (has_details ? sizeof *cell->details : 0);
    return cell;
}

void cell_destroy(struct cell *cell) {
    if (cell->details) {
        datum_free(&cell->details->first.value);
        datum_free(&cell->details->last.value);
        HASH_DESTROY(cell->details->durations, free);
        buffer_free(&cell->details->samples);
    }
    free(cell->details);
    free(cell);
}

/* Whether the statistic may take more memory. If not, it is given up for this cell. */
static bool may_grow(struct cell_details *details, enum statistic statistic,
                     struct allowance *memory) {
    if (memory->used > memory->most) {
        details->given_up |= 1U << statistic;
        memory->was_short = true;
    }
    return !(details->given_up & 1U << statistic);
}

static bool keep_extreme(struct cell_details *details, enum statistic statistic,
                         struct moment moment, const bson_iter_t *value, struct allowance *memory) {
    struct timed_datum *kept = statistic == STAT_FIRST ? &details->first : &details->last;
    size_t before = datum_memory(&kept->value);
    if ((before > 0 && moment_is_before(moment, kept->moment) != (statistic == STAT_FIRST)) ||
        (!value_is_number(value) && !may_grow(details, statistic, memory)))
        return true;
    kept->moment = moment;
    bool ok = datum_set(&kept->value, value);
    memory->used += datum_memory(&kept->value) - before;
    return ok;
}

static bool add_samples(struct cell_details *details, const void *samples, size_t size,
                        struct allowance *memory) {
    size_t before = details->samples.size;
    if (!may_grow(details, STAT_PERCENTILE, memory))
        buffer_free(&details->samples);
    else if (!buffer_append(&details->samples, samples, size))
        return false;
    memory->used += details->samples.size - before;
    return true;
}

bool cell_add(struct cell *cell, const struct measures *measures, struct moment moment,
              const bson_iter_t *value, struct allowance *memory) {
    struct cell_details *details = cell->details;
    if (measures_have(measures, STAT_VALUES))
        details->values++;
    if (value_is_number(value)) {
        double number = bson_iter_as_double(value);
        aggregate_add(&cell->numbers, number);
        if (measures_have(measures, STAT_CIRCULAR_MEAN)) {
            details->sines += sin(fmod(number, 360) * DEGREE);
            details->cosines += cos(fmod(number, 360) * DEGREE);
        }
        if (measures_have(measures, STAT_PERCENTILE) &&
            !add_samples(details, &number, sizeof number, memory))
            return false;
    }
    return (!measures_have(measures, STAT_FIRST) ||
            keep_extreme(details, STAT_FIRST, moment, value, memory)) &&
           (!measures_have(measures, STAT_LAST) ||
            keep_extreme(details, STAT_LAST, moment, value, memory));
}

static bool add_duration(struct cell_details *details, const char *text, int64_t ms,
                         struct allowance *memory) {
    size_t length = strlen(text);
    struct duration *duration;
    HASH_FIND(hh, details->durations, text, length, duration);
    if (!duration) {
        if (!may_grow(details, STAT_DURATIONS, memory))
            return true;
        if (!(duration = calloc(1, sizeof *duration + length + 1)))
            return false;
        memcpy(duration->text, text, length);
        memory->used += sizeof *duration + length + (details->durations ? 0 : TABLE_MEMORY);
        HASH_ADD_KEYPTR(hh, details->durations, duration->text, length, duration);
        if (!HASH_WAS_ADDED(duration)) {
            free(duration);
            return false;
        }
    }
    duration->ms += ms;
    return true;
}

/* NULL for a value that has no text. */
static const char *text_of(const bson_iter_t *value, char room[REAL_TEXT_SIZE]) {
    if (BSON_ITER_HOLDS_BOOL(value))
        return bson_iter_bool(value) ? "true" : "false";
    if (BSON_ITER_HOLDS_UTF8(value))
        return bson_iter_utf8(value, NULL);
    if (BSON_ITER_HOLDS_INT(value))
        text_format(room, REAL_TEXT_SIZE, "%" PRId64, bson_iter_as_int64(value));
    else if (BSON_ITER_HOLDS_DOUBLE(value))
        number_format(bson_iter_double(value), room);
    return value_is_number(value) ? room : NULL;
}

bool cell_hold(struct cell *cell, const struct measures *measures, const bson_iter_t *value,
               int64_t ms, struct allowance *memory) {
    struct cell_details *details = cell->details;
    if (value_is_number(value)) {
        details->weighted += bson_iter_as_double(value) * (double)ms;
        details->number_held_ms += ms;
    }
    char room[REAL_TEXT_SIZE];
    const char *text = measures_have(measures, STAT_DURATIONS) ? text_of(value, room) : NULL;
    return !text || add_duration(details, text, ms, memory);
}

static bool add_end(struct cell_details *details, enum statistic statistic, int64_t time,
                    struct sample sample, struct allowance *memory) {
    bson_t room = BSON_INITIALIZER;
    bson_iter_t value;
    bool ok = sample_to_value(sample, &room, &value) &&
              keep_extreme(details, statistic, (struct moment){time, 0}, &value, memory);
    bson_destroy(&room);
    return ok;
}

static bool add_spell(struct cell_details *details, struct spell spell, struct allowance *memory) {
    bson_t room = BSON_INITIALIZER;
    bson_iter_t value;
    char number[REAL_TEXT_SIZE];
    bool ok = sample_to_value(spell.value, &room, &value);
    const char *text = ok ? text_of(&value, number) : NULL;
    ok = ok && (!text || add_duration(details, text, spell.ms, memory));
    bson_destroy(&room);
    return ok;
}

static unsigned lacking_in(const struct roll *roll) {
    return (roll->flaws & FLAW_DURATIONS ? 1U << STAT_DURATIONS : 0) |
           (roll->flaws & FLAW_ANGLES ? 1U << STAT_CIRCULAR_MEAN : 0) |
           (roll->first.kind == SAMPLE_HASH ? 1U << STAT_FIRST : 0) |
           (roll->last.kind == SAMPLE_HASH ? 1U << STAT_LAST : 0);
}

bool cell_add_roll(struct cell *cell, const struct measures *measures, const struct roll *roll,
                   struct allowance *memory, unsigned *lacking) {
    struct cell_details *details = cell->details;
    aggregate_merge(&cell->numbers, roll->numbers);
    if (!details)
        return true;
    *lacking |= lacking_in(roll) & measures->set;
    details->given_up |= lacking_in(roll);
    details->has_rolls = true;
    details->sines += roll->sines;
    details->cosines += roll->cosines;
    details->changes += roll->changes;
    details->values += roll->values;
    if (measures->set & STATS_WEIGHTED) {
        details->weighted += roll->weighted;
        details->number_held_ms += roll->number_held_ms;
    }
    for (size_t i = 0; measures_have(measures, STAT_DURATIONS) && i < roll->spell_count; i++)
        if (!add_spell(details, roll->spells[i], memory))
            return false;
    return (!measures_have(measures, STAT_FIRST) ||
            add_end(details, STAT_FIRST, roll->first_ms, roll->first, memory)) &&
           (!measures_have(measures, STAT_LAST) ||
            add_end(details, STAT_LAST, roll->last_ms, roll->last, memory));
}

static bool merge_extreme(struct cell_details *details, enum statistic statistic,
                          const struct timed_datum *more, struct allowance *memory) {
    bson_iter_t value;
    return !datum_get(&more->value, &value) ||
           keep_extreme(details, statistic, (struct moment){more->moment.time, 0}, &value, memory);
}

bool cell_merge(struct cell *cell, const struct cell *more, struct allowance *memory) {
    struct cell_details *details = cell->details;
    const struct cell_details *added = more->details;
    aggregate_merge(&cell->numbers, more->numbers);
    if (!details || !added)
        return true;
    details->has_rolls = details->has_rolls || added->has_rolls;
    details->increase += added->increase;
    details->weighted += added->weighted;
    details->number_held_ms += added->number_held_ms;
    details->changes += added->changes;
    details->values += added->values;
    details->sines += added->sines;
    details->cosines += added->cosines;
    details->given_up |= added->given_up;
    for (const struct duration *duration = added->durations; duration; duration = duration->hh.next)
        if (!add_duration(details, duration->text, duration->ms, memory))
            return false;
    return merge_extreme(details, STAT_FIRST, &added->first, memory) &&
           merge_extreme(details, STAT_LAST, &added->last, memory) &&
           (added->samples.size == 0 ||
            add_samples(details, added->samples.data, added->samples.size, memory));
}

static int by_size(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

void cell_finish(struct cell *cell) {
    if (cell->details && cell->details->samples.size > 0)
        qsort(cell->details->samples.data, cell->details->samples.size / sizeof(double),
              sizeof(double), by_size);
}

bool cell_is_numeric(const struct cell *cell) {
    return cell->numbers.count > 0 || (cell->details && cell->details->number_held_ms > 0);
}

static double angle_precision(const struct cell_details *details) {
    return details->has_rolls ? ROLLED_ANGLE_PRECISION : PRECISION;
}

bool cell_has(const struct cell *cell, const struct measure *measure) {
    const struct cell_details *details = cell->details;
    if (details && details->given_up & 1U << measure->statistic)
        return false;
    switch (measure->statistic) {
    case STAT_COUNT:
    case STAT_INCREASE:
    case STAT_INTEGRAL:
        return cell_is_numeric(cell);
    case STAT_FIRST:
        return details && datum_memory(&details->first.value) > 0;
    case STAT_LAST:
        return details && datum_memory(&details->last.value) > 0;
    case STAT_TIME_MEAN:
        return details && details->number_held_ms > 0;
    case STAT_DURATIONS:
        return details && details->durations;
    case STAT_CHANGES:
        return true;
    case STAT_CIRCULAR_MEAN:
        /* Angles that cancel out have no mean. */
        return details && hypot(details->sines, details->cosines) * angle_precision(details) >
                              (double)cell->numbers.count;
    case STAT_PERCENTILE:
        return details && details->samples.size > 0;
    default:
        return cell->numbers.count > 0;
    }
}

static double without_noise(double number) {
    return fabs(number) > 1e-3 && fabs(number) < 1e6 ? round(number * PRECISION) / PRECISION
                                                     : number;
}

static double percentile(const struct buffer *samples, double percent) {
    size_t count = samples->size / sizeof(double);
    size_t rank = (size_t)ceil(without_noise(percent * (double)count / 100));
    return ((const double *)(const void *)samples->data)[MIN_OF(MAX_OF(rank, 1), count) - 1];
}

static bool number_in(const struct datum *datum, double *number) {
    bson_iter_t value;
    if (!datum_get(datum, &value) || !value_is_number(&value))
        return false;
    *number = bson_iter_as_double(&value);
    return true;
}

static double detail_of(const struct cell_details *details, const struct measure *measure) {
    switch (measure->statistic) {
    case STAT_INCREASE:
        return without_noise(details->increase);
    case STAT_TIME_MEAN:
        return without_noise(details->weighted / (double)details->number_held_ms);
    case STAT_INTEGRAL:
        return without_noise(details->weighted / (double)HOUR_MS);
    case STAT_CHANGES:
        return (double)details->changes;
    case STAT_CIRCULAR_MEAN:
        return fmod(round((atan2(details->sines, details->cosines) / DEGREE + 360) *
                          angle_precision(details)),
                    360 * angle_precision(details)) /
               angle_precision(details);
    default:
        return percentile(&details->samples, measure->percent);
    }
}

bool cell_number(const struct cell *cell, const struct measure *measure, double *number) {
    const struct aggregate *numbers = &cell->numbers;
    enum statistic statistic = measure->statistic;
    if (!cell_has(cell, measure) || statistic == STAT_DURATIONS)
        return false;
    if (statistic == STAT_FIRST || statistic == STAT_LAST)
        return number_in(statistic == STAT_FIRST ? &cell->details->first.value
                                                 : &cell->details->last.value,
                         number);
    const double usual[] = {(double)numbers->count, numbers->min, numbers->max,
                            numbers->sum / (double)MAX_OF(numbers->count, 1), numbers->sum};
    *number = statistic <= STAT_SUM ? usual[statistic] : detail_of(cell->details, measure);
    return true;
}
