#include "engine/serve/influxql/plan/evaluate.h"
#include "schema/values/number_text.h"

#include <math.h>
#include <string.h>

static double compute(enum operation operation, double a, double b) {
    switch (operation) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return b == 0 ? 0 : a / b;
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
               ? number_value(compute(node->operation, a.number, b.number))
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

#define COMPARE_ALL(operator)                                                                      \
    for (size_t i = 0; i < count; i++)                                                             \
    holds[i] = numbers[i] operator limit

static void compare_numbers(enum operation operation, const double *numbers, double limit,
                            size_t count, uint8_t *restrict holds) {
    if (operation == OP_LESS)
        COMPARE_ALL(<);
    else if (operation == OP_AT_MOST)
        COMPARE_ALL(<=);
    else if (operation == OP_MORE)
        COMPARE_ALL(>);
    else if (operation == OP_AT_LEAST)
        COMPARE_ALL(>=);
    else if (operation == OP_EQUAL)
        COMPARE_ALL(==);
    else
        COMPARE_ALL(!=);
}

void column_run_read(const struct column_run *run, size_t index, struct value *point) {
    for (size_t slot = run->first_field; slot < run->width; slot++) {
        const struct column *column = run->columns[slot];
        uint8_t type = column ? column->types[run->first + index] : 0;
        point[slot] = type == 0
                          ? (struct value){VALUE_NONE}
                          : (struct value){type == BSON_TYPE_BOOL ? VALUE_BOOLEAN : VALUE_NUMBER,
                                           .number = column->numbers[run->first + index]};
    }
}

void condition_select(const struct node *node, const struct column_run *run, struct value *point,
                      uint8_t holds[COLUMN_RUN_MAX]) {
    bool is_binary = node && node->kind == NODE_BINARY;
    if (is_binary && node->operation <= OP_AND) {
        uint8_t other[COLUMN_RUN_MAX];
        condition_select(node->left, run, point, holds);
        condition_select(node->right, run, point, other);
        for (size_t i = 0; i < run->count; i++)
            holds[i] = node->operation == OP_AND ? holds[i] & other[i] : holds[i] | other[i];
        return;
    }
    if (!is_binary || !node->names_field) {
        memset(holds, condition_holds(node, point, true), run->count);
        return;
    }
    const struct column *column = node->left->kind == NODE_NAME && node->left->names_field &&
                                          node->left->conversion <= AS_FLOAT
                                      ? run->columns[node->left->slot]
                                      : NULL;
    if (column && column->number_count == run->page_count && node->right->kind == NODE_NUMBER) {
        compare_numbers(node->operation, column->numbers + run->first, node->right->number,
                        run->count, holds);
        return;
    }
    for (size_t i = 0; i < run->count; i++) {
        column_run_read(run, i, point);
        holds[i] = compare(node, point);
    }
}

bool condition_narrows(const struct node *node, size_t tag, json_t *values) {
    if (!node || node->kind != NODE_BINARY)
        return false;
    if (node->operation == OP_AND)
        return condition_narrows(node->left, tag, values) ||
               condition_narrows(node->right, tag, values);
    if (node->operation == OP_OR)
        return condition_narrows(node->left, tag, values) &&
               condition_narrows(node->right, tag, values);
    if (node->left->kind != NODE_NAME || node->left->slot != tag)
        return false;
    if (node->operation == OP_EQUAL && node->right->kind == NODE_TEXT)
        return json_object_set_new(values, node->right->text, json_true()) == 0;
    return node->operation == OP_MATCH &&
           json_object_update(values, pattern_choices(node->right->pattern)) == 0;
}
