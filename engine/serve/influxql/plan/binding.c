#include "engine/serve/influxql/plan/binding.h"

#include "schema/expressions/value.h"

const struct named_field *binding_find(const struct binding *binding, const char *name,
                                       size_t length) {
    struct named_field *field;
    HASH_FIND(hh, binding->fields, name, length, field);
    return field;
}

const struct named_field *binding_find_tag(const struct binding *binding, const char *key) {
    struct named_field *tag;
    HASH_FIND_STR(binding->tags, key, tag);
    return tag;
}

size_t binding_width(const struct binding *binding) {
    return binding_first_field(binding) + HASH_COUNT(binding->fields);
}

static bool give_slot(struct binding *binding, struct named_field **table, const char *name,
                      size_t *slot) {
    struct named_field *known;
    HASH_FIND_STR(*table, name, known);
    *slot = known ? known->slot : binding_width(binding);
    if (known)
        return true;
    assert(table == &binding->fields || !binding->fields);
    if (!(known = arena_take(binding->arena, sizeof *known)))
        return false;
    *known = (struct named_field){name, *slot};
    HASH_ADD_KEYPTR(hh, *table, name, strlen(name), known);
    return HASH_WAS_ADDED(known) || FAIL_MEMORY(binding->arena->error);
}

bool bind_tag(struct binding *binding, const char *key, size_t *slot) {
    return give_slot(binding, &binding->tags, key, slot);
}

bool bind_name(struct binding *binding, struct node *name) {
    name->names_field = !binding->has_only_tags && name->cast != CAST_TAG;
    return give_slot(binding, name->names_field ? &binding->fields : &binding->tags, name->text,
                     &name->slot);
}

static bool bind_operand(struct binding *binding, struct node *node);

static bool bind_both(struct binding *binding, struct node *node,
                      bool (*bind)(struct binding *, struct node *)) {
    bool has_pattern = node->operation == OP_MATCH || node->operation == OP_MISMATCH;
    bool ok =
        bind(binding, node->left) && (has_pattern || !node->right || bind(binding, node->right));
    node->names_field = node->left->names_field || (node->right && node->right->names_field);
    return ok;
}

static bool bind_operand(struct binding *binding, struct node *node) {
    struct error *error = binding->arena->error;
    if (node->kind == NODE_NAME && !node->cast &&
        (strcmp(node->text, "time") == 0 || strcmp(node->text, "_name") == 0))
        return FAIL(error, "this use of %s in WHERE is not supported", node->text);
    if (node->kind == NODE_NAME)
        return bind_name(binding, node);
    if (node->kind == NODE_CALL && !node->math)
        return FAIL(error, "%.60s() in WHERE is not supported, except now() compared with time",
                    node->text);
    if (node->math || (node->kind == NODE_BINARY && node->operation >= OP_ADD))
        return bind_both(binding, node, bind_operand);
    return node->kind == NODE_NUMBER || node->kind == NODE_TEXT || node->kind == NODE_BOOLEAN ||
           FAIL(error, "tags and fields can only be compared with numbers, texts, true and "
                       "false, or with =~ and !~ with a regular expression");
}

bool bind_condition(struct binding *binding, struct node *condition) {
    if (!condition || condition->kind == NODE_BOOLEAN)
        return true;
    if (condition->kind != NODE_BINARY || condition->operation >= OP_ADD)
        return FAIL(binding->arena->error, "WHERE needs comparisons, as in device = 'a'");
    if (binding->has_only_tags && condition->operation >= OP_LESS)
        return FAIL(binding->arena->error, "in SHOW, conditions on fields are not supported");
    return bind_both(binding, condition,
                     condition->operation <= OP_AND ? bind_condition : bind_operand);
}

void binding_free(struct binding *binding) {
    HASH_CLEAR(hh, binding->tags);
    HASH_CLEAR(hh, binding->fields);
}
