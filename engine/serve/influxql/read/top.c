#include "engine/serve/influxql/read/top.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/int_map.h"
#include "schema/expressions/evaluate.h"

/* Of equal values, the earlier point is chosen. */
static int by_rank(const void *left, const void *right, void *function) {
    const struct timed *a = left;
    const struct timed *b = right;
    int order = value_order(a->value, b->value);
    if (order != 0)
        return *(const enum function *)function == CALL_TOP ? -order : order;
    return (a->time > b->time) - (a->time < b->time);
}

static int by_time_and_rank(const void *left, const void *right, void *function) {
    const struct timed *a = left;
    const struct timed *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : by_rank(left, right, function);
}

/* Of the values that the point has for the call's other names. */
static uint64_t hash_of_names(const struct collector *collector, const struct node *call,
                              uint32_t row) {
    uint64_t hash = 0;
    for (const struct node *name = call->right; name->kind == NODE_NAME; name = name->next) {
        struct value value =
            collector_kept(collector, row)[name->slot - collector->reader->plan->kept_from];
        hash = value.kind == VALUE_TEXT
                   ? XXH3_64bits_withSeed(value.text, strlen(value.text), hash)
                   : XXH3_64bits_withSeed(&value.number, sizeof value.number, hash + value.kind);
    }
    return hash;
}

/* Leaves the best point for each value of the call's other names. */
static bool keep_best_of_each(const struct collector *collector, const struct node *call,
                              struct timed *items, size_t *count) {
    enum function function = function_of(call);
    struct int_map places = {0};
    size_t kept = 0;
    int64_t *place = &(int64_t){0};
    for (size_t i = 0; place && i < *count; i++) {
        place = int_map_at(&places, hash_of_names(collector, call, items[i].value.row));
        if (place && *place == 0)
            items[(*place = (int64_t)++kept) - 1] = items[i];
        else if (place && by_rank(&items[i], &items[*place - 1], &function) < 0)
            items[*place - 1] = items[i];
    }
    int_map_free(&places);
    *count = kept;
    return place || FAIL_MEMORY(collector->reader->task->arena.error);
}

/* Sorts a few more than are wanted at a time, and passes over what is worse than those. */
static void keep_best(enum function function, struct timed *items, size_t count, size_t wanted) {
    size_t kept = 0;
    bool has_bar = false;
    for (size_t i = 0; i < count; i++) {
        if (has_bar && by_rank(&items[i], &items[wanted - 1], &function) >= 0)
            continue;
        items[kept++] = items[i];
        if (kept < 2 * wanted + 64)
            continue;
        qsort_r(items, kept, sizeof *items, by_rank, &function);
        kept = wanted;
        has_bar = true;
    }
    qsort_r(items, kept, sizeof *items, by_rank, &function);
}

static void keep_random(struct timed *items, size_t count, size_t wanted) {
    uint64_t seed = (uint64_t)clock_wall_ms() + (uint64_t)items->time;
    for (size_t i = wanted; i < count; i++) {
        uint64_t place = XXH3_64bits_withSeed(&i, sizeof i, seed) % (i + 1);
        if (place < wanted)
            items[place] = items[i];
    }
}

bool top_pick(const struct collector *collector, const struct node *call, struct timed *items,
              size_t *count) {
    enum function function = function_of(call);
    size_t made = 0;
    for (size_t first = 0, past = 0; first < *count; first = past) {
        int64_t end = window_end(&collector->reader->plan->times, items[first].time);
        size_t left = 0;
        for (; past < *count && items[past].time < end; past++) {
            struct timed item = items[past];
            item.value = value_converted(item.value, call->left->conversion);
            item.value = function == CALL_SAMPLE ? item.value : value_unquoted(item.value);
            if (function_takes(function, item.value.kind))
                items[made + left++] = item;
        }
        if (call->right->kind == NODE_NAME &&
            !keep_best_of_each(collector, call, items + made, &left))
            return false;
        size_t wanted = (size_t)MIN_OF(function_pick_count(call), (int64_t)left);
        if (wanted < left && function == CALL_SAMPLE)
            keep_random(items + made, left, wanted);
        else if (wanted < left)
            keep_best(function, items + made, left, wanted);
        qsort_r(items + made, wanted, sizeof *items, by_time_and_rank, &function);
        made += wanted;
    }
    *count = made;
    return true;
}
