#include "engine/query/statistics/timeline.h"
#include "engine/query/statistics/counting.h"
#include "schema/values/marker.h"

#include <stdlib.h>

struct course {
    int64_t time; /* of the last value */
    int64_t seq;  /* of that, while it is carried */
    bool has_ended;
    struct datum value;
    bool is_hashed; /* so that stands for a value that a tier does not keep */
    int64_t hash;
    struct counting counting;
    bool is_awaited; /* its doubt is among the open ones */
    UT_hash_handle hh;
    char name[];
};

/* `field` is NULL for a time or a field that is left out. */
static bool bucket_aggregate_at(struct timeline *timeline, const struct course *course,
                                int64_t time, struct bucket_aggregate **field) {
    *field = NULL;
    return time < timeline->from || time >= timeline->to ||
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
    if (!(set->measures->set & STATS_WEIGHTED) || course->has_ended ||
        !datum_get(&course->value, &value))
        return true;
    end = MIN_OF(MIN_OF(end, timeline->until), course->time + timeline->hold_ms);
    for (int64_t at = MAX_OF(course->time, timeline->from), next; at < end; at = next) {
        const struct time_range *time_range = time_range_at(timeline->time_ranges, at);
        int64_t place =
            time_range->tier ? time_range_place(timeline->time_ranges, time_range, at) : at;
        struct bucket_aggregate *field;
        if (!bucket_aggregate_at(timeline, course, place, &field))
            return false;
        if (place >= MAX_OF(timeline->from, set->cutoff))
            break;
        int64_t bucket_end = place < timeline->from ? timeline->from : set->until;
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

struct following {
    struct timeline *timeline;
    struct course *course;
};

static bool add_step(void *context, int64_t time, double increase, double delta) {
    const struct following *following = context;
    struct bucket_aggregate *field;
    if (!bucket_aggregate_at(following->timeline, following->course, time, &field))
        return false;
    if (field) {
        field->details->has_step = true;
        field->details->increase += increase;
        field->details->delta += delta;
    }
    return true;
}

static struct step_sink sink_of(struct following *following) {
    return (struct step_sink){.add = add_step, .context = following};
}

static bool counts(const struct timeline *timeline) {
    return timeline->set->measures->set & STATS_OF_STEPS;
}

static int64_t end_of_buckets(const struct timeline *timeline) {
    return MIN_OF(timeline->set->cutoff, timeline->to);
}

static void note_doubt(struct timeline *timeline, struct course *course) {
    const struct counting *counting = &course->counting;
    timeline->open_doubts -= course->is_awaited;
    course->is_awaited =
        counting->doubted_count > 0 && counting->doubted->time < end_of_buckets(timeline);
    timeline->open_doubts += course->is_awaited;
}

static bool count_number(struct timeline *timeline, struct course *course, int64_t time,
                         double number) {
    bool ok = counting_add(&course->counting, time, number,
                           sink_of(&(struct following){timeline, course}));
    note_doubt(timeline, course);
    return ok;
}

static bool stop_counting(struct timeline *timeline, struct course *course) {
    bool ok = counting_finish(&course->counting, sink_of(&(struct following){timeline, course}));
    note_doubt(timeline, course);
    return ok;
}

static bool end_value(struct timeline *timeline, struct course *course, int64_t time) {
    bool ok = hold_until(timeline, course, time);
    course->has_ended = true;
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
        added->counting.rule = counter_rules_find(timeline->counters, added->name);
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
static bool begin_course(struct timeline *timeline, const char *name, size_t length,
                         struct point_order order, struct course **course) {
    if (!find_course(timeline, name, length, course))
        return false;
    if (!*course || (*course)->time >= order.time) {
        *course = NULL;
        return true;
    }
    (*course)->time = order.time;
    (*course)->seq = order.seq;
    (*course)->counting.meter = (struct meter){0};
    return true;
}

bool timeline_carry(struct timeline *timeline, const char *name, size_t length,
                    struct point_order order, const bson_iter_t *value) {
    struct course *course;
    double number;
    return begin_course(timeline, name, length, order, &course) &&
           (!course || (keep(timeline, course, value) &&
                        (!value_as_number(value, &number) ||
                         count_number(timeline, course, order.time, number))));
}

bool timeline_carry_sample(struct timeline *timeline, const char *name, int64_t time,
                           struct sample sample) {
    struct course *course;
    return begin_course(timeline, name, strlen(name), (struct point_order){.time = time},
                        &course) &&
           (!course || keep_sample(timeline, course, sample));
}

bool timeline_carry_meter(struct timeline *timeline, const char *name, int64_t time,
                          struct meter meter, double number) {
    struct course *course;
    if (!find_course(timeline, name, strlen(name), &course))
        return false;
    if (!course)
        return true;
    struct counting *counting = &course->counting;
    /* A late number may not be folded yet. */
    if (course->time > time && counting->meter.has_begun)
        (void)meter_feed(&meter, counting->rule, counting->last_number);
    else
        counting->last_number = number;
    counting->meter = meter;
    return true;
}

void timeline_carry_end(struct timeline *timeline, const char *name, int64_t time) {
    struct course *course;
    HASH_FIND_STR(timeline->courses, name, course);
    if (course && course->time <= time)
        course->has_ended = true;
}

void timeline_carry_marker(struct timeline *timeline, struct point_order order,
                           const uint8_t *row) {
    for (struct course *course = timeline->courses; course; course = course->hh.next) {
        if (!point_order_is_before((struct point_order){course->time, course->seq}, order))
            continue;
        course->has_ended = course->has_ended || marker_ends(row, course->name);
        if (row_is_merged(row))
            course->counting.meter = (struct meter){0};
    }
}

int64_t timeline_carried_from(const struct timeline *timeline) {
    int64_t from = UNBOUNDED;
    for (const struct course *course = timeline->courses; course; course = course->hh.next)
        from = MIN_OF(from, course->time);
    return from;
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
    double number;
    /* A step belongs to the time before its number, if any has passed since the last value. */
    int64_t step_time = order.time - (course->time < order.time);
    struct bucket_aggregate *field;
    if (!hold_until(timeline, course, order.time) ||
        (counts(timeline) && value_as_number(value, &number) &&
         !count_number(timeline, course, step_time, number)) ||
        (is_new && !keep(timeline, course, value)) ||
        !bucket_aggregate_at(timeline, course, order.time, &field))
        return false;
    course->time = order.time;
    course->has_ended = false;
    if (!field)
        return true;
    field->details->changes += is_change;
    return bucket_aggregate_add(field, measures, order, value, &timeline->set->current->memory);
}

bool timeline_add_marker(struct timeline *timeline, const uint8_t *row) {
    for (struct course *course = timeline->courses; course; course = course->hh.next)
        if ((row_is_merged(row) && !stop_counting(timeline, course)) ||
            (marker_ends(row, course->name) && !end_value(timeline, course, row_time(row))))
            return false;
    return true;
}

static bool follow_marks(struct timeline *timeline, struct course *course,
                         struct edge_marks marks) {
    return (!marks.has_end || end_value(timeline, course, marks.end_ms)) &&
           (!marks.has_merge || stop_counting(timeline, course));
}

static bool count_aggregate(struct timeline *timeline, struct course *course,
                            const struct tier_aggregate *aggregate, int64_t place, bool *is_exact) {
    bool closes_bucket = aggregate->first_ms == place && course->time < place &&
                         sample_as_number(aggregate->first, &(double){0});
    bool ok = count_number(timeline, course, place - closes_bucket, aggregate->first_number) &&
              counting_add_rest(&course->counting, place, aggregate,
                                sink_of(&(struct following){timeline, course}), is_exact);
    note_doubt(timeline, course);
    return ok;
}

bool timeline_add_aggregate(struct timeline *timeline, const char *name,
                            const struct tier_aggregate *aggregate, int64_t place, bool *is_exact) {
    struct course *course;
    if (!find_course(timeline, name, strlen(name), &course) ||
        (course && !follow_marks(timeline, course, aggregate->lead)))
        return false;
    if (!course || aggregate->values == 0)
        return true;
    bool is_change = changes_to(course, aggregate->first);
    struct bucket_aggregate *field;
    if (!hold_until(timeline, course, aggregate->first_ms) ||
        (counts(timeline) && aggregate->numbers.count > 0 &&
         !count_aggregate(timeline, course, aggregate, place, is_exact)) ||
        !keep_sample(timeline, course, aggregate->last) ||
        !bucket_aggregate_at(timeline, course, place, &field))
        return false;
    course->time = aggregate->last_ms;
    course->has_ended = false;
    if (field)
        field->details->changes += is_change;
    return follow_marks(timeline, course, aggregate->tail);
}

bool timeline_is_past(const struct timeline *timeline, int64_t time) {
    return time - counts(timeline) >= end_of_buckets(timeline) && timeline->open_doubts == 0;
}

bool timeline_finish(struct timeline *timeline) {
    for (struct course *course = timeline->courses; course; course = course->hh.next)
        if (!hold_until(timeline, course, timeline->until) || !stop_counting(timeline, course))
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
