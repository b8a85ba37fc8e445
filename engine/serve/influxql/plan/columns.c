#include "engine/serve/influxql/plan/columns.h"

#include "base/text.h"
#include "engine/serve/influxql/plan/functions.h"

enum { NAME_SIZE = 1100 };

/* Past the calls around it. */
static const struct node *core_of(const struct node *column) {
    while (column->kind == NODE_CALL && column->left)
        column = column->left;
    return column;
}

static bool is_wildcard(const struct node *node) {
    return node->kind == NODE_WILDCARD || node->kind == NODE_PATTERN;
}

bool columns_have_wildcard(const struct statement *statement) {
    for (const struct node *column = statement->columns; column; column = column->next)
        if (is_wildcard(core_of(column)))
            return true;
    return false;
}

static bool stands_for(const struct node *column, struct column_key key) {
    const struct node *core = core_of(column);
    const struct node *call = column;
    while (call != core && call->left != core)
        call = call->left;
    return core->cast != (key.kind == VALUE_NONE ? CAST_FIELD : CAST_TAG) &&
           (call == core || function_takes(function_of(call), key.kind)) &&
           (core->kind == NODE_WILDCARD || pattern_matches(core->pattern, key.name));
}

static struct node *copy_for(const struct node *node, struct column_key key, struct arena *arena) {
    struct node *copy = arena_take(arena, sizeof *copy);
    if (!copy)
        return NULL;
    if (is_wildcard(node)) {
        *copy = (struct node){NODE_NAME, .cast = key.kind == VALUE_NONE ? CAST_TAG : CAST_FIELD,
                              .text = key.name};
        return copy;
    }
    *copy = *node;
    return (copy->left = copy_for(node->left, key, arena)) ? copy : NULL;
}

static struct node *column_for(const struct node *column, struct column_key key,
                               struct arena *arena) {
    struct node *copy = copy_for(column, key, arena);
    char name[NAME_SIZE];
    if (!copy || column->kind != NODE_CALL)
        return copy;
    size_t length = text_format(name, sizeof name, "%s_%s",
                                column->alias ? column->alias : column->text, key.name);
    return (copy->alias = arena_copy(arena, name, length)) ? copy : NULL;
}

static bool count_column(size_t *count, struct arena *arena) {
    return ++*count <= COLUMNS_MAX ||
           FAIL(arena->error, "a statement has at most %d columns", COLUMNS_MAX);
}

bool columns_expand(struct statement *statement, const struct column_key *keys, size_t count,
                    struct arena *arena) {
    struct node **end = &statement->columns;
    size_t made = 0;
    size_t wildcards = 0;
    for (struct node *column = *end, *next; column; column = next) {
        next = column->next;
        if (!is_wildcard(core_of(column))) {
            *end = column;
            end = &column->next;
            continue;
        }
        if (!count_column(&wildcards, arena))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (!stands_for(column, keys[i]))
                continue;
            if (!count_column(&made, arena) || !(*end = column_for(column, keys[i], arena)))
                return false;
            end = &(*end)->next;
        }
    }
    *end = NULL;
    return true;
}

bool dimensions_have_wildcard(const struct statement *statement) {
    for (const struct node *node = statement->dimensions; node; node = node->next)
        if (is_wildcard(node))
            return true;
    return false;
}

bool dimensions_expand(struct statement *statement, const struct column_key *keys, size_t count,
                       struct arena *arena) {
    size_t made = 0;
    for (struct node **place = &statement->dimensions; *place;) {
        struct node *wildcard = *place;
        if (!is_wildcard(wildcard) || wildcard->cast == CAST_FIELD) {
            place = &wildcard->next;
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            if (keys[i].kind != VALUE_NONE || !stands_for(wildcard, keys[i]))
                continue;
            if (!count_column(&made, arena) || !(*place = copy_for(wildcard, keys[i], arena)))
                return false;
            place = &(*place)->next;
        }
        *place = wildcard->next;
    }
    return true;
}

static bool add_picked_tags(struct node *column, struct arena *arena) {
    struct node *last = column;
    for (const struct node *name = function_picks(function_of(column)) ? column->right : NULL;
         name && name->kind == NODE_NAME; name = name->next) {
        struct node *copy = arena_take(arena, sizeof *copy);
        if (!copy)
            return false;
        *copy = *name;
        copy->next = last->next;
        last = last->next = copy;
    }
    return true;
}

static void spell(const struct node *node, char name[NAME_SIZE], size_t *length) {
    if (node->kind == NODE_NAME || node->kind == NODE_CALL)
        *length += text_format(name + *length, NAME_SIZE - *length, "%s%s", *length ? "_" : "",
                               node->text);
    if (node->kind == NODE_BINARY) {
        spell(node->left, name, length);
        spell(node->right, name, length);
    }
}

/* `taken` has the next suffix to try for each name. */
static bool name_column(struct node *column, json_t *taken, struct arena *arena) {
    char name[NAME_SIZE + 32] = "";
    size_t length = 0;
    spell(column, name, &length);
    json_t *suffix = json_object_get(taken, name);
    while (suffix && json_object_get(taken, name)) {
        text_format(name + length, sizeof name - length, "_%lld", json_integer_value(suffix));
        (void)json_integer_set(suffix, json_integer_value(suffix) + 1);
    }
    return (json_object_set_new_nocheck(taken, name, json_integer(1)) == 0 ||
            FAIL_MEMORY(arena->error)) &&
           (column->alias = arena_copy(arena, name, strlen(name)));
}

bool columns_name(struct statement *statement, const char **time_name, struct arena *arena) {
    json_t *taken = json_object();
    size_t count = 0;
    bool ok = true;
    bool had_columns = statement->columns != NULL;
    *time_name = "time";
    for (struct node **place = &statement->columns; ok && *place;) {
        struct node *column = *place;
        if (column->kind == NODE_NAME && !column->cast && strcmp(column->text, "time") == 0) {
            *time_name = column->alias ? column->alias : *time_name;
            *place = column->next;
            continue;
        }
        ok = count_column(&count, arena) && add_picked_tags(column, arena) &&
             (!column->alias ||
              json_object_set_new_nocheck(taken, column->alias, json_integer(1)) == 0 ||
              FAIL_MEMORY(arena->error));
        place = &column->next;
    }
    for (struct node *column = statement->columns; ok && column; column = column->next)
        ok = column->alias || name_column(column, taken, arena);
    json_decref(taken);
    return ok && (statement->columns || !had_columns ||
                  FAIL(arena->error, "at least 1 non-time field must be queried"));
}
