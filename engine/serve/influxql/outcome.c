#include "engine/serve/influxql/outcome.h"

#include "base/clock.h"
#include "engine/serve/influxql/read/reduce.h"
#include "engine/serve/influxql/transform.h"
#include "schema/expressions/tokens.h"
#include "schema/time/timestamp.h"

#include <math.h>

struct working {
    const struct collector *collector;
    const struct select_plan *plan;
    struct arena *arena;
    struct buffer *trace;
    bool has_input;
};

static void put_in_order(const struct working *working) {
    struct timed *items = trace_items(working->trace);
    size_t count = trace_count(working->trace);
    for (size_t i = 0; working->plan->statement->is_descending && i < count / 2; i++) {
        struct timed held = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = held;
    }
}

static int64_t first_window(const struct working *working, int64_t from) {
    const struct times *times = &working->plan->times;
    int64_t first = trace_items(working->trace)->time;
    /* The bound may lie within the millisecond before. */
    return from == -UNBOUNDED
               ? first
               : MIN_OF(first, window_start(times, from - (times->start_ns % MS_NS != 0)));
}

static bool add_empty_windows(struct working *working) {
    const struct timed *item = trace_items(working->trace);
    const struct timed *past = item + trace_count(working->trace);
    struct buffer all = {0};
    struct time_span span = select_plan_range(working->plan, working->collector->pass->lead);
    bool ok = true;
    for (int64_t start = first_window(working, span.from); ok && start < span.to;
         start = window_end(&working->plan->times, start)) {
        struct timed next = item < past && item->time == start ? *item++ : (struct timed){start};
        ok = (trace_count(&all) <= WINDOWS_MAX + BRACKETS_MAX + 1 ||
              FAIL(working->arena->error, TOO_MANY_WINDOWS, WINDOWS_MAX)) &&
             arena_append(working->arena, &all, &next, sizeof next);
    }
    arena_cut(working->arena, working->trace, 0);
    *working->trace = all;
    return ok;
}

static void draw_line(struct timed *from, const struct timed *to, bool is_whole) {
    double slope = (to->value.number - from->value.number) / (double)(to - from);
    for (struct timed *item = from + 1; item < to; item++) {
        double number = from->value.number + slope * (double)(item - from);
        item->value = number_value(is_whole ? trunc(number) : number);
    }
}

/* As in InfluxDB, it has the kind of the values. */
static struct value filler_for(enum value_kind kind, double number) {
    return kind == VALUE_TEXT ? text_value("")
                              : (struct value){kind, .number = kind == VALUE_NUMBER ? number : 0};
}

static void fill_gaps(const struct working *working, enum value_kind kind, bool is_count) {
    const struct statement *statement = working->plan->statement;
    enum fill fill = is_count && statement->fill == FILL_NULL ? FILL_NUMBER : statement->fill;
    struct timed *items = trace_items(working->trace);
    struct timed *known = NULL;
    for (struct timed *item = items; item < items + trace_count(working->trace); item++) {
        if (item->value.kind != VALUE_NONE) {
            if (fill == FILL_LINEAR && known && known->value.kind == VALUE_NUMBER &&
                item->value.kind == VALUE_NUMBER)
                draw_line(known, item, is_count);
            known = item;
        } else if (item->time < working->collector->known_from) {
            known = NULL;
        } else if (fill == FILL_NUMBER) {
            item->value =
                filler_for(kind, is_count ? trunc(statement->fill_number) : statement->fill_number);
        } else if (fill == FILL_PREVIOUS && known) {
            item->value = known->value;
        }
    }
}

/* Grafana shows no messages, so only an error keeps a total that is too low from looking right. */
static bool refuse_unknown(const struct working *working, const struct node *node) {
    char time[TIMESTAMP_TEXT_SIZE];
    timestamp_format(working->collector->known_from, time);
    return FAIL(working->arena->error,
                "%s() needs points that are no longer kept; begin the range at %s or later%s",
                node->text, time, working->plan->times.every ? "" : ", or group by time");
}

static void drop_unknown_windows(const struct working *working) {
    const struct times *times = &working->plan->times;
    struct timed *items = trace_items(working->trace);
    size_t count = trace_count(working->trace);
    size_t unknown = 0;
    while (unknown < count &&
           window_start(times, items[unknown].time) < working->collector->known_from)
        unknown++;
    if (unknown > 0)
        memmove(items, items + unknown, (count - unknown) * sizeof *items);
    arena_cut(working->arena, working->trace, (count - unknown) * sizeof *items);
}

/* `taker` is the transform around the node, if there is one. */
static bool work_out(struct working *working, const struct node *node, enum function taker) {
    bool lacks_points = working->collector->known_from > -UNBOUNDED;
    const struct select_plan *plan = working->plan;
    enum function function = node ? function_of(node) : CALL_NONE;
    if (node && function_transforms(function)) {
        if (function == CALL_CUMULATIVE_SUM && lacks_points)
            return refuse_unknown(working, node);
        if (!work_out(working, node->left, function))
            return false;
        size_t count =
            transform(&plan->times, node, trace_items(working->trace), trace_count(working->trace));
        arena_cut(working->arena, working->trace, count * sizeof(struct timed));
        return true;
    }
    if (!(function == CALL_NONE ? reduce_nothing(working->collector, node, taker, working->trace)
                                : reduce(working->collector, node, working->trace)))
        return false;
    working->has_input = working->trace->size > 0;
    if (lacks_points && function != CALL_NONE && function != CALL_LAST) {
        if (!plan->times.every)
            return refuse_unknown(working, node);
        drop_unknown_windows(working);
    }
    bool fills = working->trace->size > 0 && plan->times.every &&
                 plan->statement->fill != FILL_NONE && function < CALL_DISTINCT;
    enum value_kind kind = fills ? trace_items(working->trace)->value.kind : VALUE_NONE;
    if (fills && !add_empty_windows(working))
        return false;
    put_in_order(working);
    if (fills)
        fill_gaps(working, kind, function == CALL_COUNT);
    return true;
}

bool outcome_of(const struct collector *collector, const struct call *call, struct buffer *trace,
                bool *has_input) {
    struct point_reader *reader = collector->reader;
    struct working working = {collector, reader->plan, &reader->task->arena, trace};
    bool ok = work_out(&working, call->node, CALL_NONE);
    *has_input = *has_input || working.has_input;
    return ok;
}
