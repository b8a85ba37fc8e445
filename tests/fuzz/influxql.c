/* InfluxQL statements, parsed and planned. Their columns and conditions are computed for a point.
 */
#include "engine/serve/influxql/plan/columns.h"
#include "engine/serve/influxql/plan/conditions.h"
#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/plan/statement.h"
#include "schema/expressions/evaluate.h"
#include "tests/fuzz/fuzz.h"

#include <bson/bson.h>

static void compute(const struct select_plan *plan) {
    static struct value values[40000];
    for (size_t slot = 0; slot < binding_width(&plan->binding) + plan->call_count; slot++)
        values[slot] = slot < first_field(plan) || slot % 2
                           ? text_value("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaab")
                           : number_value((double)slot);
    for (const struct node *column = plan->statement->columns; column; column = column->next) {
        INVARIANT(column->alias);
        (void)evaluate(column, values, values);
    }
    const struct node *condition = plan->statement->condition;
    json_t *ids = json_object();
    bool is_ruled_out =
        !condition_holds(condition, values, false) ||
        (first_field(plan) > FIRST_TAG && condition_narrows(condition, FIRST_TAG, ids) &&
         !json_object_get(ids, values[FIRST_TAG].text));
    INVARIANT(!is_ruled_out || !condition_holds(condition, values, true));
    json_decref(ids);
    INVARIANT(window_end(&plan->times, plan->times.now_ms) > plan->times.now_ms);
}

static void plan_select(struct statement *statement, const struct select_plan *outer,
                        struct arena *arena) {
    static const struct column_key KEYS[] = {
        {"a", VALUE_NUMBER}, {"b", VALUE_TEXT}, {"c", VALUE_BOOLEAN}, {"device"}};
    struct select_plan plan = {statement, {arena}, outer};
    bool ok = select_plan_begin(&plan, 1700000000000) &&
              dimensions_expand(statement, KEYS, COUNT_OF(KEYS), arena) &&
              columns_expand(statement, KEYS, COUNT_OF(KEYS), arena) && select_plan_name(&plan) &&
              select_plan_columns(&plan);
    INVARIANT(ok || arena->error->message[0]);
    if (ok)
        compute(&plan);
    for (struct node *source = statement->measurements; ok && source; source = source->next)
        if (source->subquery)
            plan_select(source->subquery, &plan, arena);
    select_plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct error error = {""};
    struct arena arena = {8 * MIB, &error};
    struct patterns patterns = {.deadline = NO_DEADLINE};
    struct statement *first = NULL;
    json_t *parameters = json_pack("{sssi}", "text", "it's", "number", 5);
    const char *text = arena_copy(&arena, (const char *)data, size);
    bool is_parsed = text && bson_utf8_validate(text, strlen(text), false) &&
                     statements_parse(text, parameters, &arena, &patterns, &first);
    for (struct statement *statement = first; is_parsed && statement; statement = statement->next)
        if (statement->kind == SELECT)
            plan_select(statement, NULL, &arena);
    json_decref(parameters);
    patterns_free(&patterns);
    arena_free(&arena);
    return 0;
}
