#include "schema/expressions/expression.h"

#include "base/text.h"
#include "schema/values/limits.h"

#include <ctype.h>
#include <string.h>

static const struct {
    const char *token;
    enum operation operation;
    int binding;
} OPERATORS[] = {
    {"OR", OP_OR, 1},      {"AND", OP_AND, 2},    {"=", OP_EQUAL, 3},     {"!=", OP_UNEQUAL, 3},
    {"<>", OP_UNEQUAL, 3}, {"=~", OP_MATCH, 3},   {"!~", OP_MISMATCH, 3}, {"<", OP_LESS, 3},
    {"<=", OP_AT_MOST, 3}, {">", OP_MORE, 3},     {">=", OP_AT_LEAST, 3}, {"+", OP_ADD, 4},
    {"-", OP_SUBTRACT, 4}, {"*", OP_MULTIPLY, 5}, {"/", OP_DIVIDE, 5},    {"%", OP_REMAINDER, 5},
    {"&", OP_BIT_AND, 5},  {"|", OP_BIT_OR, 4},   {"^", OP_BIT_XOR, 4},
};

static struct node *parse_operand(struct parser *parser);

/* Makes the node, with the cast that follows it. */
static struct node *parse_cast(struct parser *parser, struct node node) {
    static const char *const TYPES[] = {"field", "float", "integer", "string", "boolean"};
    if (!parser_takes(parser, "::"))
        return parser_node(parser, node);
    node.cast = parser_takes(parser, "tag") ? CAST_TAG : CAST_FIELD;
    size_t type = 0;
    while (node.cast == CAST_FIELD && type < COUNT_OF(TYPES) && !parser_takes(parser, TYPES[type]))
        type++;
    if (type == COUNT_OF(TYPES))
        parser_expected(parser, "tag, field, float, integer, string or boolean");
    else
        node.conversion = (enum conversion)type;
    return parser_node(parser, node);
}

static struct node *parse_call(struct parser *parser, const char *name) {
    struct node call = {NODE_CALL, .text = name};
    /* The name is the arena's own copy. */
    for (char *at = (char *)name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (!parser_sees(parser, ")"))
        call.left = expression_parse(parser);
    for (struct node **end = &call.right; parser_takes(parser, ","); end = &(*end)->next)
        *end = expression_parse(parser);
    call.math = math_function_named(name);
    if (call.math &&
        (!call.left || !call.right != !call.math->of_two || (call.right && call.right->next)))
        parser_fail(parser, "%s() takes %s", name,
                    call.math->of_two ? "two arguments" : "one argument");
    parser_needs(parser, ")");
    return parser_node(parser, call);
}

static struct node *parse_named(struct parser *parser) {
    const char *name = parser_take_name(parser);
    if (parser_takes(parser, "("))
        return parse_call(parser, name);
    if (parser_sees(parser, ".")) {
        char dotted[FIELD_NAME_MAX + 2];
        size_t length = text_format(dotted, sizeof dotted, "%s", name);
        while (length <= FIELD_NAME_MAX && parser_takes(parser, "."))
            length += text_format(dotted + length, sizeof dotted - length, ".%s",
                                  parser_take_name(parser));
        if (length > FIELD_NAME_MAX || !(name = arena_copy(parser->arena, dotted, length)))
            parser_fail(parser, "this name is too long");
    }
    return parse_cast(parser, (struct node){NODE_NAME, .text = name});
}

static struct node *parse_negated(struct parser *parser) {
    struct node *operand = parse_operand(parser);
    if ((operand->kind != NODE_NUMBER && operand->kind != NODE_DURATION) ||
        operand->integer == INT64_MIN) {
        struct node *factor = parser_node(
            parser, (struct node){NODE_NUMBER, .is_whole = true, .number = -1, .integer = -1});
        return parser_node(
            parser, (struct node){NODE_BINARY, OP_MULTIPLY, .left = factor, .right = operand});
    }
    operand->number = -operand->number;
    operand->integer = -operand->integer;
    return operand;
}

static struct node *parse_nested(struct parser *parser) {
    if (parser_takes(parser, "-"))
        return parse_negated(parser);
    if (parser_takes(parser, "+"))
        return parse_operand(parser);
    if (parser_takes(parser, "DISTINCT")) {
        struct node *field = parse_operand(parser);
        return parser_node(parser, (struct node){NODE_CALL, .text = "distinct", .left = field});
    }
    if (!parser_takes(parser, "("))
        return parse_named(parser);
    struct node *inner = expression_parse(parser);
    parser_needs(parser, ")");
    return inner;
}

static struct node *parse_operand(struct parser *parser) {
    if (parser_sees(parser, "/"))
        return parser_take_pattern(parser);
    if (parser_takes(parser, "*"))
        return parse_cast(parser, (struct node){NODE_WILDCARD});
    struct node literal = parser->literal;
    if (parser_sees(parser, "true") || parser_sees(parser, "false")) {
        literal = (struct node){NODE_BOOLEAN, .number = parser_sees(parser, "true")};
    } else if (parser->kind != TOKEN_LITERAL) {
        if (++parser->depth > BRACKETS_MAX)
            parser_fail(parser, "at most %d brackets and calls may be nested", BRACKETS_MAX);
        struct node *nested = parse_nested(parser);
        parser->depth--;
        return nested;
    }
    parser_advance(parser);
    return parser_node(parser, literal);
}

/* AND and OR give the same in any grouping, so a long chain of them becomes a tree of little
 * height. The order of the operands stays. */
static struct node *join(struct parser *parser, struct node *left, enum operation operation,
                         struct node *right) {
    if (!parser->has_failed && operation <= OP_AND && left->kind == NODE_BINARY &&
        left->operation == operation &&
        MAX_OF(left->right->height, right->height) < left->left->height) {
        left->right = join(parser, left->right, operation, right);
        return left;
    }
    return parser_node(parser, (struct node){NODE_BINARY, operation, .left = left, .right = right});
}

static struct node *parse_binding(struct parser *parser, int least) {
    struct node *left = parse_operand(parser);
    for (;;) {

        size_t found = 0;
        while (found < COUNT_OF(OPERATORS) &&
               (OPERATORS[found].binding < least || !parser_takes(parser, OPERATORS[found].token)))
            found++;
        if (found == COUNT_OF(OPERATORS))
            return left;
        enum operation operation = OPERATORS[found].operation;
        struct node *right = operation == OP_MATCH || operation == OP_MISMATCH
                                 ? parser_take_pattern(parser)
                                 : parse_binding(parser, OPERATORS[found].binding + 1);
        left = join(parser, left, operation, right);
    }
}

struct node *expression_parse(struct parser *parser) {
    return parse_binding(parser, 0);
}
