#include "schema/expressions/calculation.h"

#include "base/text.h"
#include "base/units.h"
#include "schema/expressions/evaluate.h"
#include "schema/expressions/expression.h"
#include "schema/values/datum.h"
#include "schema/values/number_text.h"
#include "schema/values/selection.h"

#include <math.h>
#include <stdlib.h>

struct calculation {
    struct arena arena;
    struct node *root;
    json_t *inputs; /* by slot */
};

static bool is_condition(const struct node *node) {
    return node->kind == NODE_BINARY && node->operation < OP_ADD;
}

static size_t slot_of(json_t *inputs, const char *name) {
    size_t slot = 0;
    while (slot < json_array_size(inputs) &&
           strcmp(json_string_value(json_array_get(inputs, slot)), name) != 0)
        slot++;
    return slot;
}

static bool bind_name(json_t *inputs, struct node *node, struct error *error) {
    if (node->cast == CAST_TAG || strcmp(node->text, "time") == 0)
        return FAIL(error, "it can use only the point's fields, and not its time or tags");
    node->names_field = true;
    node->slot = slot_of(inputs, node->text);
    if (node->slot == EXPRESSION_INPUTS_MAX)
        return FAIL(error, "it can use at most %d fields", EXPRESSION_INPUTS_MAX);
    return node->slot < json_array_size(inputs) ||
           json_array_append_new(inputs, json_string(node->text)) == 0 || FAIL_MEMORY(error);
}

static bool bind_number(json_t *inputs, struct node *node, struct error *error) {
    if (node->kind == NODE_NAME)
        return bind_name(inputs, node, error);
    if (node->kind == NODE_CALL && !node->math)
        return FAIL(error,
                    "there is no function %.60s() of one point; use one such as abs, round, sqrt, "
                    "ln, exp or pow",
                    node->text);
    if (is_condition(node))
        return FAIL(error, "a comparison gives no number");
    if (node->kind == NODE_TEXT)
        return FAIL(error, "'%.60s' is a text; write a field's name in double quotes, or in none",
                    node->text);
    if (node->kind == NODE_DURATION)
        return FAIL(error, "a number cannot have a unit");
    node->is_strict = true;
    if (node->kind == NODE_CALL || node->kind == NODE_BINARY)
        return bind_number(inputs, node->left, error) &&
               (!node->right || bind_number(inputs, node->right, error));
    return node->kind == NODE_NUMBER || FAIL(error, "a number or a field's name is missing");
}

static bool bind_compared(json_t *inputs, struct node *node, struct error *error) {
    return node->kind == NODE_TEXT || node->kind == NODE_BOOLEAN ||
           bind_number(inputs, node, error);
}

static bool bind_condition(json_t *inputs, struct node *node, struct error *error) {
    if (!is_condition(node))
        return FAIL(error, "AND and OR need comparisons, as in open = true");
    bool (*bind)(json_t *, struct node *, struct error *) =
        node->operation <= OP_AND ? bind_condition : bind_compared;
    return bind(inputs, node->left, error) && bind(inputs, node->right, error);
}

static bool read_expression(struct calculation *calculation, const char *text,
                            struct error *error) {
    calculation->arena = (struct arena){.most = MIB, .error = error};
    struct parser parser = {.text = text, .end = text, .arena = &calculation->arena};
    parser_advance(&parser);
    calculation->root = expression_parse(&parser);
    if (parser.kind != TOKEN_END)
        parser_expected(&parser, "an operator");
    calculation->arena.error = NULL;
    if (parser.has_failed)
        return false;
    return ((calculation->inputs = json_array()) || FAIL_MEMORY(error)) &&
           (is_condition(calculation->root) ? bind_condition : bind_number)(
               calculation->inputs, calculation->root, error);
}

bool calculation_parse(const char *text, struct calculation **calculation, struct error *error) {
    *calculation = NULL;
    if (strlen(text) > EXPRESSION_SIZE_MAX)
        return FAIL(error, "it can have at most %d bytes", EXPRESSION_SIZE_MAX);
    /* InfluxQL would take the rest for a comment. */
    if (strstr(text, "--"))
        return FAIL(error, "write a space between two minus signs");
    if (!(*calculation = calloc(1, sizeof **calculation)))
        return FAIL_MEMORY(error);
    if (read_expression(*calculation, text, error))
        return true;
    calculation_free(*calculation);
    *calculation = NULL;
    return false;
}

void calculation_free(struct calculation *calculation) {
    if (!calculation)
        return;
    arena_free(&calculation->arena);
    json_decref(calculation->inputs);
    free(calculation);
}

json_t *calculation_inputs(const struct calculation *calculation) {
    return calculation->inputs;
}

bool calculation_is_condition(const struct calculation *calculation) {
    return is_condition(calculation->root);
}

struct inputs {
    json_t *names;
    struct value values[EXPRESSION_INPUTS_MAX];
};

static bool take_input(void *context, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    struct inputs *inputs = context;
    size_t slot = slot_of(inputs->names, name);
    if (slot == json_array_size(inputs->names))
        return true;
    if (value_is_number(value))
        inputs->values[slot] = number_value(bson_iter_as_double(value));
    else if (BSON_ITER_HOLDS_BOOL(value))
        inputs->values[slot] = (struct value){VALUE_BOOLEAN, .number = bson_iter_bool(value)};
    else if (BSON_ITER_HOLDS_UTF8(value))
        inputs->values[slot] = text_value(bson_iter_utf8(value, NULL));
    return true;
}

/* Fifteen digits, so that 21.1 + 0.2 is 21.3. */
static json_t *result_of(struct value value) {
    char digits[REAL_TEXT_SIZE];
    double number;
    if (value.kind == VALUE_BOOLEAN)
        return json_boolean(value.number != 0);
    if (value.kind != VALUE_NUMBER || !isfinite(value.number))
        return json_null();
    text_format(digits, sizeof digits, "%.15g", value.number + 0.0);
    return parse_real(digits, &number) ? json_real(number) : json_null();
}

bool calculation_run(const struct calculation *calculation, const uint8_t *row, json_t **value) {
    struct inputs inputs = {calculation->inputs};
    size_t count = json_array_size(inputs.names);
    *value = NULL;
    if (count > 0 &&
        !selection_visit_row(&(struct selection){inputs.names, false, take_input, &inputs}, row))
        return false;
    for (size_t slot = 0; slot < count; slot++)
        if (inputs.values[slot].kind == VALUE_NONE)
            return true;
    *value = is_condition(calculation->root)
                 ? json_boolean(condition_holds(calculation->root, inputs.values, true))
                 : result_of(value_unquoted(evaluate(calculation->root, inputs.values, NULL)));
    return *value != NULL;
}
