#include "engine/serve/influxql/totals.h"

#include <stdlib.h>

struct total total_of(struct timed timed) {
    bool is_number = timed.value.kind == VALUE_NUMBER;
    struct timed ordered = timed.value.kind == VALUE_TEXT ? (struct timed){0} : timed;
    return (struct total){
        1, is_number, is_number ? timed.value.number : 0, {ordered, ordered, timed, timed}};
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

void total_merge(struct total *total, const struct total *more) {
    total->values += more->values;
    total->numbers += more->numbers;
    total->sum += more->sum;
    for (enum function function = CALL_MIN; function <= CALL_LAST; function++)
        if (is_better(function, &more->chosen[function], &total->chosen[function]))
            total->chosen[function] = more->chosen[function];
}

struct timed total_result(const struct total *total, enum function function) {
    if (function <= CALL_LAST)
        return total->chosen[function];
    if ((function == CALL_COUNT ? total->values : total->numbers) == 0)
        return (struct timed){0};
    const double results[] = {
        (double)total->values, total->sum, total->sum / (double)MAX_OF(total->numbers, 1),
        total->chosen[CALL_MAX].value.number - total->chosen[CALL_MIN].value.number};
    return (struct timed){0, number_value(results[function - CALL_COUNT])};
}

static size_t window_size(const struct totals *totals) {
    return sizeof(struct window) + totals->field_count * sizeof(struct total);
}

struct window *totals_window(struct totals *totals, int64_t start) {
    /* Devices mostly have the same windows, in the same order. */
    struct window *window = totals->recent ? totals->recent->hh.next : NULL;
    if (!window || window->start != start)
        HASH_FIND(hh, totals->windows, &start, sizeof start, window);
    if ((totals->recent = window) || !arena_charge(totals->arena, window_size(totals)))
        return window;
    if ((window = calloc(1, window_size(totals)))) {
        window->start = start;
        HASH_ADD(hh, totals->windows, start, sizeof start, window);
    }
    if (window && HASH_WAS_ADDED(window))
        return window;
    free(window);
    error_set_memory(totals->arena->error);
    return NULL;
}

bool totals_merge(struct totals *totals, struct totals *more) {
    if (!totals->windows) {
        totals->windows = more->windows;
        more->windows = more->recent = NULL;
    }
    for (const struct window *added = more->windows; added; added = added->hh.next) {
        struct window *window = totals_window(totals, added->start);
        if (!window)
            return false;
        for (size_t i = 0; i < totals->field_count; i++)
            total_merge(&window->totals[i], &added->totals[i]);
    }
    return true;
}

static int by_start(const struct window *a, const struct window *b) {
    return (a->start > b->start) - (a->start < b->start);
}

void totals_sort(struct totals *totals) {
    HASH_SORT(totals->windows, by_start);
}

void totals_clear(struct totals *totals) {
    totals->arena->used -= HASH_COUNT(totals->windows) * window_size(totals);
    HASH_DESTROY(totals->windows, free);
    totals->recent = NULL;
}
