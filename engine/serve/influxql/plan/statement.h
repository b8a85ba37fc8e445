/* Parses a request: SELECT and SHOW statements, with semicolons between them. */
#pragma once

#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"

enum statement_kind {
    SELECT,
    CREATE_DATABASE,
    SHOW_DATABASES,
    SHOW_POLICIES,
    SHOW_MEASUREMENTS,
    SHOW_TAG_KEYS,
    SHOW_TAG_VALUES,
    SHOW_FIELD_KEYS,
    SHOW_SERIES,
};

enum fill { FILL_NULL, FILL_NONE, FILL_PREVIOUS, FILL_LINEAR, FILL_NUMBER };

/* LIMIT and OFFSET. */
struct excerpt {
    int64_t limit; /* 0 for all */
    int64_t offset;
};

static inline bool excerpt_holds(struct excerpt excerpt, int64_t index) {
    return index >= excerpt.offset &&
           (excerpt.limit == 0 || index - excerpt.offset < excerpt.limit);
}

struct statement {
    enum statement_kind kind;
    struct node *columns;
    struct node *measurements; /* names and patterns, or else subqueries; NULL for all */
    struct node *databases;    /* all that it names */
    struct node *policies;
    struct node *condition;
    struct node *dimensions;
    struct node *keys; /* of WITH KEY */
    bool negates_keys;
    bool has_order;
    bool is_descending;
    enum fill fill;
    double fill_number;
    struct excerpt rows;
    struct excerpt series;
    const char *zone;
    struct statement *next;
};

static inline bool statement_has_subqueries(const struct statement *statement) {
    return statement->measurements && statement->measurements->kind == NODE_SUBQUERY;
}

enum { STATEMENTS_MAX = 100, SUBQUERY_DEPTH_MAX = 8 };

/* The statements borrow from `parameters`. A failure is in the arena's error. */
MUST_USE bool statements_parse(const char *text, json_t *parameters, struct arena *arena,
                               struct patterns *patterns, struct statement **first);
