#include "engine/query/statistics/bucket_aggregate.h"

#include "base/clock.h"
#include "base/text.h"
#include "schema/values/number_text.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TABLE_MEMORY = 600 };

/* Below this, a result is the noise of adding doubles. */
#define PRECISION 1e9
#define ROLLED_ANGLE_PRECISION 1e7

struct bucket_aggregate *bucket_aggregate_create(const char *name, size_t length,
                                                 const struct measures *measures,
                                                 struct allowance *memory) {
    struct bucket_aggregate *field = malloc(sizeof *field + length + 1);
    bool has_details = measures->set & ~(unsigned)STATS_USUAL;
    struct bucket_aggregate_details *details =
        field && has_details ? calloc(1, sizeof *details) : NULL;
    if (!field || (has_details && !details)) {
        free(field);
        return NULL;
    }
    *field =
        (struct bucket_aggregate){.numbers = EMPTY_AGGREGATE, .details = details, .length = length};
    *(char *)mempcpy(field->name, name, length) = '\0';
    memory->used += sizeof *field + length + (has_details ? sizeof *field->details : 0);
    return field;
}

void bucket_aggregate_destroy(struct bucket_aggregate *field) {
    if (field->details) {
        datum_free(&field->details->first.value);
        datum_free(&field->details->last.value);
        HASH_DESTROY(field->details->durations, free);
        buffer_free(&field->details->samples);
    }
    free(field->details);
    free(field);
}

/* Whether the statistic may take more memory. If not, it is given up for this aggregate. */
static bool may_grow(struct bucket_aggregate_details *details, enum statistic statistic,
                     struct allowance *memory) {
    if (memory->used > memory->most) {
        details->given_up |= 1U << statistic;
        memory->was_short = true;
    }
    return !(details->given_up & 1U << statistic);
}

static bool keep_extreme(struct bucket_aggregate_details *details, enum statistic statistic,
                         struct point_order order, const bson_iter_t *value,
                         struct allowance *memory) {
    struct timed_datum *kept = statistic == STAT_FIRST ? &details->first : &details->last;
    size_t before = datum_memory(&kept->value);
    if ((before > 0 && point_order_is_before(order, kept->order) != (statistic == STAT_FIRST)) ||
        (!value_is_number(value) && !may_grow(details, statistic, memory)))
        return true;
    kept->order = order;
    bool ok = datum_set(&kept->value, value);
    memory->used += datum_memory(&kept->value) - before;
    return ok;
}

static bool add_samples(struct bucket_aggregate_details *details, const void *samples, size_t size,
                        struct allowance *memory) {
    size_t before = details->samples.size;
    if (!may_grow(details, STAT_PERCENTILE, memory))
        buffer_free(&details->samples);
    else if (!buffer_append(&details->samples, samples, size))
        return false;
    memory->used += details->samples.size - before;
    return true;
}

bool bucket_aggregate_add(struct bucket_aggregate *field, const struct measures *measures,
                          struct point_order order, const bson_iter_t *value,
                          struct allowance *memory) {
    struct bucket_aggregate_details *details = field->details;
    if (measures_have(measures, STAT_VALUES))
        details->values++;
    double number;
    if (value_as_number(value, &number)) {
        aggregate_add(&field->numbers, number);
        if (measures_have(measures, STAT_CIRCULAR_MEAN)) {
            details->sines += sin(fmod(number, 360) * DEGREE);
            details->cosines += cos(fmod(number, 360) * DEGREE);
        }
        if (measures_have(measures, STAT_PERCENTILE) &&
            !add_samples(details, &number, sizeof number, memory))
            return false;
    }
    return (!measures_have(measures, STAT_FIRST) ||
            keep_extreme(details, STAT_FIRST, order, value, memory)) &&
           (!measures_have(measures, STAT_LAST) ||
            keep_extreme(details, STAT_LAST, order, value, memory));
}

static bool add_duration(struct bucket_aggregate_details *details, const char *text, int64_t ms,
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

bool bucket_aggregate_hold(struct bucket_aggregate *field, const struct measures *measures,
                           const bson_iter_t *value, int64_t ms, struct allowance *memory) {
    struct bucket_aggregate_details *details = field->details;
    double number;
    if (value_as_number(value, &number)) {
        details->weighted += number * (double)ms;
        details->number_held_ms += ms;
    }
    char room[REAL_TEXT_SIZE];
    const char *text = measures_have(measures, STAT_DURATIONS) ? text_of(value, room) : NULL;
    return !text || add_duration(details, text, ms, memory);
}

static bool add_end(struct bucket_aggregate_details *details, enum statistic statistic,
                    int64_t time, struct sample sample, struct allowance *memory) {
    bson_t room = BSON_INITIALIZER;
    bson_iter_t value;
    bool ok = sample_to_value(sample, &room, &value) &&
              keep_extreme(details, statistic, (struct point_order){time, 0}, &value, memory);
    bson_destroy(&room);
    return ok;
}

static bool add_state(struct bucket_aggregate_details *details, struct state_duration state,
                      struct allowance *memory) {
    bson_t room = BSON_INITIALIZER;
    bson_iter_t value;
    char number[REAL_TEXT_SIZE];
    bool ok = sample_to_value(state.value, &room, &value);
    const char *text = ok ? text_of(&value, number) : NULL;
    ok = ok && (!text || add_duration(details, text, state.ms, memory));
    bson_destroy(&room);
    return ok;
}

static unsigned lacking_in(const struct tier_aggregate *aggregate) {
    return (aggregate->inexact & INEXACT_DURATIONS ? 1U << STAT_DURATIONS : 0) |
           (aggregate->inexact & INEXACT_ANGLES ? 1U << STAT_CIRCULAR_MEAN : 0) |
           (aggregate->first.kind == SAMPLE_HASH ? 1U << STAT_FIRST : 0) |
           (aggregate->last.kind == SAMPLE_HASH ? 1U << STAT_LAST : 0);
}

bool bucket_aggregate_add_aggregate(struct bucket_aggregate *field, const struct measures *measures,
                                    const struct tier_aggregate *aggregate,
                                    struct allowance *memory, unsigned *lacking) {
    struct bucket_aggregate_details *details = field->details;
    aggregate_merge(&field->numbers, aggregate->numbers);
    if (!details)
        return true;
    *lacking |= lacking_in(aggregate) & measures->set;
    details->given_up |= lacking_in(aggregate);
    details->has_aggregates = true;
    details->sines += aggregate->sines;
    details->cosines += aggregate->cosines;
    details->changes += aggregate->changes;
    details->values += aggregate->values;
    if (measures->set & STATS_WEIGHTED) {
        details->weighted += aggregate->weighted;
        details->number_held_ms += aggregate->number_held_ms;
    }
    for (size_t i = 0; measures_have(measures, STAT_DURATIONS) && i < aggregate->state_count; i++)
        if (!add_state(details, aggregate->states[i], memory))
            return false;
    return (!measures_have(measures, STAT_FIRST) ||
            add_end(details, STAT_FIRST, aggregate->first_ms, aggregate->first, memory)) &&
           (!measures_have(measures, STAT_LAST) ||
            add_end(details, STAT_LAST, aggregate->last_ms, aggregate->last, memory));
}

static bool merge_extreme(struct bucket_aggregate_details *details, enum statistic statistic,
                          const struct timed_datum *more, struct allowance *memory) {
    bson_iter_t value;
    return !datum_get(&more->value, &value) ||
           keep_extreme(details, statistic, (struct point_order){more->order.time, 0}, &value,
                        memory);
}

bool bucket_aggregate_merge(struct bucket_aggregate *field, const struct bucket_aggregate *more,
                            struct allowance *memory) {
    struct bucket_aggregate_details *details = field->details;
    const struct bucket_aggregate_details *added = more->details;
    aggregate_merge(&field->numbers, more->numbers);
    if (!details || !added)
        return true;
    details->has_aggregates = details->has_aggregates || added->has_aggregates;
    details->increase += added->increase;
    details->delta += added->delta;
    details->has_step = details->has_step || added->has_step;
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

void bucket_aggregate_finish(struct bucket_aggregate *field) {
    if (field->details && field->details->samples.size > 0)
        qsort(field->details->samples.data, field->details->samples.size / sizeof(double),
              sizeof(double), by_size);
}

bool bucket_aggregate_is_numeric(const struct bucket_aggregate *field) {
    return field->numbers.count > 0 || (field->details && field->details->number_held_ms > 0);
}

static double angle_precision(const struct bucket_aggregate_details *details) {
    return details->has_aggregates ? ROLLED_ANGLE_PRECISION : PRECISION;
}

bool bucket_aggregate_has(const struct bucket_aggregate *field, const struct measure *measure) {
    const struct bucket_aggregate_details *details = field->details;
    if (details && details->given_up & 1U << measure->statistic)
        return false;
    switch (measure->statistic) {
    case STAT_INCREASE:
    case STAT_DELTA:
        return field->numbers.count > 0 || (details && details->has_step);
    case STAT_COUNT:
    case STAT_INTEGRAL:
        return bucket_aggregate_is_numeric(field);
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
                              (double)field->numbers.count;
    case STAT_PERCENTILE:
        return details && details->samples.size > 0;
    default:
        return field->numbers.count > 0;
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
    return datum_get(datum, &value) && value_as_number(&value, number);
}

static double detail_of(const struct bucket_aggregate_details *details,
                        const struct measure *measure) {
    switch (measure->statistic) {
    case STAT_INCREASE:
        return without_noise(details->increase);
    case STAT_DELTA:
        return without_noise(details->delta);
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

bool bucket_aggregate_number(const struct bucket_aggregate *field, const struct measure *measure,
                             double *number) {
    const struct aggregate *numbers = &field->numbers;
    enum statistic statistic = measure->statistic;
    if (!bucket_aggregate_has(field, measure) || statistic == STAT_DURATIONS)
        return false;
    if (statistic == STAT_FIRST || statistic == STAT_LAST)
        return number_in(statistic == STAT_FIRST ? &field->details->first.value
                                                 : &field->details->last.value,
                         number);
    const double usual[] = {(double)numbers->count, numbers->min, numbers->max,
                            numbers->sum / (double)MAX_OF(numbers->count, 1), numbers->sum};
    *number = statistic <= STAT_SUM ? usual[statistic] : detail_of(field->details, measure);
    return true;
}
