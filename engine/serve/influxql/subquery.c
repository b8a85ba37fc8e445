#include "engine/serve/influxql/subquery.h"

#include "engine/serve/influxql/plan/columns.h"

bool subquery_add_keys(struct task *task, const struct statement *subquery, struct buffer *keys) {
    bool ok = true;
    for (const struct node *column = subquery->columns; ok && column; column = column->next) {
        bool is_text = column->cast == CAST_TAG || column->conversion == AS_STRING;
        ok = arena_append(&task->arena, keys,
                          &(struct column_key){column->alias, is_text ? VALUE_TEXT : VALUE_NUMBER},
                          sizeof(struct column_key));
    }
    for (const struct node *key = subquery->dimensions; ok && key; key = key->next)
        ok = key->kind != NODE_NAME ||
             arena_append(&task->arena, keys, &(struct column_key){key->text, VALUE_NONE},
                          sizeof(struct column_key));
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
