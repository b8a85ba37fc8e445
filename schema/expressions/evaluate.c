#include "schema/expressions/evaluate.h"
#include "schema/values/number_text.h"

#include <math.h>
#include <string.h>

static double compute(const struct node *node, double a, double b) {
    switch (node->operation) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return b == 0 && !node->is_strict ? 0 : a / b;
    default:
        return fmod(a, b);
    }
}

struct value value_unquoted(struct value value) {
    double number;
    if (value.kind != VALUE_TEXT || !number_from_text(value.text, &number))
        return value;
    value.kind = VALUE_NUMBER;
    value.number = number;
    return value;
}

struct value value_converted(struct value value, enum conversion conversion) {
    static const enum value_kind KINDS[] = {VALUE_NONE, VALUE_NUMBER, VALUE_NUMBER, VALUE_TEXT,
                                            VALUE_BOOLEAN};
    if (conversion == AS_STORED)
        return value;
    value = conversion <= AS_INTEGER ? value_unquoted(value) : value;
    if (value.kind != KINDS[conversion])
        return (struct value){VALUE_NONE, value.row};
    if (conversion == AS_INTEGER)
        value.number = trunc(value.number) + 0.0;
    return value;
}

static bool is_integer(struct value value) {
    return value.kind == VALUE_NUMBER && value.number == trunc(value.number) &&
           fabs(value.number) < 0x1p63;
}

static struct value combine_bits(enum operation operation, struct value a, struct value b) {
    if (!(is_integer(a) && is_integer(b)) && !(a.kind == VALUE_BOOLEAN && b.kind == VALUE_BOOLEAN))
        return (struct value){VALUE_NONE};
    int64_t x = (int64_t)a.number;
    int64_t y = (int64_t)b.number;
    return (struct value){
        a.kind,
        .number =
            (double)(operation == OP_BIT_AND ? x & y : (operation == OP_BIT_OR ? x | y : x ^ y))};
}

static struct value call_math(const struct node *node, const struct value *point,
                              const struct value *calls) {
    struct value a = value_unquoted(evaluate(node->left, point, calls));
    struct value b = node->right ? value_unquoted(evaluate(node->right, point, calls)) : a;
    if (a.kind != VALUE_NUMBER || b.kind != VALUE_NUMBER)
        return (struct value){VALUE_NONE};
    return number_value(node->math->of_two ? node->math->of_two(a.number, b.number)
                                           : node->math->of_one(a.number));
}

struct value evaluate(const struct node *node, const struct value *point,
                      const struct value *calls) {
    if (node->kind == NODE_NAME)
        return value_converted(point[node->slot], node->conversion);
    if (node->kind == NODE_CALL)
        return node->math ? call_math(node, point, calls) : calls[node->slot];
    if (node->kind == NODE_TEXT)
        return text_value(node->text);
    if (node->kind != NODE_BINARY)
        return (struct value){node->kind == NODE_BOOLEAN ? VALUE_BOOLEAN : VALUE_NUMBER,
                              .number = node->number};
    struct value a = value_unquoted(evaluate(node->left, point, calls));
    struct value b = value_unquoted(evaluate(node->right, point, calls));
    if (node->operation >= OP_BIT_AND)
        return combine_bits(node->operation, a, b);
    return a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER
               ? number_value(compute(node, a.number, b.number))
               : (struct value){VALUE_NONE};
}

static bool compare(const struct node *node, const struct value *point) {
    enum operation operation = node->operation;
    struct value a = evaluate(node->left, point, point);
    if (operation == OP_MATCH || operation == OP_MISMATCH)
        return a.kind == VALUE_TEXT &&
               pattern_matches(node->right->pattern, a.text) == (operation == OP_MATCH);
    struct value b = evaluate(node->right, point, point);
    if (b.kind == VALUE_NUMBER && node->left->names_field)
        a = value_unquoted(a);
    if (a.kind != b.kind || a.kind == VALUE_NONE)
        return false;
    if (operation == OP_EQUAL || operation == OP_UNEQUAL)
        return (value_order(a, b) == 0) == (operation == OP_EQUAL);
    return a.kind == VALUE_NUMBER &&
           ((a.number < b.number && operation <= OP_AT_MOST) ||
            (a.number > b.number && operation >= OP_MORE) ||
            (a.number == b.number && (operation == OP_AT_MOST || operation == OP_AT_LEAST)));
}

bool condition_holds(const struct node *node, const struct value *point, bool has_fields) {
    if (!node || node->kind == NODE_BOOLEAN)
        return !node || node->number != 0;
    if (node->operation == OP_AND)
        return condition_holds(node->left, point, has_fields) &&
               condition_holds(node->right, point, has_fields);
    if (node->operation == OP_OR)
        return condition_holds(node->left, point, has_fields) ||
               condition_holds(node->right, point, has_fields);
    return (node->names_field && !has_fields) || compare(node, point);
}
