#include "engine/serve/influxql/plan/statement.h"

#include "schema/expressions/expression.h"

#include <assert.h>
#include <string.h>

#define LIMIT_LARGEST (INT64_C(1) << 40)

typedef struct node *item_parser(struct parser *parser, struct statement *statement);

static struct node *parse_list(struct parser *parser, struct statement *statement,
                               item_parser *parse) {
    struct node *first = NULL;
    struct node **end = &first;
    do {
        *end = parse(parser, statement);
        end = &(*end)->next;
    } while (parser_takes(parser, ","));
    return first;
}

static struct node *parse_name(struct parser *parser, struct statement *statement) {
    (void)statement;
    return parser_node(parser, (struct node){NODE_NAME, .text = parser_take_name(parser)});
}

static struct node *parse_dimension(struct parser *parser, struct statement *statement) {
    (void)statement;
    return expression_parse(parser);
}

static struct node *parse_column(struct parser *parser, struct statement *statement) {
    (void)statement;
    struct node *column = expression_parse(parser);
    if (parser_takes(parser, "AS"))
        column->alias = parser_take_name(parser);
    return column;
}

static void prepend(struct node **list, struct node *node) {
    if (node) {
        node->next = *list;
        *list = node;
    }
}

/* As in database.policy.measurement, where the policy may be empty. */
static struct node *parse_measurement(struct parser *parser, struct statement *statement) {
    struct node *parts[3] = {NULL};
    size_t count = 0;

    do {
        if (count != 1 || !parser_sees(parser, "."))
            parts[count] = parser_sees(parser, "/") ? parser_take_pattern(parser)
                                                    : parse_name(parser, statement);
        count++;
    } while (count < COUNT_OF(parts) &&
             !(parts[count - 1] && parts[count - 1]->kind == NODE_PATTERN) &&
             parser_takes(parser, "."));
    prepend(&statement->policies, count > 1 ? parts[count - 2] : NULL);
    prepend(&statement->databases, count > 2 ? parts[0] : NULL);
    assert(parts[count - 1]);
    return parts[count - 1];
}

static int64_t parse_count(struct parser *parser, const char *keyword) {
    if (!parser_takes(parser, keyword))
        return 0;
    struct node count = parser->literal;
    if (parser->kind != TOKEN_LITERAL || !count.is_whole || count.integer < 0)
        parser_expected(parser, "a whole number");
    parser_advance(parser);
    return MIN_OF(count.integer, LIMIT_LARGEST);
}

static struct excerpt parse_excerpt(struct parser *parser, const char *limit, const char *offset) {
    int64_t count = parse_count(parser, limit);
    return (struct excerpt){count, parse_count(parser, offset)};
}

static void parse_fill(struct parser *parser, struct statement *statement) {
    static const char *const WORDS[] = {"null", "none", "previous", "linear"};
    parser_needs(parser, "(");
    while (statement->fill < FILL_NUMBER && !parser_takes(parser, WORDS[statement->fill]))
        statement->fill++;
    if (statement->fill == FILL_NUMBER) {
        const struct node *number = expression_parse(parser);
        if (number->kind != NODE_NUMBER)
            parser_fail(parser, "fill takes null, none, previous, linear or a number");
        statement->fill_number = number->number;
    }
    parser_needs(parser, ")");
}

static void parse_order(struct parser *parser, struct statement *statement) {
    parser_needs(parser, "BY");
    statement->has_order = true;
    if (!parser_sees(parser, "ASC") && !parser_sees(parser, "DESC") &&
        strcmp(parser_take_name(parser), "time") != 0)
        parser_fail(parser, "ORDER BY anything but time is not supported");
    statement->is_descending = !parser_takes(parser, "ASC") && parser_takes(parser, "DESC");
}

static void parse_zone(struct parser *parser, struct statement *statement) {
    parser_needs(parser, "(");
    const struct node *zone = expression_parse(parser);
    if (zone->kind != NODE_TEXT)
        parser_fail(parser, "tz takes a zone in single quotes, such as 'Europe/Berlin'");
    statement->zone = zone->text;
    parser_needs(parser, ")");
}

static void parse_select(struct parser *parser, struct statement *statement);

/* Its statement is NULL after a failure. */
static struct node *add_subquery(struct parser *parser) {
    struct node node = {NODE_SUBQUERY,
                        .subquery = arena_take(parser->arena, sizeof *node.subquery)};
    if (!node.subquery)
        parser_fail(parser, "the subqueries take too much memory");
    return parser_node(parser, node);
}

static struct node *parse_source(struct parser *parser, struct statement *statement) {
    if (!parser_takes(parser, "("))
        return parse_measurement(parser, statement);
    if (++parser->subquery_depth > SUBQUERY_DEPTH_MAX)
        parser_fail(parser, "at most %d subqueries may be nested", SUBQUERY_DEPTH_MAX);
    parser_needs(parser, "SELECT");
    struct node *source = add_subquery(parser);
    if (source->subquery)
        parse_select(parser, source->subquery);
    parser->subquery_depth--;
    parser_needs(parser, ")");
    return source;
}

/* A measurement beside a subquery becomes one: SELECT *::field FROM it GROUP BY *. */
static void wrap_measurements(struct parser *parser, struct statement *statement) {
    bool has_subquery = false;
    for (const struct node *node = statement->measurements; node && !parser->has_failed;
         node = node->next)
        has_subquery = has_subquery || node->kind == NODE_SUBQUERY;
    for (struct node **place = &statement->measurements;
         has_subquery && !parser->has_failed && *place; place = &(*place)->next) {
        struct node *measurement = *place;
        if (measurement->kind == NODE_SUBQUERY || !(*place = add_subquery(parser))->subquery)
            continue;
        (*place)->next = measurement->next;
        measurement->next = NULL;
        *(*place)->subquery = (struct statement){
            .columns = parser_node(parser, (struct node){NODE_WILDCARD, .cast = CAST_FIELD}),
            .measurements = measurement,
            .dimensions = parser_node(parser, (struct node){NODE_WILDCARD})};
    }
}

static void parse_select(struct parser *parser, struct statement *statement) {
    statement->columns = parse_list(parser, statement, parse_column);
    if (parser_sees(parser, "INTO"))
        parser_fail(parser, "INTO is not supported, as statements only read");
    parser_needs(parser, "FROM");
    statement->measurements = parse_list(parser, statement, parse_source);
    wrap_measurements(parser, statement);
    if (parser_takes(parser, "WHERE"))
        statement->condition = expression_parse(parser);
    if (parser_takes(parser, "GROUP")) {
        parser_needs(parser, "BY");
        statement->dimensions = parse_list(parser, statement, parse_dimension);
    }
    if (parser_takes(parser, "fill"))
        parse_fill(parser, statement);
    if (parser_takes(parser, "ORDER"))
        parse_order(parser, statement);
    statement->rows = parse_excerpt(parser, "LIMIT", "OFFSET");
    statement->series = parse_excerpt(parser, "SLIMIT", "SOFFSET");
    if (parser_takes(parser, "tz"))
        parse_zone(parser, statement);
}

static void parse_keys(struct parser *parser, struct statement *statement) {
    parser_needs(parser, "WITH");
    parser_needs(parser, "KEY");
    statement->negates_keys =
        parser_sees(parser, "!=") || parser_sees(parser, "<>") || parser_sees(parser, "!~");
    if (parser_takes(parser, "IN")) {
        parser_needs(parser, "(");
        statement->keys = parse_list(parser, statement, parse_name);
        parser_needs(parser, ")");
    } else if (parser_takes(parser, "=~") || parser_takes(parser, "!~")) {
        statement->keys = parser_take_pattern(parser);
    } else {
        if (!parser_takes(parser, "!=") && !parser_takes(parser, "<>"))
            parser_needs(parser, "=");
        statement->keys = parse_name(parser, statement);
    }
}

static void refuse_statement(struct parser *parser, const char *start) {
    int length = (int)MIN_OF(parser->end - start, 60);
    if (parser->kind == TOKEN_WORD)
        parser_fail(
            parser,
            "%.*s is not supported; use SELECT, or SHOW with DATABASES, RETENTION POLICIES, "
            "MEASUREMENTS, SERIES, TAG KEYS, TAG VALUES or FIELD KEYS",
            length, start);
    parser_expected(parser, "a keyword");
}

static enum statement_kind parse_subject(struct parser *parser) {
    if (parser_takes(parser, "DATABASES"))
        return SHOW_DATABASES;
    if (parser_takes(parser, "MEASUREMENTS"))
        return SHOW_MEASUREMENTS;
    if (parser_takes(parser, "SERIES"))
        return SHOW_SERIES;
    if (parser_takes(parser, "RETENTION"))
        return parser_takes(parser, "POLICIES") ? SHOW_POLICIES : SELECT;
    if (parser_takes(parser, "FIELD"))
        return parser_takes(parser, "KEYS") ? SHOW_FIELD_KEYS : SELECT;
    if (!parser_takes(parser, "TAG"))
        return SELECT;
    if (parser_takes(parser, "KEYS"))
        return SHOW_TAG_KEYS;
    return parser_takes(parser, "VALUES") ? SHOW_TAG_VALUES : SELECT;
}

static void parse_show(struct parser *parser, struct statement *statement, const char *start) {
    enum statement_kind kind = statement->kind = parse_subject(parser);
    if (kind == SELECT || parser_sees(parser, "CARDINALITY") || parser_sees(parser, "EXACT"))
        refuse_statement(parser, start);
    if (kind != SHOW_DATABASES && parser_takes(parser, "ON"))
        statement->databases = parse_name(parser, statement);
    if (kind < SHOW_MEASUREMENTS)
        return;
    if (kind == SHOW_MEASUREMENTS && parser_takes(parser, "WITH")) {
        parser_needs(parser, "MEASUREMENT");
        if (!parser_takes(parser, "=~"))
            parser_needs(parser, "=");
        statement->measurements = parse_measurement(parser, statement);
    }
    if (kind != SHOW_MEASUREMENTS && parser_takes(parser, "FROM"))
        statement->measurements = parse_list(parser, statement, parse_measurement);
    if (kind == SHOW_TAG_VALUES)
        parse_keys(parser, statement);
    if (parser_takes(parser, "WHERE"))
        statement->condition = expression_parse(parser);
    statement->rows = parse_excerpt(parser, "LIMIT", "OFFSET");
}

/* Clients ask for their database before they write. Its settings are of no use here. */
static void parse_create(struct parser *parser, struct statement *statement, const char *start) {
    if (!parser_takes(parser, "DATABASE"))
        refuse_statement(parser, start);
    statement->kind = CREATE_DATABASE;
    statement->databases = parse_name(parser, statement);
    if (parser_takes(parser, "WITH") && parser_takes(parser, "NAME"))
        statement->policies = parse_name(parser, statement);
}

static void parse_statement(struct parser *parser, struct statement *statement) {
    const char *start = parser->start;
    if (parser_takes(parser, "SELECT"))
        parse_select(parser, statement);
    else if (parser_takes(parser, "SHOW"))
        parse_show(parser, statement, start);
    else if (parser_takes(parser, "CREATE"))
        parse_create(parser, statement, start);
    else
        refuse_statement(parser, start);
    if (parser->kind != TOKEN_END && !parser_sees(parser, ";"))
        parser_expected(parser, ";");
}

bool statements_parse(const char *text, json_t *parameters, struct arena *arena,
                      struct patterns *patterns, struct statement **first) {
    struct parser parser = {text, text, parameters, arena, patterns};
    size_t count = 0;
    *first = NULL;
    parser_advance(&parser);
    for (struct statement **end = first; parser.kind != TOKEN_END;) {
        if (parser_takes(&parser, ";"))
            continue;
        if (++count > STATEMENTS_MAX)
            return FAIL(arena->error, "a request has at most %d statements", STATEMENTS_MAX);
        if (!(*end = arena_take(arena, sizeof **end)))
            return false;
        parse_statement(&parser, *end);
        end = &(*end)->next;
    }
    return !parser.has_failed;
}
