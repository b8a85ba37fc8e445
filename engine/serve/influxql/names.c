#include "engine/serve/influxql/names.h"

#include <stdlib.h>

#include "engine/query/fleet/tag_names.h"
#include "engine/serve/influxql/read/index.h"

/* Fields come before tags, and numbers first. */
static int by_name(const void *left, const void *right) {
    const struct column_key *a = left;
    const struct column_key *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (int)b->kind - (int)a->kind;
}

static bool is_grouped_by(const struct statement *statement, const char *key) {
    for (const struct node *node = statement->dimensions; node; node = node->next)
        if (node->kind == NODE_NAME && strcmp(node->text, key) == 0)
            return true;
    return false;
}

bool names_expand_with(struct task *task, struct statement *statement, struct buffer *keys) {
    struct column_key *list = (struct column_key *)(void *)keys->data;
    size_t count = 0;
    size_t kept = 0;
    if (keys->size > 0)
        qsort(list, keys->size / sizeof *list, sizeof *list, by_name);
    for (size_t i = 0; i < keys->size / sizeof *list; i++)
        if (count == 0 || strcmp(list[count - 1].name, list[i].name) != 0 ||
            (list[i].kind == VALUE_NONE && list[count - 1].kind != VALUE_NONE))
            list[count++] = list[i];
    if (!dimensions_expand(statement, list, count, &task->arena))
        return false;
    for (size_t i = 0; i < count; i++)
        if (list[i].kind != VALUE_NONE || !is_grouped_by(statement, list[i].name))
            list[kept++] = list[i];
    return columns_expand(statement, list, kept, &task->arena);
}

static bool note_tag_keys(void *index, const struct listed_device *device) {
    for (size_t i = 0; i < device->tag_count; i++)
        if (!index_add(index, (struct index_line){"", device->tags[i].key, ""}))
            return false;
    return true;
}

bool names_add_keys(struct task *task, const struct statement *statement, bool with_fields,
                    struct buffer *keys) {
    struct subject_choice all = {.measurements = statement->measurements};
    struct index index = {task};
    struct buffer subjects = {0};
    bool ok = subjects_visit(task, all, note_tag_keys, &index) &&
              (!with_fields ||
               (subjects_list(task, all, &subjects) && index_add_fields(&index, &subjects)));
    for (const struct index_entry *entry = index.entries; ok && entry; entry = entry->hh.next)
        ok = strcmp(entry->line.key, "time") == 0 ||
             arena_append(&task->arena, keys,
                          &(struct column_key){entry->line.key, index_kind(entry)},
                          sizeof(struct column_key));
    index_free(&index);
    arena_cut(&task->arena, &subjects, 0);
    return ok;
}

bool names_expand(struct task *task, struct statement *statement) {
    bool has_columns = columns_have_wildcard(statement);
    if (!has_columns && !dimensions_have_wildcard(statement))
        return true;
    struct buffer keys = {0};
    bool ok = names_add_keys(task, statement, has_columns, &keys) &&
              names_expand_with(task, statement, &keys);
    arena_cut(&task->arena, &keys, 0);
    return ok;
}

struct resolving {
    struct task *task;
    const struct statement *statement;
    json_t *known;          /* name: whether it is a tag */
    struct buffer subjects; /* all of its measurements */
    bool has_listed;
};

static struct device_choice choice_of(const struct node *measurement) {
    return (struct device_choice){.type = measurement->pattern ? NULL : measurement->text};
}

static bool can_be_tag(const char *name) {
    return device_tag_check(device_tag_of(name, ""), &(struct error){""});
}

static bool is_in_use(struct task *task, const struct statement *statement, const char *key,
                      bool *is_tag) {
    *is_tag = false;
    for (const struct node *node = statement->measurements; node && !*is_tag && can_be_tag(key);
         node = node->next) {
        struct device_choice choice = choice_of(node);
        if (!task_may_go_on(task) || !tag_is_in_use(&task->iterator, &choice, key, is_tag))
            return task_fail(task);
    }
    return true;
}

static bool look_up(struct resolving *resolving, struct node *name) {
    if (name->kind != NODE_NAME || name->cast != CAST_NONE || tag_is_implied(name->text))
        return true;
    json_t *known = json_object_get(resolving->known, name->text);
    bool is_tag = json_is_true(known);
    if (!known && !is_in_use(resolving->task, resolving->statement, name->text, &is_tag))
        return false;
    /* Without memory, it is looked up again. */
    (void)json_object_set_new(resolving->known, name->text, json_boolean(is_tag));
    name->cast = is_tag ? CAST_TAG : CAST_NONE;
    return true;
}

static bool holds_for_empty_text(const struct node *node) {
    if (node->right->kind == NODE_PATTERN)
        return pattern_matches(node->right->pattern, "") == (node->operation == OP_MATCH);
    return node->right->kind == NODE_TEXT &&
           (node->right->text[0] == '\0') == (node->operation == OP_EQUAL);
}

/* A name that is no field either is a tag that no device has, such as the `host` of a moved
 * dashboard. It is looked up only where that makes a difference. */
static bool find_unknown_tag(struct resolving *resolving, struct node *comparison) {
    struct node *name = comparison->left;
    enum value_kind kind;
    if (name->kind != NODE_NAME || name->cast != CAST_NONE || tag_is_implied(name->text) ||
        !holds_for_empty_text(comparison))
        return true;
    bool had_listed = resolving->has_listed;
    resolving->has_listed = true;
    if (!(had_listed || subjects_list(resolving->task,
                                      (struct subject_choice){resolving->statement->measurements},
                                      &resolving->subjects)) ||
        !index_find_kind(resolving->task, &resolving->subjects, name->text, VALUE_TEXT, &kind))
        return false;
    name->cast = kind == VALUE_NONE ? CAST_TAG : CAST_FIELD;
    return true;
}

/* A tag is equal to no number, just as a field that no point has. */
static bool resolve_condition(struct resolving *resolving, struct node *node) {
    if (!node || node->kind != NODE_BINARY || node->operation > OP_MISMATCH ||
        node->right->kind == NODE_NUMBER)
        return true;
    if (node->operation <= OP_AND)
        return resolve_condition(resolving, node->left) &&
               resolve_condition(resolving, node->right);
    return look_up(resolving, node->left) && look_up(resolving, node->right) &&
           find_unknown_tag(resolving, node);
}

static bool resolve_columns(struct resolving *resolving, struct node *column) {
    for (; column; column = column->next)
        if (!look_up(resolving, column) ||
            (function_picks(function_of(column)) && !resolve_columns(resolving, column->right)))
            return false;
    return true;
}

bool names_find_tags(struct task *task, struct statement *statement) {
    struct resolving resolving = {.task = task, .statement = statement, .known = json_object()};
    bool ok = resolve_condition(&resolving, statement->condition) &&
              resolve_columns(&resolving, statement->columns);
    json_decref(resolving.known);
    arena_cut(&task->arena, &resolving.subjects, 0);
    return ok;
}

static bool any_has(const struct buffer *subjects, size_t slot) {
    for (size_t i = 0; i < subjects_count(subjects); i++)
        if (*subjects_of(subjects)[i].tags[slot])
            return true;
    return false;
}

bool names_check_tags(struct task *task, const struct select_plan *plan,
                      const struct buffer *subjects) {
    for (const struct named_field *tag = plan->binding.tags; tag; tag = tag->hh.next) {
        bool is_tag =
            tag_is_implied(tag->name) || !can_be_tag(tag->name) || any_has(subjects, tag->slot);
        if (!is_tag && !is_in_use(task, plan->statement, tag->name, &is_tag))
            return false;
        for (const struct node *node = plan->statement->measurements; node && !is_tag;
             node = node->next) {
            struct device_choice choice = choice_of(node);
            if (!tag_check_is_no_field(&task->iterator, &choice, tag->name,
                                       tag->slot < FIRST_TAG + plan->key_count ? "GROUP BY"
                                                                               : "::tag"))
                return task_fail(task);
        }
    }
    return true;
}
