#include "engine/serve/influxql/plan/conditions.h"

#include "schema/expressions/pattern.h"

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
        holds[i] = condition_holds(node, point, true);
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
