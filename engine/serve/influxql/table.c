#include "engine/serve/influxql/table.h"

#include "engine/serve/influxql/outcome.h"
#include "schema/expressions/evaluate.h"
#include <math.h>

bool table_prepare(struct table *table) {
    const struct select_plan *plan = table->plan;
    struct arena *arena = &table->results->task->arena;
    bool ok = (table->columns = json_pack("[s]", plan->time_name)) != NULL;
    for (const struct node *column = plan->statement->columns; ok && column; column = column->next)
        ok = json_array_append_new(table->columns, json_string(column->alias)) == 0;
    return (ok || FAIL_MEMORY(arena->error)) &&
           (table->strands = arena_take(arena, plan->call_count * sizeof *table->strands)) &&
           (table->calls = arena_take(arena, plan->call_count * sizeof *table->calls)) &&
           (table->point = arena_take(arena, plan->kept_to * sizeof *table->point));
}

static bool begin_series(const struct table *table, const struct subject *subject) {
    const struct select_plan *plan = table->plan;
    bool ok = results_begin_series(table->results, subject->type);
    for (const struct group_key *key = plan->keys; ok && key < plan->keys + plan->key_count; key++)
        ok = results_add_tag(table->results, key->name, subject->tags[key->slot]);
    return ok && results_name_columns(table->results, table->columns);
}

static const struct timed *head_of(const struct strand *strand) {
    return strand->next < strand->past ? &trace_items(&strand->trace)[strand->next] : NULL;
}

/* False after the last row. */
static bool next_time(const struct table *table, int64_t *time) {
    bool is_found = false;
    for (size_t i = 0; i < table->plan->call_count; i++) {
        const struct timed *head = head_of(&table->strands[i]);
        if (head && (!is_found || (head->time > *time) == table->plan->statement->is_descending))
            *time = head->time;
        is_found = is_found || head;
    }
    return is_found;
}

/* `fill` also covers what one column has and another lacks. */
static void set_value(enum fill fill, double filler, struct value *place, struct value value) {
    if (value.kind == VALUE_NONE && fill == FILL_NUMBER)
        *place = number_value(filler);
    else if (value.kind != VALUE_NONE || fill != FILL_PREVIOUS)
        *place = value;
}

static void take_heads(struct table *table, int64_t time) {
    const struct select_plan *plan = table->plan;
    struct value value = {VALUE_NONE};
    for (size_t i = 0; i < plan->call_count; i++) {
        const struct timed *head = head_of(&table->strands[i]);
        value = head && head->time == time ? head->value : (struct value){VALUE_NONE};
        table->strands[i].next += head && head->time == time;
        set_value(time < table->strands[i].collector->known_from ? FILL_NULL
                                                                 : plan->statement->fill,
                  table->strands[i].filler, &table->calls[i], value);
    }
    for (size_t i = 0; i < kept_width(plan); i++)
        set_value(plan->statement->fill, plan->statement->fill_number,
                  &table->point[plan->kept_from + i],
                  value.row ? collector_kept(table->strands->collector, value.row)[i]
                            : (struct value){VALUE_NONE});
}

/* One window for the whole statement is shown at its lower bound, to the nanosecond. */
static int64_t more_ns(const struct select_plan *plan, int64_t time) {
    const struct times *times = &plan->times;
    bool is_window = !times->every && !plan->is_selector && plan->calls->function < CALL_INTEGRAL &&
                     time == window_start(times, 0);
    return is_window ? times->start_ns - time * MS_NS : 0;
}

static bool keep_row(struct table *table, int64_t time) {
    struct task *task = table->results->task;
    take_heads(table, time);
    bool ok = task_may_go_on(task);
    for (const struct node *column = table->plan->statement->columns; ok && column;
         column = column->next) {
        struct timed cell = {time, evaluate(column, table->point, table->calls)};
        if (cell.value.kind == VALUE_NUMBER && isnan(cell.value.number))
            cell.value = (struct value){VALUE_NONE};
        ok = column == table->plan->statement->columns
                 ? arena_append(&task->arena, table->rows, &cell, sizeof cell)
                 : arena_append(&task->arena, table->rows, &cell.value, sizeof cell.value);
    }
    return ok;
}

static bool write_row(struct table *table, int64_t time) {
    const struct select_plan *plan = table->plan;
    struct results *results = table->results;
    take_heads(table, time);
    bool ok = task_may_go_on(results->task) &&
              results_begin_timed_row(results, time, more_ns(plan, time), plan->times.zone);
    for (const struct node *column = plan->statement->columns; ok && column; column = column->next)
        ok = results_add(results, evaluate(column, table->point, table->calls));
    return ok;
}

/* Grafana takes a column's type from its first value. So among numbers, any other value that is not
 * plainly one is null, and among texts a truth is written out. */
static void give_one_type(void *first, size_t count, size_t stride) {
    unsigned kinds = 0;
    for (size_t i = 0; i < count; i++)
        kinds |= 1U << ((struct value *)(void *)((char *)first + i * stride))->kind;
    kinds &= ~(1U << VALUE_NONE);
    for (size_t i = 0; kinds & (kinds - 1) && i < count; i++) {
        struct value *value = (void *)((char *)first + i * stride);
        uint32_t row = value->row;
        if (kinds & 1U << VALUE_NUMBER)
            *value = value_unquoted(*value).kind == VALUE_NUMBER ? value_unquoted(*value)
                                                                 : (struct value){VALUE_NONE};
        else if (value->kind == VALUE_BOOLEAN)
            *value = text_value(value->number != 0 ? "true" : "false");
        value->row = row;
    }
}

static bool spin(const struct table *table, struct strand *strand) {
    struct excerpt rows = table->plan->statement->rows;
    if (!task_may_go_on(table->results->task) ||
        !outcome_of(strand->collector, strand->call, &strand->trace, &strand->has_input))
        return false;
    int64_t count = (int64_t)trace_count(&strand->trace);
    if (count > 0)
        give_one_type(&trace_items(&strand->trace)->value, (size_t)count, sizeof(struct timed));
    double filler = table->plan->statement->fill_number;
    strand->filler =
        strand->call->node && function_counts(strand->call->node) ? trunc(filler) : filler;
    strand->next = (size_t)MIN_OF(rows.offset, count);
    strand->past = (size_t)(rows.limit > 0 ? MIN_OF(rows.offset + rows.limit, count) : count);
    return true;
}

bool table_write(struct table *table, const struct subject *subject) {
    const struct select_plan *plan = table->plan;
    int64_t time = 0;
    bool ok = true;
    memset(table->calls, 0, plan->call_count * sizeof *table->calls);
    memset(table->point, 0, plan->kept_to * sizeof *table->point);
    for (size_t i = 0; ok && i < plan->call_count; i++)
        ok = spin(table, &table->strands[i]);
    const struct collector *collector = table->strands->collector;
    for (size_t i = 0; ok && collector->row_count > 0 && i < kept_width(plan); i++)
        give_one_type((struct value *)(void *)collector->kept.data + i, collector->row_count,
                      kept_width(plan) * sizeof(struct value));
    while (ok && table->rows && next_time(table, &time))
        ok = keep_row(table, time);
    if (ok && next_time(table, &time)) {
        ok = begin_series(table, subject);
        while (ok && next_time(table, &time))
            ok = write_row(table, time);
        ok = ok && results_end_series(table->results);
    }
    for (size_t i = 0; i < plan->call_count; i++)
        arena_cut(&table->results->task->arena, &table->strands[i].trace, 0);
    return ok;
}

void table_free(struct table *table) {
    json_decref(table->columns);
}
