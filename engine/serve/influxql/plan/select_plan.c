#include "engine/serve/influxql/plan/select_plan.h"

#include "engine/serve/influxql/plan/columns.h"

#include <stdlib.h>

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct group_key *)a)->name, ((const struct group_key *)b)->name);
}

static bool read_keys(struct select_plan *plan) {
    struct binding *binding = &plan->binding;
    size_t slot;
    for (const struct named_field *tag = plan->outer ? plan->outer->binding.tags : NULL; tag;
         tag = tag->hh.next)
        if (!bind_tag(binding, tag->name, &slot))
            return false;
    size_t inherited = HASH_COUNT(binding->tags);
    size_t most = inherited;
    for (const struct node *node = plan->statement->dimensions; node; node = node->next)
        most++;
    if (!(plan->keys = arena_take(binding->arena, most * sizeof *plan->keys)))
        return false;
    for (const struct node *node = plan->statement->dimensions; node; node = node->next) {
        if (node->kind != NODE_NAME || node->cast == CAST_FIELD)
            return FAIL(binding->arena->error,
                        "GROUP BY takes time(), tags and *; nothing else is supported");
        if (strcmp(node->text, "time") == 0)
            return FAIL(binding->arena->error, "GROUP BY time needs a duration, as in time(1h)");
        plan->keys[plan->key_count++].name = node->text;
    }
    qsort(plan->keys, plan->key_count, sizeof *plan->keys, by_name);
    for (size_t i = 0; i < plan->key_count; i++)
        if (!bind_tag(binding, plan->keys[i].name, &slot))
            return false;
    plan->key_count = 0;
    for (const struct named_field *tag = binding->tags; tag; tag = tag->hh.next)
        plan->keys[plan->key_count++] = (struct group_key){tag->name, tag->slot};
    qsort(plan->keys, plan->key_count, sizeof *plan->keys, by_name);
    return true;
}

/* What a subquery gives, its tags too, are all fields to the statement around it. */
static bool bind_tags_in(struct select_plan *plan, struct node *node) {
    for (; node; node = node->next) {
        if (node->kind == NODE_NAME && statement_has_subqueries(plan->statement))
            node->cast = node->cast == CAST_NONE ? CAST_NONE : CAST_FIELD;
        else if (node->kind == NODE_NAME && node->cast == CAST_NONE && tag_is_implied(node->text))
            node->cast = CAST_TAG;
        if ((node->kind == NODE_NAME && node->cast == CAST_TAG &&
             !bind_name(&plan->binding, node)) ||
            !bind_tags_in(plan, node->left) || !bind_tags_in(plan, node->right))
            return false;
    }
    return true;
}

static bool has_aggregate(const struct node *node) {
    for (; node; node = node->next)
        if (function_of(node) < CALL_DERIVATIVE || has_aggregate(node->left) ||
            has_aggregate(node->right))
            return true;
    return false;
}

bool select_plan_begin(struct select_plan *plan, int64_t now_ms) {
    struct statement *statement = plan->statement;
    struct error *error = plan->binding.arena->error;
    const struct select_plan *outer = plan->outer;
    if (!times_read(&plan->times, statement, now_ms, error))
        return false;
    if (!outer)
        return true;
    if (statement->has_order && statement->is_descending != outer->statement->is_descending)
        return FAIL(error, "subqueries must be ordered in the same direction as the query itself");
    statement->is_descending = outer->statement->is_descending;
    if (!plan->times.every &&
        !times_inherit(&plan->times, &outer->times, has_aggregate(statement->columns), error))
        return false;
    times_narrow(&plan->times, select_plan_range(outer, 0));
    /* As in InfluxDB, the statement around it gets no empty windows. */
    if (plan->times.every && statement->fill == FILL_NULL)
        statement->fill = FILL_NONE;
    return true;
}

bool select_plan_name(struct select_plan *plan) {
    return columns_name(plan->statement, &plan->time_name, plan->binding.arena);
}

static bool are_equal(const struct node *a, const struct node *b) {
    if (!a || !b || a->kind != b->kind)
        return a == b;
    if (a->kind == NODE_NAME)
        return a->slot == b->slot && a->conversion == b->conversion &&
               (!a->next || are_equal(a->next, b->next));
    return a->kind == NODE_CALL ? are_equal(a->left, b->left) && strcmp(a->text, b->text) == 0 &&
                                      are_equal(a->right, b->right)
                                : a->number == b->number && a->integer == b->integer;
}

/* Goes from the outermost call to the field. */
static bool read_call(struct select_plan *plan, struct node *node, struct call *call) {
    struct error *error = plan->binding.arena->error;
    if (!function_check(node, error))
        return false;
    enum function function = function_of(node);
    struct node *argument = node->left;
    bool has_windows = plan->times.every > 0;
    if (function_transforms(function) && (argument->kind == NODE_CALL) != has_windows)
        return FAIL(error,
                    has_windows ? "aggregate function required inside the call to %s"
                                : "%s aggregate requires a GROUP BY interval",
                    node->text);
    call->lead +=
        plan->times.step > 0 && function_transforms(function) && function != CALL_CUMULATIVE_SUM;
    plan->lead_read =
        MAX_OF(plan->lead_read, function == CALL_MOVING_AVERAGE ? node->right->integer : 1);
    if (argument->kind == NODE_CALL && !argument->math &&
        (function_transforms(function) ||
         (function == CALL_COUNT && function_of(argument) == CALL_DISTINCT)))
        return read_call(plan, argument, call);
    if (argument->kind != NODE_NAME)
        return FAIL(error, "%s() takes a field; anything else in it is not supported", node->text);
    if (function == CALL_INTEGRAL && plan->statement->is_descending)
        return FAIL(error, "integral() with ORDER BY time DESC is not supported");
    for (struct node *name = node->right; name && name->kind == NODE_NAME; name = name->next) {
        plan->keeps_points = true;
        if (!bind_name(&plan->binding, name))
            return false;
        plan->kept_from = MIN_OF(plan->kept_from, name->slot);
    }
    call->inner = node;
    call->function = function;
    return bind_name(&plan->binding, argument) &&
           (argument->names_field ||
            FAIL(error, "%s() of the tag %.60s is not supported", node->text, argument->text));
}

static bool add_call(struct select_plan *plan, struct node *node) {
    struct call call = {node, .function = CALL_NONE};
    struct call **place = &plan->calls;
    size_t slot = 0;
    if (node && !read_call(plan, node, &call))
        return false;
    for (; *place && !are_equal((*place)->node, node); place = &(*place)->next)
        slot++;
    if (node)
        node->slot = slot;
    if (*place)
        return true;
    if (!(*place = arena_take(plan->binding.arena, sizeof call)))
        return false;
    **place = call;
    plan->call_count++;
    return true;
}

static bool read_column(struct select_plan *plan, struct node *node, bool *varies) {
    struct error *error = plan->binding.arena->error;
    if (node->math)
        return read_column(plan, node->left, varies) &&
               (!node->right || read_column(plan, node->right, varies));
    *varies = *varies || node->kind == NODE_NAME || node->kind == NODE_CALL;
    switch (node->kind) {
    case NODE_NAME:
        plan->keeps_points = true;
        if (!bind_name(&plan->binding, node))
            return false;
        plan->kept_from = MIN_OF(plan->kept_from, node->slot);
        return true;
    case NODE_CALL:
        return add_call(plan, node);
    case NODE_BINARY:
        return node->operation < OP_ADD
                   ? FAIL(error, "comparisons, AND and OR in a column are not supported")
                   : read_column(plan, node->left, varies) &&
                         read_column(plan, node->right, varies);
    case NODE_WILDCARD:
    case NODE_PATTERN:
        return FAIL(error, "arithmetic on * or a regular expression is not supported");
    default:
        return node->kind == NODE_NUMBER || node->kind == NODE_BOOLEAN ||
               FAIL(error, "a column has fields, tags, functions and numbers; write a name in "
                           "double quotes, not in single ones");
    }
}

static bool check_together(const struct select_plan *plan) {
    const struct statement *statement = plan->statement;
    const struct times *times = &plan->times;
    struct error *error = plan->binding.arena->error;
    if (!plan->calls && times->every)
        return FAIL(error, "GROUP BY requires at least one aggregate function");
    if (!plan->calls && (statement->fill == FILL_NONE || statement->fill == FILL_LINEAR))
        return FAIL(error, "fill(none) and fill(linear) must be used with a function");
    if (plan->calls && plan->keeps_points && !plan->is_selector)
        return FAIL(error, "mixing aggregate and non-aggregate queries is not supported");
    for (const struct call *call = plan->calls; call; call = call->next)
        if (plan->call_count > 1 && function_of(call->node) >= CALL_DISTINCT &&
            function_of(call->node) <= CALL_BOTTOM)
            return FAIL(error, "%s() together with other functions is not supported",
                        call->node->text);
    return !times->every || times->from == -UNBOUNDED || statement->fill == FILL_NONE ||
           (times->to - times->from) / times->every <= WINDOWS_MAX ||
           FAIL(error, TOO_MANY_WINDOWS, WINDOWS_MAX);
}

static enum pass_kind kind_for(const struct select_plan *plan, const struct call *call) {
    const struct node *condition = plan->statement->condition;
    if (call->function > CALL_SPREAD || plan->keeps_points ||
        call->inner->left->conversion > AS_FLOAT)
        return PASS_TRACES;
    if ((condition && condition->names_field) || statement_has_subqueries(plan->statement))
        return PASS_AGGREGATES;
    return call->function == CALL_LAST && !plan->times.every ? PASS_LATEST : PASS_BUCKETS;
}

static bool join_pass(struct select_plan *plan, struct call *call, enum pass_kind kind) {
    struct arena *arena = plan->binding.arena;
    struct pass **place = &plan->passes;
    while (*place && ((*place)->kind != kind || (*place)->lead != call->lead))
        place = &(*place)->next;
    if (!*place && !((*place = arena_take(arena, sizeof **place)) &&
                     ((*place)->reads = arena_take(arena, plan->kept_to * sizeof(bool)))))
        return false;
    struct pass *pass = call->pass = *place;
    pass->kind = kind;
    pass->lead = call->lead;
    pass->functions |= 1U << call->function;

    for (size_t slot = plan->first_field; plan->keeps_points && slot < plan->kept_to; slot++)
        pass->reads[slot] = true;
    if (call->inner)
        pass->reads[call->inner->left->slot] = true;
    return true;
}

static bool make_passes(struct select_plan *plan) {
    for (struct call *call = plan->calls; call; call = call->next)
        if (!join_pass(plan, call, kind_for(plan, call)))
            return false;
    return true;
}

bool select_plan_columns(struct select_plan *plan) {
    struct statement *statement = plan->statement;
    struct arena *arena = plan->binding.arena;
    if (!read_keys(plan) || !bind_tags_in(plan, statement->condition) ||
        !bind_tags_in(plan, statement->columns))
        return false;
    plan->kept_from = plan->first_field = binding_first_field(&plan->binding);
    for (struct node *column = statement->columns; column; column = column->next) {
        bool varies = false;
        if (!read_column(plan, column, &varies))
            return false;
        if (!varies)
            return FAIL(arena->error, "each column needs a field");
    }
    plan->kept_to = binding_width(&plan->binding);
    plan->is_selector =
        plan->call_count == 1 && (function_of(plan->calls->node) <= CALL_LAST ||
                                  function_of(plan->calls->node) == CALL_PERCENTILE ||
                                  function_picks(function_of(plan->calls->node)));
    return (!statement->columns || check_together(plan)) && (plan->calls || add_call(plan, NULL)) &&
           bind_condition(&plan->binding, statement->condition) && make_passes(plan);
}

void select_plan_free(struct select_plan *plan) {
    binding_free(&plan->binding);
    times_free(&plan->times);
}

struct time_span select_plan_range(const struct select_plan *plan, int64_t lead) {
    const struct times *times = &plan->times;
    int64_t more = lead * times->step;
    bool is_descending = plan->statement->is_descending;
    int64_t earlier = is_descending || times->from == -UNBOUNDED ? 0 : more;
    struct time_span span = {.from = times->from - earlier,
                             .to = times->to + (is_descending && times->to < UNBOUNDED ? more : 0)};
    if (__builtin_mul_overflow(earlier, MS_NS, &span.start_ns) ||
        __builtin_sub_overflow(times->start_ns, span.start_ns, &span.start_ns))
        span.start_ns = times->start_ns;
    return span;
}
