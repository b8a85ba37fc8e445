/* Adds every value of a device to the traces of its series. */
#include "engine/serve/influxql/read/collector.h"
#include "engine/serve/influxql/read/top.h"

#include <stdlib.h>

struct tracing {
    struct collector *collector;
    uint32_t rows_before; /* this device */
};

static bool is_lone(const struct select_plan *plan, enum function function) {
    return plan->is_selector && !plan->times.every && plan->calls->function == function;
}

int64_t collector_points_wanted(const struct select_plan *plan) {
    struct excerpt rows = plan->statement->rows;
    if (!plan->calls->node)
        return rows.limit > 0 ? rows.limit + rows.offset : 0;
    return is_lone(plan, CALL_FIRST) || is_lone(plan, CALL_LAST);
}

bool collector_goes_back(const struct select_plan *plan) {
    return plan->calls->node ? is_lone(plan, CALL_LAST) : plan->statement->is_descending;
}

static struct arena *arena_of(const struct collector *collector) {
    return &collector->reader->task->arena;
}

static size_t kept_size(const struct collector *collector) {
    return kept_width(collector->reader->plan) * sizeof(struct value);
}

static void cut_rows(struct collector *collector, uint32_t count) {
    for (size_t slot = 0; slot < collector->reader->plan->kept_to; slot++) {
        struct buffer *trace = &collector->traces[slot];
        size_t left = count > 0 ? trace_count(trace) : 0;
        while (left > 0 && trace_items(trace)[left - 1].value.row > count)
            left--;
        arena_cut(arena_of(collector), trace, left * sizeof(struct timed));
    }
    arena_cut(arena_of(collector), &collector->kept, count * kept_size(collector));
    collector->row_count = count;
}

static void start_over(void *context) {
    const struct tracing *tracing = context;
    cut_rows(tracing->collector, tracing->rows_before);
}

static bool add_to_trace(struct collector *collector, size_t slot, int64_t time,
                         struct value value) {
    value.row = collector->row_count + 1;
    return task_keep(collector->reader->task, &value) &&
           arena_append(arena_of(collector), &collector->traces[slot], &(struct timed){time, value},
                        sizeof(struct timed));
}

static bool keep_point(struct collector *collector, const struct value *point) {
    const struct select_plan *plan = collector->reader->plan;
    for (size_t slot = plan->kept_from; slot < plan->kept_from + kept_width(plan); slot++) {
        struct value value = point[slot];
        if (slot < first_field(plan) && !value.text[0])
            value.kind = VALUE_NONE;
        if ((slot >= first_field(plan) && !task_keep(collector->reader->task, &value)) ||
            !arena_append(arena_of(collector), &collector->kept, &value, sizeof value))
            return false;
    }
    return true;
}

/* The one trace of a statement that keeps points; 0 without functions. */
static size_t leading_slot(const struct select_plan *plan) {
    return plan->calls->inner ? plan->calls->inner->left->slot : 0;
}

static bool add_point(void *context, int64_t time, const struct value *point, bool *has_enough) {
    const struct tracing *tracing = context;
    struct collector *collector = tracing->collector;
    const struct select_plan *plan = collector->reader->plan;
    size_t leading = leading_slot(plan);
    /* A row of a subquery counts even if these columns of it are null. */
    bool is_used = !leading && statement_has_subqueries(plan->statement);
    *has_enough = collector->has_limit &&
                  (collector_goes_back(plan) ? time < collector->limit : time > collector->limit);
    for (size_t slot = first_field(plan); !*has_enough && slot < plan->kept_to; slot++) {
        if (!collector->pass->reads[slot] || point[slot].kind == VALUE_NONE ||
            (plan->keeps_points && leading && slot != leading))
            continue;
        is_used = true;
        if (leading && !add_to_trace(collector, slot, time, point[slot]))
            return false;
    }
    if (!is_used)
        return true;
    if ((!leading && !add_to_trace(collector, 0, time, number_value(0))) ||
        !keep_point(collector, point))
        return false;
    *has_enough = ++collector->row_count - tracing->rows_before == collector_points_wanted(plan);
    return true;
}

static int by_time(const void *left, const void *right) {
    const struct timed *a = left;
    const struct timed *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time)
                              : (a->value.row > b->value.row) - (a->value.row < b->value.row);
}

void collector_sort_traces(struct collector *collector) {
    for (size_t slot = 0; slot < collector->reader->plan->kept_to; slot++) {
        struct timed *items = trace_items(&collector->traces[slot]);
        size_t count = trace_count(&collector->traces[slot]);
        size_t in_order = 1;
        while (in_order < count && items[in_order - 1].time <= items[in_order].time)
            in_order++;
        if (in_order < count)
            qsort(items, count, sizeof *items, by_time);
    }
}

/* Keeps only the rows of the first items of the one trace. */
static bool keep_rows(struct collector *collector, size_t count) {
    struct buffer *trace = &collector->traces[leading_slot(collector->reader->plan)];
    struct timed *items = trace_items(trace);
    struct buffer kept = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        ok = kept_size(collector) == 0 ||
             arena_append(arena_of(collector), &kept, collector_kept(collector, items[i].value.row),
                          kept_size(collector));
        items[i].value.row = (uint32_t)i + 1;
    }
    collector->row_count = (uint32_t)count;
    arena_cut(arena_of(collector), trace, count * sizeof *items);
    arena_cut(arena_of(collector), &collector->kept, 0);
    collector->kept = kept;
    return ok;
}

/* Drops the points that a LIMIT leaves out, so that many devices take no more memory than one. */
static bool drop_surplus(struct collector *collector, size_t wanted) {
    struct buffer *trace = &collector->traces[0];
    struct timed *items = trace_items(trace);
    bool goes_back = collector_goes_back(collector->reader->plan);
    collector_sort_traces(collector);
    if (goes_back)
        memmove(items, items + trace_count(trace) - wanted, wanted * sizeof *items);
    collector->has_limit = true;
    collector->limit = items[goes_back ? 0 : wanted - 1].time;
    return keep_rows(collector, wanted);
}

/* The same for those that top() and bottom() cannot choose any longer. */
static bool drop_beaten(struct collector *collector) {
    enum { WORTH_IT_FROM = 4096 };
    const struct select_plan *plan = collector->reader->plan;
    struct buffer *trace = &collector->traces[leading_slot(plan)];
    enum function function = function_of(plan->calls->node);
    if ((function != CALL_TOP && function != CALL_BOTTOM) ||
        collector->row_count < 2 * collector->rows_when_cut + WORTH_IT_FROM)
        return true;
    collector_sort_traces(collector);
    size_t count = trace_count(trace);
    bool ok = top_pick(collector, plan->calls->node, trace_items(trace), &count) &&
              keep_rows(collector, count);
    collector->rows_when_cut = collector->row_count;
    return ok;
}

bool collect_traces(struct collector *collector, const struct query_sources *sources,
                    const struct subject *subject) {
    const struct select_plan *plan = collector->reader->plan;
    int64_t wanted = collector_points_wanted(plan);
    return point_reader_run(
               collector->reader, sources, subject, &collector->request,
               &(struct point_taker){&(struct tracing){collector, collector->row_count}, start_over,
                                     add_point}) &&
           (plan->calls->node ? drop_beaten(collector)
                              : wanted == 0 || collector->row_count < 2 * wanted ||
                                    drop_surplus(collector, (size_t)wanted));
}

void collector_clear_traces(struct collector *collector) {
    cut_rows(collector, 0);
    collector->has_limit = false;
    collector->rows_when_cut = 0;
}
