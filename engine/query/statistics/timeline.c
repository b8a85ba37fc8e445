#include "engine/query/statistics/timeline.h"

#include <stdlib.h>

struct course {
    int64_t time; /* of the last value */
    struct datum value;
    bool is_hashed; /* so that stands for a value that a tier does not keep */
    int64_t hash;
    struct meter meter;
    int64_t fall_time;
    bool is_awaited; /* its fall is among the open ones */
    UT_hash_handle hh;
    char name[];
};

/* `field` is NULL for a time or a field that is left out. */
static bool bucket_aggregate_at(struct timeline *timeline, const struct course *course,
                                int64_t time, struct bucket_aggregate **field) {
    *field = NULL;
    return time < timeline->from ||
           (bucket_set_open(timeline->set, time) &&
            bucket_set_field(timeline->set, course->name, course->hh.keylen, field));
}

static const struct time_range *time_range_at(const struct time_ranges *time_ranges, int64_t time) {
    const struct time_range *time_range = time_ranges->list;
    while (time_range + 1 < time_ranges->list + time_ranges->count && time >= time_range->to)
        time_range++;
    return time_range;
}

static bool hold_until(struct timeline *timeline, const struct course *course, int64_t end) {
    struct bucket_set *set = timeline->set;
    bson_iter_t value;
    if (!(set->measures->set & STATS_WEIGHTED) || !datum_get(&course->value, &value))
        return true;
    end = MIN_OF(MIN_OF(end, timeline->until), course->time + timeline->hold_ms);
    for (int64_t at = MAX_OF(course->time, timeline->from), next; at < end; at = next) {
        const struct time_range *time_range = time_range_at(timeline->time_ranges, at);
        int64_t place =
            time_range->tier ? time_range_place(timeline->time_ranges, time_range, at) : at;
        struct bucket_aggregate *field;
        if (!bucket_aggregate_at(timeline, course, place, &field))
            return false;
        if (place >= timeline->from && !set->current)
            break;
        int64_t bucket_end = place < timeline->from ? timeline->from : set->current->end;
        next = MIN_OF(MIN_OF(end, time_range->to),
                      time_range->tier ? ceil_to(bucket_end, time_range->tier->every) : bucket_end);
        if (next > bucket_end)
            timeline->resolution = MAX_OF(timeline->resolution, time_range_grain(time_range));
        if (field &&
            !bucket_aggregate_hold(field, set->measures, &value, next - at, &set->current->memory))
            return false;
    }
    return true;
}

/* After the meter has taken a step with the value at this time. */
static bool settle_fall(struct timeline *timeline, struct course *course, double reset,
                        int64_t time) {
    struct bucket_aggregate *field = NULL;
    bool ok = reset == 0 || bucket_aggregate_at(timeline, course, course->fall_time, &field);
    if (field)
        field->details->increase += reset;
    timeline->open_falls -= course->is_awaited;
    course->is_awaited = course->meter.has_fallen && time < timeline->set->cutoff;
    course->fall_time = time;
    timeline->open_falls += course->is_awaited;
    return ok;
}

/* `course` is NULL for a field that is left out. */
static bool find_course(struct timeline *timeline, const char *name, size_t length,
                        struct course **course) {
    *course = timeline->expected ? timeline->expected : timeline->courses;
    if (!*course || strcmp((*course)->name, name) != 0)
        HASH_FIND(hh, timeline->courses, name, length, *course);
    if (!*course) {
        if (timeline->memory.was_short || timeline->memory.used > timeline->memory.most)
            return timeline->memory.was_short = true;
        struct course *added = calloc(1, sizeof *added + length + 1);
        if (!added)
            return false;
        added->time = INT64_MIN;
        memcpy(added->name, name, length);
        HASH_ADD_KEYPTR(hh, timeline->courses, added->name, length, added);
        if (!HASH_WAS_ADDED(added)) {
            free(added);
            return false;
        }
        timeline->memory.used += sizeof *added + length;
        *course = added;
    }
    timeline->expected = (*course)->hh.next;
    return true;
}

static bool keep(struct timeline *timeline, struct course *course, const bson_iter_t *value) {
    struct allowance *memory = &timeline->memory;
    memory->used -= datum_memory(&course->value);
    course->is_hashed = false;
    bool fits = value_is_number(value) || memory->used <= memory->most;
    if (!fits)
        datum_free(&course->value);
    memory->was_short = memory->was_short || !fits;
    bool ok = !fits || datum_set(&course->value, value);
    memory->used += datum_memory(&course->value);
    return ok;
}

static bool keep_sample(struct timeline *timeline, struct course *course, struct sample sample) {
    bson_t room = BSON_INITIALIZER;
    bson_iter_t value;
    bool ok = sample_to_value(sample, &room, &value) && keep(timeline, course, &value);
    bson_destroy(&room);
    course->is_hashed = sample.kind == SAMPLE_HASH;
    course->hash = sample.integer;
    return ok;
}

static bool changes_to(const struct course *course, struct sample sample) {
    bson_iter_t value;
    return datum_get(&course->value, &value) &&
           !samples_are_equal(sample, course->is_hashed
                                          ? (struct sample){SAMPLE_HASH, .integer = course->hash}
                                          : sample_of(&value));
}

/* `course` is NULL if a later value was carried. */
static bool begin_course(struct timeline *timeline, const char *name, size_t length, int64_t time,
                         struct sample sample, struct course **course) {
    if (!find_course(timeline, name, length, course))
        return false;
    if (!*course || (*course)->time >= time) {
        *course = NULL;
        return true;
    }
    (*course)->time = time;
    (*course)->meter = (struct meter){0};
    if (sample_is_number(sample))
        (void)meter_feed(&(*course)->meter, sample_number(sample));
    return true;
}

bool timeline_carry(struct timeline *timeline, const char *name, size_t length, int64_t time,
                    const bson_iter_t *value) {
    struct course *course;
    return begin_course(timeline, name, length, time, sample_of(value), &course) &&
           (!course || keep(timeline, course, value));
}

bool timeline_carry_sample(struct timeline *timeline, const char *name, int64_t time,
                           struct sample sample) {
    struct course *course;
    return begin_course(timeline, name, strlen(name), time, sample, &course) &&
           (!course || keep_sample(timeline, course, sample));
}

bool timeline_has_value_since(const struct timeline *timeline, const char *name, int64_t time) {
    const struct course *course;
    HASH_FIND_STR(timeline->courses, name, course);
    return course && course->time >= time;
}

bool timeline_add(struct timeline *timeline, const char *name, size_t length,
                  struct point_order order, const bson_iter_t *value) {
    const struct measures *measures = timeline->set->measures;
    struct course *course;
    if (!find_course(timeline, name, length, &course))
        return false;
    if (!course)
        return true;
    bool is_new = measures->set & (STATS_WEIGHTED | 1U << STAT_CHANGES) &&
                  (course->is_hashed || !datum_equals(&course->value, value));
    bool is_change = is_new && (course->is_hashed ? changes_to(course, sample_of(value))
                                                  : datum_memory(&course->value) > 0);
    bool is_counted = measures_have(measures, STAT_INCREASE) && value_is_number(value);
    struct meter_step step = is_counted ? meter_feed(&course->meter, bson_iter_as_double(value))
                                        : (struct meter_step){0};
    struct bucket_aggregate *field;
    if (!hold_until(timeline, course, order.time) ||
        (is_counted && !settle_fall(timeline, course, step.reset, order.time)) ||
        (is_new && !keep(timeline, course, value)) ||
        !bucket_aggregate_at(timeline, course, order.time, &field))
        return false;
    course->time = order.time;
    if (!field)
        return true;
    field->details->increase += step.rise;
    field->details->changes += is_change;
    return bucket_aggregate_add(field, measures, order, value, &timeline->set->current->memory);
}

bool timeline_add_aggregate(struct timeline *timeline, const char *name,
                            const struct tier_aggregate *aggregate, int64_t place, bool *is_exact) {
    struct course *course;
    if (!find_course(timeline, name, strlen(name), &course))
        return false;
    if (!course)
        return true;
    bool is_change = changes_to(course, aggregate->first);
    bool is_counted =
        measures_have(timeline->set->measures, STAT_INCREASE) && aggregate->numbers.count > 0;
    struct meter_step step = {0};
    struct bucket_aggregate *field;
    if (is_counted && !tier_aggregate_feed(aggregate, &course->meter, &step))
        *is_exact = false;
    if (!hold_until(timeline, course, aggregate->first_ms) ||
        (is_counted && !settle_fall(timeline, course, step.reset, place)) ||
        !keep_sample(timeline, course, aggregate->last) ||
        !bucket_aggregate_at(timeline, course, place, &field))
        return false;
    course->time = aggregate->last_ms;
    if (field) {
        field->details->increase += step.rise;
        field->details->changes += is_change;
    }
    return true;
}

bool timeline_is_past(const struct timeline *timeline, int64_t time) {
    return time >= timeline->set->cutoff && timeline->open_falls == 0;
}

bool timeline_finish(struct timeline *timeline) {
    for (struct course *course = timeline->courses; course; course = course->hh.next)
        if (!hold_until(timeline, course, timeline->until) ||
            (course->meter.has_fallen &&
             !settle_fall(timeline, course, fmax(course->meter.fallen_to, 0), INT64_MAX)))
            return false;
    return true;
}

static void free_course(struct course *course) {
    datum_free(&course->value);
    free(course);
}

void timeline_free(struct timeline *timeline) {
    HASH_DESTROY(timeline->courses, free_course);
}
