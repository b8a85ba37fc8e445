#include "engine/serve/influxql/read/window_aggregates.h"
#include "schema/expressions/evaluate.h"

#include <stdlib.h>

struct window_aggregate window_aggregate_of(struct timed timed) {
    struct value value = value_unquoted(timed.value);
    bool is_number = value.kind == VALUE_NUMBER;
    struct timed ordered =
        value.kind == VALUE_TEXT ? (struct timed){0} : (struct timed){timed.time, value};
    return (struct window_aggregate){
        1, is_number, is_number ? value.number : 0, {ordered, ordered, timed, timed}};
}

/* Ties go as in InfluxDB. */
static bool is_better(enum function function, const struct timed *rival, const struct timed *held) {
    struct value a = rival->value;
    struct value b = held->value;
    if (a.kind == VALUE_NONE || b.kind == VALUE_NONE || (function <= CALL_MAX && a.kind != b.kind))
        return a.kind > b.kind;
    if (function <= CALL_MAX)
        return a.number == b.number ? rival->time < held->time
                                    : (a.number < b.number) == (function == CALL_MIN);
    if (rival->time != held->time)
        return (rival->time < held->time) == (function == CALL_FIRST);
    return value_order(a, b) * (function == CALL_FIRST && a.kind == VALUE_BOOLEAN ? -1 : 1) > 0;
}

void window_aggregate_merge(struct window_aggregate *aggregate,
                            const struct window_aggregate *more) {
    aggregate->values += more->values;
    aggregate->numbers += more->numbers;
    aggregate->sum += more->sum;
    for (enum function function = CALL_MIN; function <= CALL_LAST; function++)
        if (is_better(function, &more->chosen[function], &aggregate->chosen[function]))
            aggregate->chosen[function] = more->chosen[function];
}

struct timed window_aggregate_result(const struct window_aggregate *aggregate,
                                     enum function function) {
    if (function <= CALL_LAST)
        return aggregate->chosen[function];
    if ((function == CALL_COUNT ? aggregate->values : aggregate->numbers) == 0)
        return (struct timed){0};
    const double results[] = {(double)aggregate->values, aggregate->sum,
                              aggregate->sum / (double)MAX_OF(aggregate->numbers, 1),
                              aggregate->chosen[CALL_MAX].value.number -
                                  aggregate->chosen[CALL_MIN].value.number};
    return (struct timed){0, number_value(results[function - CALL_COUNT])};
}

static size_t window_size(const struct window_aggregates *aggregates) {
    return sizeof(struct window) + aggregates->field_count * sizeof(struct window_aggregate);
}

struct window *window_aggregates_window(struct window_aggregates *aggregates, int64_t start) {
    /* Devices mostly have the same windows, in the same order. */
    struct window *window = aggregates->recent ? aggregates->recent->hh.next : NULL;
    if (!window || window->start != start)
        HASH_FIND(hh, aggregates->windows, &start, sizeof start, window);
    if ((aggregates->recent = window) || !arena_charge(aggregates->arena, window_size(aggregates)))
        return window;
    if ((window = calloc(1, window_size(aggregates)))) {
        window->start = start;
        HASH_ADD(hh, aggregates->windows, start, sizeof start, window);
    }
    if (window && HASH_WAS_ADDED(window))
        return window;
    free(window);
    error_set_memory(aggregates->arena->error);
    return NULL;
}

bool window_aggregates_merge(struct window_aggregates *aggregates, struct window_aggregates *more) {
    if (!aggregates->windows) {
        aggregates->windows = more->windows;
        more->windows = more->recent = NULL;
    }
    for (const struct window *added = more->windows; added; added = added->hh.next) {
        struct window *window = window_aggregates_window(aggregates, added->start);
        if (!window)
            return false;
        for (size_t i = 0; i < aggregates->field_count; i++)
            window_aggregate_merge(&window->aggregates[i], &added->aggregates[i]);
    }
    return true;
}

static int by_start(const struct window *a, const struct window *b) {
    return (a->start > b->start) - (a->start < b->start);
}

void window_aggregates_sort(struct window_aggregates *aggregates) {
    HASH_SORT(aggregates->windows, by_start);
}

void window_aggregates_clear(struct window_aggregates *aggregates) {
    aggregates->arena->used -= HASH_COUNT(aggregates->windows) * window_size(aggregates);
    HASH_DESTROY(aggregates->windows, free);
    aggregates->recent = NULL;
}
