#include "engine/serve/influxql/series.h"

#include "engine/serve/influxql/index.h"
#include "engine/serve/influxql/plan/columns.h"

#include <stdlib.h>

/* Fields come before tags, and numbers first. */
static int by_name(const void *left, const void *right) {
    const struct column_key *a = left;
    const struct column_key *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (int)b->kind - (int)a->kind;
}

static bool have_gateways(const struct buffer *subjects) {
    for (size_t i = 0; i < subjects_count(subjects); i++)
        if (subjects_of(subjects)[i].tags[TAG_GATEWAY][0])
            return true;
    return false;
}

static bool expand_with(struct task *task, struct select_plan *plan, const struct index *fields,
                        bool has_gateways) {
    struct column_key *keys =
        arena_take(&task->arena, (HASH_COUNT(fields->entries) + TAG_UNKNOWN) * sizeof *keys);
    size_t count = 0;
    size_t kept = 0;
    if (!keys)
        return false;
    for (const struct index_entry *entry = fields->entries; entry; entry = entry->hh.next)
        if (strcmp(entry->line.key, "time") != 0)
            keys[count++] = (struct column_key){entry->line.key, index_kind(entry)};
    for (size_t tag = 0; tag < TAG_UNKNOWN; tag++)
        if (!plan->groups_by[tag] && (tag != TAG_GATEWAY || has_gateways))
            keys[count++] = (struct column_key){tag_key(tag)};
    qsort(keys, count, sizeof *keys, by_name);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || keys[i].kind == VALUE_NONE || keys[kept - 1].name != keys[i].name)
            keys[kept++] = keys[i];
    return columns_expand(plan->statement, keys, kept, &task->arena);
}

struct resolving {
    struct task *task;
    const struct statement *statement;
    struct buffer subjects; /* all of its measurements */
    bool has_listed;
};

static bool list_all(struct resolving *resolving) {
    bool had_listed = resolving->has_listed;
    resolving->has_listed = true;
    return had_listed || subjects_list(resolving->task, resolving->statement->measurements, NULL,
                                       &resolving->subjects);
}

static bool holds_for_empty_text(const struct node *node) {
    if (node->right->kind == NODE_PATTERN)
        return pattern_matches(node->right->pattern, "") == (node->operation == OP_MATCH);
    return node->right->kind == NODE_TEXT &&
           (node->right->text[0] == '\0') == (node->operation == OP_EQUAL);
}

/* A name that is no field is a tag that no device has, such as the `host` of a moved dashboard. It
 * is looked up only where that makes a difference. */
static bool find_unknown_tags(struct resolving *resolving, struct node *node) {
    if (!node || node->kind != NODE_BINARY || node->operation > OP_MISMATCH)
        return true;
    if (node->operation <= OP_AND)
        return find_unknown_tags(resolving, node->left) &&
               find_unknown_tags(resolving, node->right);
    struct node *name = node->left;
    enum value_kind kind;
    if (name->kind != NODE_NAME || name->cast != CAST_NONE ||
        tag_named(name->text) != TAG_UNKNOWN || !holds_for_empty_text(node))
        return true;
    if (!list_all(resolving) ||
        !index_find_kind(resolving->task, &resolving->subjects, name->text, VALUE_TEXT, &kind))
        return false;
    name->cast = kind == VALUE_NONE ? CAST_TAG : CAST_FIELD;
    return true;
}

bool series_resolve_names(struct task *task, struct select_plan *plan) {
    struct resolving resolving = {task, plan->statement};
    struct index fields = {task};
    bool ok = find_unknown_tags(&resolving, plan->statement->condition) &&
              (!columns_have_wildcard(plan->statement) ||
               (list_all(&resolving) && index_add_fields(&fields, &resolving.subjects) &&
                expand_with(task, plan, &fields, have_gateways(&resolving.subjects))));
    index_free(&fields);
    arena_cut(&task->arena, &resolving.subjects, 0);
    return ok;
}

static void drop_implied_gateway(struct select_plan *plan) {
    size_t kept = 0;
    for (size_t i = 0; i < plan->key_count; i++)
        if (plan->keys[i].tag != TAG_GATEWAY || !plan->keys[i].is_implied)
            plan->keys[kept++] = plan->keys[i];
    plan->key_count = kept;
}

int series_order(const struct subject *a, const struct subject *b) {
    int order = strcmp(a->type, b->type);
    for (size_t tag = 0; order == 0 && tag < TAG_UNKNOWN; tag++)
        order = strcmp(a->group[tag], b->group[tag]);
    return order;
}

static int by_series(const void *left, const void *right) {
    const struct subject *a = left;
    const struct subject *b = right;
    int order = series_order(a, b);
    return order ? order : strcmp(a->tags[TAG_DEVICE], b->tags[TAG_DEVICE]);
}

static int by_series_backwards(const void *a, const void *b) {
    return by_series(b, a);
}

/* SLIMIT counts within each measurement. Returns how many series are left. */
static size_t take_excerpt(struct task *task, struct excerpt excerpt, struct buffer *subjects) {
    struct subject *list = subjects_of(subjects);
    struct subject before = {0};
    size_t series_count = 0;
    size_t kept = 0;
    int64_t index = 0;
    for (size_t i = 0; i < subjects_count(subjects); i++) {
        bool is_new = i == 0 || series_order(&before, &list[i]) != 0;
        index = before.type == list[i].type ? index + is_new : 0;
        before = list[i];
        if (excerpt_holds(excerpt, index)) {
            series_count += is_new;
            list[kept++] = before;
        }
    }
    arena_cut(&task->arena, subjects, kept * sizeof *list);
    return series_count;
}

bool series_list(struct task *task, struct select_plan *plan, struct buffer *subjects) {
    const struct statement *statement = plan->statement;
    if (!subjects_list(task, statement->measurements, statement->condition, subjects))
        return false;
    if (!have_gateways(subjects))
        drop_implied_gateway(plan);
    struct subject *list = subjects_of(subjects);
    for (size_t i = 0; i < subjects_count(subjects); i++)
        for (size_t tag = 0; tag < TAG_UNKNOWN; tag++)
            list[i].group[tag] = plan->groups_by[tag] ? list[i].tags[tag] : "";
    if (subjects->size > 0)
        qsort(list, subjects_count(subjects), sizeof *list, by_series);
    if (take_excerpt(task, statement->series, subjects) > SERIES_MAX)
        return FAIL(task->arena.error,
                    "a statement has at most %d series; choose some with WHERE or SLIMIT",
                    SERIES_MAX);
    if (subjects->size > 0 && statement->is_descending)
        qsort(subjects->data, subjects_count(subjects), sizeof *list, by_series_backwards);
    return true;
}
