#include "engine/serve/influxql/subquery.h"

#include "engine/serve/influxql/names.h"
#include "engine/serve/influxql/plan/columns.h"
#include "engine/serve/influxql/plan/functions.h"

static bool gives_its_argument(enum function function) {
    return function <= CALL_LAST || (function >= CALL_MODE && function <= CALL_SAMPLE);
}

static enum value_kind kind_of(const struct node *column, const struct buffer *source_keys) {
    const struct column_key *keys = (const struct column_key *)(void *)source_keys->data;
    enum value_kind kind = VALUE_NONE;
    if (gives_its_argument(function_of(column)) && column->left)
        column = column->left;
    if (column->kind != NODE_NAME)
        return VALUE_NUMBER;
    for (size_t i = 0; column->cast != CAST_TAG && i < source_keys->size / sizeof *keys; i++)
        if (strcmp(keys[i].name, column->text) == 0)
            kind = MAX_OF(kind, keys[i].kind);
    return kind;
}

static bool add_key(struct task *task, struct buffer *keys, struct column_key key) {
    return arena_append(&task->arena, keys, &key, sizeof key);
}

static bool add_grouping_keys(struct task *task, const struct statement *outer,
                              struct buffer *keys) {
    for (const struct node *source = outer->measurements; source; source = source->next)
        for (const struct node *key = source->subquery->dimensions; key; key = key->next)
            if (key->kind == NODE_NAME &&
                !add_key(task, keys, (struct column_key){key->text, VALUE_NONE}))
                return false;
    return true;
}

/* Fields count as numbers, unless their kinds are wanted, which takes a look at each device. */
static bool add_column_keys(struct task *task, const struct statement *outer, bool wants_kinds,
                            struct buffer *keys) {
    bool ok = true;
    for (const struct node *source = outer->measurements; ok && source; source = source->next) {
        const struct statement *inner = source->subquery;
        struct buffer below = {0};
        if (wants_kinds)
            ok = statement_has_subqueries(inner) ? add_column_keys(task, inner, true, &below)
                                                 : names_add_keys(task, inner, true, &below);
        for (const struct node *column = inner->columns; ok && column; column = column->next) {
            enum value_kind kind = column->cast == CAST_TAG ? VALUE_NONE : VALUE_NUMBER;
            ok = add_key(
                task, keys,
                (struct column_key){column->alias, wants_kinds ? kind_of(column, &below) : kind});
        }
        arena_cut(&task->arena, &below, 0);
    }
    return ok;
}

static bool has_call(const struct statement *statement) {
    const struct node *column = statement->columns;
    while (column && column->kind != NODE_CALL)
        column = column->next;
    return column != NULL;
}

/* GROUP BY * stands for the tags that the subqueries group by, and not for those among their
 * columns. */
bool subquery_expand_names(struct task *task, struct statement *statement) {
    struct buffer keys = {0};
    bool ok = add_grouping_keys(task, statement, &keys) &&
              dimensions_expand(statement, (const struct column_key *)(void *)keys.data,
                                keys.size / sizeof(struct column_key), &task->arena) &&
              (!columns_have_wildcard(statement) ||
               (add_column_keys(task, statement, has_call(statement), &keys) &&
                names_expand_with(task, statement, &keys)));
    arena_cut(&task->arena, &keys, 0);
    return ok;
}

/* A name that it lacks stands for slot 0, which is a tag that no series has. */
static size_t source_of_name(const struct select_plan *inner, size_t width, const char *name) {
    size_t index = 0;
    for (const struct node *column = inner->statement->columns; column;
         column = column->next, index++)
        if (strcmp(column->alias, name) == 0)
            return index;
    const struct named_field *tag = binding_find_tag(&inner->binding, name);
    return width + (tag && tag->slot < FIRST_TAG + inner->key_count ? tag->slot : 0);
}

bool subquery_find_sources(struct task *task, const struct select_plan *inner,
                           struct derived_series *series) {
    const struct binding *outer = &inner->outer->binding;
    size_t *sources = arena_take(&task->arena, binding_width(outer) * sizeof *sources);
    for (const struct node *column = inner->statement->columns; column; column = column->next)
        series->width++;
    for (const struct named_field *field = outer->fields; sources && field; field = field->hh.next)
        sources[field->slot] = source_of_name(inner, series->width, field->name);
    return (series->sources = sources) != NULL;
}
