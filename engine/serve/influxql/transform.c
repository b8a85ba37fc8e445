#include "engine/serve/influxql/transform.h"

#include <math.h>

#include "base/clock.h"

static size_t take_differences(const struct times *times, const struct node *node,
                               struct timed *items, size_t count) {
    enum function function = function_of(node);
    int64_t every = times->step;
    double unit_ms =
        node->right ? (double)node->right->integer / MS_NS : (double)(every ? every : SECOND_MS);
    bool drops_falls =
        function == CALL_NON_NEGATIVE_DERIVATIVE || function == CALL_NON_NEGATIVE_DIFFERENCE;
    struct timed before = items[0];
    size_t made = 0;
    for (size_t i = 1; i < count; i++) {
        struct timed item = items[i];
        if (item.time == before.time)
            continue;
        double change = item.value.number - before.value.number;
        double units =
            function < CALL_DIFFERENCE ? fabs((double)(item.time - before.time)) / unit_ms : 1;
        if (!(drops_falls && change < 0))
            items[made++] = (struct timed){item.time, number_value(change / units)};
        before = item;
    }
    return made;
}

static size_t take_averages(struct timed *items, size_t count, size_t width) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += items[i].value.number;
        if (i + 1 < width)
            continue;
        struct timed average = {items[i].time, number_value(sum / (double)width)};
        sum -= items[i + 1 - width].value.number;
        items[i + 1 - width] = average;
    }
    return count >= width ? count + 1 - width : 0;
}

static size_t take_elapsed(const struct node *node, struct timed *items, size_t count) {
    double unit_ns = node->right ? (double)node->right->integer : 1;
    int64_t before = items->time;
    for (size_t i = 1; i < count; i++) {
        double ns = (double)(items[i].time - before) * MS_NS;
        before = items[i].time;
        items[i - 1] = (struct timed){items[i].time, number_value(trunc(ns / unit_ns) + 0.0)};
    }
    return count - 1;
}

size_t transform(const struct times *times, const struct node *call, struct timed *items,
                 size_t count) {
    enum function function = function_of(call);
    size_t taken = 0;
    for (size_t i = 0; i < count; i++)
        if (function_takes(function, items[i].value.kind))
            items[taken++] = items[i];
    if (function == CALL_MOVING_AVERAGE)
        return take_averages(items, taken, (size_t)MIN_OF(call->right->integer, INT32_MAX));
    for (size_t i = 1; function == CALL_CUMULATIVE_SUM && i < taken; i++)
        items[i].value.number += items[i - 1].value.number;
    if (taken == 0 || function == CALL_CUMULATIVE_SUM)
        return taken;
    return function == CALL_ELAPSED ? take_elapsed(call, items, taken)
                                    : take_differences(times, call, items, taken);
}
