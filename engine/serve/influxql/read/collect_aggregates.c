/* Adds a device to the aggregates of its series. */
#include "engine/serve/influxql/plan/conditions.h"
#include "engine/serve/influxql/read/collector.h"
#include "schema/values/selection.h"

struct adding {
    struct collector *collector;
    struct task *task;
    const struct select_plan *plan;
    struct window_aggregates own;     /* of the device, as its query may begin again */
    struct window_aggregates *target; /* of buckets */
    struct window *window;            /* that the last point was in */
    int64_t window_end;
    int64_t latest_time;
    bool has_booleans;
    struct timed *extreme;  /* whose time is sought */
    int64_t extreme_bucket; /* the first that has it, or UNBOUNDED */
};

static void start_over(void *context) {
    struct adding *adding = context;
    window_aggregates_clear(&adding->own);
    adding->window = NULL;
}

static bool begin(void *adding, const struct answer *answer) {
    (void)answer;
    start_over(adding);
    return true;
}

static void merge_value(struct window_aggregate *aggregate, struct timed timed) {
    struct window_aggregate one = window_aggregate_of(timed);
    if (timed.value.kind != VALUE_NONE)
        window_aggregate_merge(aggregate, &one);
}

/* A last text is mostly replaced by the next point's, so it is kept only when its window ends. */
static bool add_value(const struct adding *adding, size_t slot, struct timed timed) {
    struct window_aggregate *aggregate =
        &adding->window->aggregates[slot - first_field(adding->plan)];
    struct value *first = &aggregate->chosen[CALL_FIRST].value;
    struct value *last = &aggregate->chosen[CALL_LAST].value;
    struct buffer *held = &adding->collector->traces[slot];
    merge_value(aggregate, timed);
    if (timed.value.kind != VALUE_TEXT)
        return true;
    if (last->kind == VALUE_TEXT && last->text == timed.value.text) {
        arena_cut(&adding->task->arena, held, 0);
        if (!arena_append(&adding->task->arena, held, last->text, strlen(last->text) + 1))
            return false;
        last->text = (const char *)held->data;
    }
    return first->kind != VALUE_TEXT || first->text != timed.value.text ||
           task_keep(adding->task, first);
}

static bool end_window(struct adding *adding) {
    bool ok = true;
    for (size_t slot = first_field(adding->plan); adding->window && slot < adding->plan->kept_to;
         slot++) {
        ok = ok &&
             task_keep(adding->task, &adding->window->aggregates[slot - first_field(adding->plan)]
                                          .chosen[CALL_LAST]
                                          .value);
        arena_cut(&adding->task->arena, &adding->collector->traces[slot], 0);
    }
    adding->window = NULL;
    return ok;
}

static bool enter_window(struct adding *adding, int64_t time) {
    const struct times *times = &adding->plan->times;
    if (adding->window && time < adding->window_end)
        return true;
    adding->window_end = window_end(times, time);
    return end_window(adding) &&
           (adding->window = window_aggregates_window(&adding->own, window_start(times, time)));
}

static bool add_point(void *context, int64_t time, const struct value *point, bool *has_enough) {
    struct adding *adding = context;
    const struct select_plan *plan = adding->plan;
    if (!enter_window(adding, time))
        return false;
    for (size_t slot = first_field(adding->plan); slot < plan->kept_to; slot++)
        if (adding->collector->pass->reads[slot] &&
            !add_value(adding, slot, (struct timed){time, point[slot]}))
            return false;
    *has_enough = collector_points_wanted(plan) == 1 && adding->window->aggregates[0].values > 0;
    return true;
}

static struct timed timed_at(const struct column_run *run, const struct column *column,
                             size_t index) {
    return (struct timed){.time = run->times[run->first + index],
                          .value = number_value(column->numbers[run->first + index])};
}

/* For a column of numbers alone. The times of the extremes are looked up only if they count. */
static void add_numbers(const struct adding *adding, struct window_aggregate *aggregate,
                        const struct column_run *run, const struct column *column,
                        const uint8_t *holds, size_t first, size_t past) {
    double chosen[COLUMN_RUN_MAX];
    const double *numbers = column->numbers + run->first;
    size_t count = 0;
    for (size_t i = first; i < past; i++) {
        chosen[count] = numbers[i];
        count += holds[i];
    }
    if (count == 0)
        return;
    struct aggregate all = aggregate_of(chosen, count);
    struct window_aggregate more = {.values = all.count, .numbers = all.count, .sum = all.sum};
    while (!holds[first])
        first++;
    while (!holds[past - 1])
        past--;
    more.chosen[CALL_FIRST] = timed_at(run, column, first);
    more.chosen[CALL_LAST] = timed_at(run, column, past - 1);
    for (enum function function = CALL_MIN; function <= CALL_MAX; function++) {
        double extreme = function == CALL_MIN ? all.min : all.max;
        size_t at = first;
        while (adding->plan->is_selector && at + 1 < past && !(holds[at] && numbers[at] == extreme))
            at++;
        more.chosen[function] =
            (struct timed){.time = run->times[run->first + at], .value = number_value(extreme)};
    }
    window_aggregate_merge(aggregate, &more);
}

static void add_column(const struct adding *adding, size_t slot, const struct column_run *run,
                       const uint8_t *holds, size_t first, size_t past) {
    const struct column *column = run->columns[slot];
    struct window_aggregate *aggregate =
        &adding->window->aggregates[slot - first_field(adding->plan)];
    if (column->number_count == run->page_count) {
        add_numbers(adding, aggregate, run, column, holds, first, past);
        return;
    }
    for (size_t i = first; i < past; i++) {
        struct timed timed = timed_at(run, column, i);
        uint8_t type = column->types[run->first + i];
        timed.value.kind = type == BSON_TYPE_BOOL ? VALUE_BOOLEAN : VALUE_NUMBER;
        if (holds[i] && type != 0)
            merge_value(aggregate, timed);
    }
}

static bool add_run(void *context, const struct column_run *run, const uint8_t *holds) {
    struct adding *adding = context;
    const int64_t *run_times = run->times + run->first;
    const struct column_page times = {.count = run->count,
                                      .times = (int64_t *)run_times,
                                      .time_min = run->count > 0 ? run_times[0] : 0,
                                      .time_max = run->count > 0 ? run_times[run->count - 1] : 0};
    for (size_t first = 0, past; first < run->count; first = past) {
        past = first + 1;
        if (!holds[first])
            continue;
        if (!enter_window(adding, times.times[first]))
            return false;
        past = column_page_seek(&times, past, run->count, adding->window_end);
        for (size_t slot = first_field(adding->plan); slot < adding->plan->kept_to; slot++)
            if (adding->collector->pass->reads[slot] && run->columns[slot])
                add_column(adding, slot, run, holds, first, past);
    }
    return true;
}

/* NULL for a field that the pass does not read. */
static struct window_aggregate *window_aggregate_named(const struct adding *adding,
                                                       struct window *window, const char *name) {
    const struct named_field *field = binding_find(&adding->plan->binding, name, strlen(name));
    return field && field->slot < adding->plan->kept_to &&
                   adding->collector->pass->reads[field->slot]
               ? &window->aggregates[field->slot - first_field(adding->plan)]
               : NULL;
}

static bool add_element(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    struct adding *adding = context;
    struct window *window =
        window_aggregates_window(&adding->own, window_start(&adding->plan->times, 0));
    struct window_aggregate *aggregate =
        window ? window_aggregate_named(adding, window, name) : NULL;
    struct timed timed = {adding->latest_time, value_from_bson(value)};
    if (!window || (aggregate && !task_keep(adding->task, &timed.value)))
        return false;
    if (aggregate)
        merge_value(aggregate, timed);
    return true;
}

static bool add_latest(void *context, const struct latest_value *latest) {
    struct adding *adding = context;
    adding->latest_time = latest->time;
    return selection_visit(&(struct selection){NULL, true, add_element, adding}, latest->name,
                           strlen(latest->name), latest->value);
}

static bool read_end(struct task *task, const struct timed_datum *end, struct timed *timed) {
    bson_iter_t value;
    if (datum_get(&end->value, &value))
        *timed = (struct timed){end->order.time, value_from_bson(&value)};
    return task_keep(task, &timed->value);
}

static bool add_field(struct task *task, struct window_aggregate *aggregate,
                      const struct bucket_aggregate *field, int64_t time) {
    const struct aggregate *numbers = &field->numbers;
    const struct bucket_aggregate_details *details = field->details;
    struct window_aggregate more = {details ? details->values : 0, numbers->count, numbers->sum};
    if (numbers->count > 0) {
        more.chosen[CALL_MIN] = (struct timed){time, number_value(numbers->min)};
        more.chosen[CALL_MAX] = (struct timed){time, number_value(numbers->max)};
    }
    if (details && !(read_end(task, &details->first, &more.chosen[CALL_FIRST]) &&
                     read_end(task, &details->last, &more.chosen[CALL_LAST])))
        return false;
    window_aggregate_merge(aggregate, &more);
    return true;
}

static bool add_bucket(void *context, int64_t time, const struct bucket *bucket,
                       const struct measures *measures) {
    (void)time, (void)measures;
    struct adding *adding = context;
    const struct times *times = &adding->plan->times;
    int64_t start = times->every ? bucket->start : window_start(times, 0);
    struct window *window = window_aggregates_window(adding->target, start);
    for (const struct bucket_aggregate *field = bucket->fields; window && field;
         field = field->next) {
        struct window_aggregate *aggregate = window_aggregate_named(adding, window, field->name);
        if (aggregate && !add_field(adding->task, aggregate, field, start))
            return false;
    }
    return window != NULL;
}

typedef bool bucket_taker(void *, int64_t, const struct bucket *, const struct measures *);

static bool give_buckets(struct adding *adding, const struct query_sources *sources,
                         const struct subject *subject, struct request request,
                         bucket_taker *take) {
    struct answer answer;
    do {
        if (!task_ask(adding->task, sources, subject->id, &request,
                      &(struct answer_sink){.context = adding, .bucket = take}, &answer))
            return false;
        request.range.low = answer.cutoff;
    } while (answer.next[0]);
    return true;
}

static bool lacks_a_field(const struct adding *adding) {
    const struct window *window = adding->own.windows;
    for (size_t slot = first_field(adding->plan); window && slot < adding->plan->kept_to; slot++)
        if (adding->collector->pass->reads[slot] &&
            window->aggregates[slot - first_field(adding->plan)].values == 0)
            return true;
    return !window;
}

static bool ask_latest(struct adding *adding, const struct query_sources *sources,
                       const struct subject *subject) {
    struct request request = adding->collector->request;
    struct answer answer;
    if (!task_ask(adding->task, sources, subject->id, &request,
                  &(struct answer_sink){adding, begin, .latest = add_latest}, &answer))
        return false;
    if (!subject->location.has_rollups || !lacks_a_field(adding))
        return true;

    request.range.kind = BY_BUCKET;
    start_over(adding);
    return give_buckets(adding, sources, subject, request, add_bucket);
}

static struct request stream_for(const struct adding *adding) {
    const struct request *asked = &adding->collector->request;
    return task_request(adding->task, BY_TIME, asked->range.low, asked->range.high, asked->fields);
}

static bool find_extreme(void *context, int64_t time, const struct value *point, bool *is_found) {
    const struct adding *adding = context;
    *is_found =
        value_order(value_unquoted(point[first_field(adding->plan)]), adding->extreme->value) == 0;
    adding->extreme->time = *is_found ? time : adding->extreme->time;
    return true;
}

static bool note_extreme_bucket(void *context, int64_t time, const struct bucket *bucket,
                                const struct measures *measures) {
    (void)measures;
    struct adding *adding = context;
    double extreme = adding->extreme->value.number;
    const char *name = adding->plan->calls->inner->left->text;
    const struct bucket_aggregate *field = bucket_find_field(bucket, name, strlen(name));
    if (field && (field->numbers.min == extreme || field->numbers.max == extreme))
        adding->extreme_bucket = MIN_OF(adding->extreme_bucket, time);
    return true;
}

/* Where its point is gone, the start of its bucket in the rollups must do. It finds the day first.
 */
static bool date_by_bucket(struct adding *adding, const struct query_sources *sources,
                           const struct subject *subject, int64_t ring_from) {
    static const int64_t SPANS[] = {DAY_MS, SECOND_MS};
    struct request request = adding->collector->request;
    for (size_t i = 0; i < COUNT_OF(SPANS); i++) {
        request.range.every = SPANS[i];
        adding->extreme_bucket = UNBOUNDED;
        if (!give_buckets(adding, sources, subject, request, note_extreme_bucket))
            return false;
        if (adding->extreme_bucket >= ring_from)
            return true;
        request.range.first_low = request.range.low =
            MAX_OF(request.range.low, adding->extreme_bucket);
        request.range.high = MIN_OF(request.range.high, adding->extreme_bucket + DAY_MS);
    }
    adding->extreme->time = request.range.low;
    return true;
}

/* A lone min() or max() is shown with its time, which buckets do not have. */
static bool date_extreme(struct adding *adding, const struct query_sources *sources,
                         const struct subject *subject) {
    enum function function = adding->plan->calls->function;
    const struct window *best = adding->collector->aggregates.windows;
    if (!adding->plan->is_selector || adding->plan->times.every || function > CALL_MAX ||
        !adding->own.windows)
        return true;
    struct timed *extreme = adding->extreme = &adding->own.windows->aggregates[0].chosen[function];
    if (extreme->value.kind != VALUE_NUMBER ||
        (best && best->aggregates[0].numbers > 0 &&
         value_order(extreme->value, best->aggregates[0].chosen[function].value) ==
             (function == CALL_MIN ? 1 : -1)))
        return true;
    struct request stream = stream_for(adding);

    stream.limit = 1;
    /* Its value is known, whatever the ring lacks. */
    int64_t known_from = adding->task->known_from;
    adding->task->known_from = -UNBOUNDED;
    bool ok = point_reader_run(adding->collector->reader, sources, subject, &stream,
                               &(struct point_taker){.context = adding,
                                                     .take = find_extreme,
                                                     .sought = &extreme->value.number}) &&
              (adding->task->known_from == -UNBOUNDED ||
               date_by_bucket(adding, sources, subject, adding->task->known_from));
    adding->task->known_from = known_from;
    return ok;
}

static bool note_boolean(void *context, const struct latest_value *latest) {
    struct adding *adding = context;
    adding->has_booleans = adding->has_booleans || BSON_ITER_HOLDS_BOOL(latest->value);
    return true;
}

static bool add_booleans(void *context, int64_t time, const struct value *point, bool *has_enough) {
    struct adding *adding = context;
    *has_enough = false;
    for (size_t slot = first_field(adding->plan); slot < adding->plan->kept_to; slot++) {
        struct timed timed = {time, point[slot]};
        if (timed.value.kind != VALUE_BOOLEAN)
            continue;
        struct window *window =
            window_aggregates_window(&adding->own, window_start(&adding->plan->times, time));
        if (!window)
            return false;
        window_aggregate_merge(&window->aggregates[slot - first_field(adding->plan)],
                               &(struct window_aggregate){.chosen = {timed, timed}});
    }
    return true;
}

static bool lacks_numbers(const struct adding *adding) {
    for (const struct call *call = adding->plan->calls; call; call = call->next) {
        const struct window *window = adding->own.windows;
        if (call->pass != adding->collector->pass || call->function > CALL_MAX)
            continue;
        while (window &&
               window->aggregates[call->inner->left->slot - first_field(adding->plan)].numbers == 0)
            window = window->hh.next;
        if (!window)
            return true;
    }
    return false;
}

/* Buckets have no least and greatest of booleans, so those come from the points. */
static bool ask_booleans(struct adding *adding, const struct query_sources *sources,
                         const struct subject *subject) {
    if (!lacks_numbers(adding))
        return true;
    struct request stream = stream_for(adding);
    struct request latest =
        task_request(adding->task, BY_LATEST, stream.range.low, stream.range.high, stream.fields);
    struct answer answer;
    if (subject->location.has_rollups)
        latest = task_request(adding->task, BY_LATEST, -UNBOUNDED, UNBOUNDED, stream.fields);
    return task_ask(adding->task, sources, subject->id, &latest,
                    &(struct answer_sink){.context = adding, .latest = note_boolean}, &answer) &&
           (!adding->has_booleans ||
            point_reader_run(adding->collector->reader, sources, subject, &stream,
                             &(struct point_taker){.context = adding, .take = add_booleans}));
}

static bool ask(struct adding *adding, const struct query_sources *sources,
                const struct subject *subject) {
    struct collector *collector = adding->collector;
    if (collector->pass->kind == PASS_LATEST)
        return ask_latest(adding, sources, subject);
    /* Buckets come only once the query cannot begin again, and only extremes need a second look. */
    if (collector->pass->kind == PASS_BUCKETS &&
        !(collector->pass->functions & (1U << CALL_MIN | 1U << CALL_MAX)))
        adding->target = &collector->aggregates;
    if (collector->pass->kind == PASS_BUCKETS)
        return give_buckets(adding, sources, subject, collector->request, add_bucket) &&
               date_extreme(adding, sources, subject) && ask_booleans(adding, sources, subject);
    return point_reader_run(
               collector->reader, sources, subject, &collector->request,
               &(struct point_taker){
                   .context = adding,
                   .begin = start_over,
                   .take = add_point,
                   .take_run = collector_points_wanted(adding->plan) == 1 ? NULL : add_run}) &&
           end_window(adding);
}

bool collect_aggregates(struct collector *collector, const struct query_sources *sources,
                        const struct subject *subject) {
    struct adding adding = {.collector = collector,
                            .task = collector->reader->task,
                            .plan = collector->reader->plan,
                            .own = {.arena = collector->aggregates.arena,
                                    .field_count = collector->aggregates.field_count}};
    adding.target = &adding.own;
    bool ok = ask(&adding, sources, subject) &&
              window_aggregates_merge(&collector->aggregates, &adding.own);
    window_aggregates_clear(&adding.own);
    return ok;
}
