#include "engine/serve/influxql/read/reduce.h"

#include "base/clock.h"
#include "engine/serve/influxql/read/top.h"
#include "schema/expressions/evaluate.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *left, const void *right) {
    const struct timed *a = left;
    const struct timed *b = right;
    int order = value_order(a->value, b->value);
    return order ? order : (a->time > b->time) - (a->time < b->time);
}

static int by_time(const void *left, const void *right) {
    const struct timed *a = left;
    const struct timed *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : by_value(a, b);
}

static double deviation(const struct timed *items, size_t count) {
    double mean = 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        mean += (items[i].value.number - mean) / (double)(i + 1);
    for (size_t i = 0; i < count; i++)
        squares += (items[i].value.number - mean) * (items[i].value.number - mean);
    return count > 1 ? sqrt(squares / (double)(count - 1)) : NAN;
}

/* The items are sorted by value. Returns how many are left. */
static size_t drop_repeats(struct timed *items, size_t count) {
    size_t kept = 1;
    for (size_t i = 1; i < count; i++)
        if (value_order(items[kept - 1].value, items[i].value) != 0)
            items[kept++] = items[i];
    qsort(items, kept, sizeof *items, by_time);
    return kept;
}

/* The items are sorted by value. Ties go as in InfluxDB: to true, to the least of values that come
 * once, and else to the one that came first. */
static struct value find_mode(const struct timed *items, size_t count) {
    const struct timed *best = items;
    size_t most = 0;
    for (size_t first = 0, past = 0; first < count; first = past) {
        while (past < count && value_order(items[first].value, items[past].value) == 0)
            past++;
        bool wins_tie = items[first].value.kind == VALUE_BOOLEAN ||
                        (most > 1 && items[first].time < best->time);
        if (past - first > most || (past - first == most && wins_tie)) {
            best = &items[first];
            most = past - first;
        }
    }
    return best->value;
}

/* Puts the results in place of the first items, and returns how many they are. */
static size_t reduce_window(const struct node *node, enum function function, struct timed *items,
                            size_t count) {
    if (function == CALL_STDDEV) {
        items->value = number_value(deviation(items, count));
        return 1;
    }
    if (function <= CALL_SPREAD && node->left->kind != NODE_CALL) {
        struct window_aggregate aggregate = {0};
        for (size_t i = 0; i < count; i++) {
            struct window_aggregate one = window_aggregate_of(items[i]);
            window_aggregate_merge(&aggregate, &one);
        }
        *items = window_aggregate_result(&aggregate, function);
        return 1;
    }
    qsort(items, count, sizeof *items, by_value);
    if (function == CALL_PERCENTILE) {
        double rank = floor((double)count * node->right->number / 100 + 0.5);
        if (!(rank >= 1 && rank <= (double)count))
            return 0;
        *items = items[(size_t)rank - 1];
    } else if (function == CALL_MEDIAN) {
        double low = items[(count - 1) / 2].value.number;
        items->value = number_value(low + (items[count / 2].value.number - low) / 2);
    } else if (function == CALL_MODE) {
        items->value = find_mode(items, count);
    } else if (function == CALL_COUNT) {
        items->value = number_value((double)drop_repeats(items, count));
    }
    return function == CALL_DISTINCT ? drop_repeats(items, count) : 1;
}

static int64_t time_shown(const struct select_plan *plan, int64_t start, int64_t own) {
    return plan->is_selector && !plan->times.every ? own : start;
}

static size_t reduce_windows(const struct select_plan *plan, const struct node *node,
                             struct timed *items, size_t count) {
    enum function function = function_of(node);
    size_t made = 0;
    for (size_t first = 0, past = 0; first < count; first = past) {
        int64_t start = window_start(&plan->times, items[first].time);
        int64_t end = window_end(&plan->times, items[first].time);
        while (past < count && items[past].time < end)
            past++;
        size_t results = reduce_window(node, function, items + first, past - first);
        for (size_t i = first; i < first + results; i++)
            items[made++] = (struct timed){time_shown(plan, start, items[i].time), items[i].value};
    }
    return made;
}

static double area_between(struct timed a, struct timed b) {
    return (a.value.number + b.value.number) / 2 * (double)(b.time - a.time);
}

/* Of straight lines between the points. As in InfluxDB, windows without a point count to the next
 * that has one, and the time is 0 without windows. */
static size_t integrate(const struct times *times, double unit_ms, struct timed *items,
                        size_t count) {
    struct timed before = items[0];
    int64_t start = times->every ? window_start(times, before.time) : 0;
    int64_t end = window_end(times, before.time);
    double area = 0;
    size_t made = 0;
    for (size_t i = 1; i < count; i++) {
        struct timed item = items[i];
        if (item.time >= end) {
            double slope =
                (item.value.number - before.value.number) / (double)(item.time - before.time);
            struct timed edge = {
                end, number_value(before.value.number + slope * (double)(end - before.time))};
            items[made++] =
                (struct timed){start, number_value((area + area_between(before, edge)) / unit_ms)};
            before = edge;
            area = 0;
            start = window_start(times, item.time);
            end = window_end(times, item.time);
        }
        area += area_between(before, item);
        before = item;
    }
    if (before.time != start)
        items[made++] = (struct timed){start, number_value(area / unit_ms)};
    return made;
}

bool reduce_nothing(const struct collector *collector, const struct node *field,
                    enum function function, struct buffer *trace) {
    const struct buffer *all = &collector->traces[field ? field->slot : 0];
    for (size_t i = 0; i < trace_count(all); i++) {
        struct timed item = trace_items(all)[i];
        item.value = value_converted(item.value, field ? field->conversion : AS_STORED);
        if (!function_takes(function, item.value.kind))
            item.value = value_unquoted(item.value);
        if (function_takes(function, item.value.kind) &&
            !arena_append(&collector->reader->task->arena, trace, &item, sizeof item))
            return false;
    }
    return true;
}

static bool reduce_aggregates(const struct collector *collector, const struct node *node,
                              struct buffer *trace) {
    enum function function = function_of(node);
    for (const struct window *window = collector->aggregates.windows; window;
         window = window->hh.next) {
        struct timed result = window_aggregate_result(
            &window->aggregates[node->left->slot - first_field(collector->reader->plan)], function);
        result.time = time_shown(collector->reader->plan, window->start, result.time);
        if (result.value.kind != VALUE_NONE &&
            !arena_append(&collector->reader->task->arena, trace, &result, sizeof result))
            return false;
    }
    return true;
}

bool reduce(const struct collector *collector, const struct node *node, struct buffer *trace) {
    if (collector->pass->kind != PASS_TRACES)
        return reduce_aggregates(collector, node, trace);
    const struct select_plan *plan = collector->reader->plan;
    const struct node *field = node->left->kind == NODE_CALL ? node->left->left : node->left;
    if (!reduce_nothing(collector, field, function_of(node), trace))
        return false;
    size_t count = trace_count(trace);
    if (function_picks(function_of(node))) {
        if (!top_pick(collector, node, trace_items(trace), &count))
            return false;
    } else if (count > 0 && function_of(node) == CALL_INTEGRAL)
        count =
            integrate(&plan->times, node->right ? (double)node->right->integer / MS_NS : SECOND_MS,
                      trace_items(trace), count);
    else
        count = reduce_windows(plan, node, trace_items(trace), count);
    arena_cut(&collector->reader->task->arena, trace, count * sizeof(struct timed));
    return true;
}
