/* Expressions of InfluxQL as they were written. Everything in them lives in an arena. */
#pragma once

#include "schema/expressions/math.h"
#include "schema/expressions/pattern.h"

#define MS_NS INT64_C(1000000)

enum node_kind {
    NODE_NAME,
    NODE_WILDCARD,
    NODE_PATTERN,
    NODE_CALL,
    NODE_BINARY,
    NODE_NUMBER,
    NODE_DURATION,
    NODE_TEXT,
    NODE_BOOLEAN,
    NODE_SUBQUERY,
};

/* From those that bind least. */
enum operation {
    OP_OR,
    OP_AND,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_MATCH,
    OP_MISMATCH,
    OP_LESS,
    OP_AT_MOST,
    OP_MORE,
    OP_AT_LEAST,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    OP_BIT_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
};

enum cast { CAST_NONE, CAST_TAG, CAST_FIELD };

/* What a cast to a type does to a field's values. */
enum conversion { AS_STORED, AS_FLOAT, AS_INTEGER, AS_STRING, AS_BOOLEAN };

struct node {
    enum node_kind kind;
    enum operation operation;
    enum cast cast;
    enum conversion conversion;
    bool is_strict;   /* a division by 0 is not finite, where InfluxDB makes it 0 */
    bool is_whole;    /* a number that `integer` has exactly */
    const char *text; /* also a name; that of a function is in lower case */
    double number;    /* also a boolean */
    int64_t integer;  /* also a duration, in ns */
    struct pattern *pattern;
    const struct math_function *math; /* for a call of one */
    struct statement *subquery;
    struct node *left;  /* also the first argument of a call, */
    struct node *right; /* and the list of its others */
    struct node *next;  /* in a list */
    int height;         /* of the tree below it, as it was parsed */
    const char *alias;
    size_t slot; /* where the value of a field or a call is found, once the statement is planned */
    bool names_field; /* in a planned condition */
};
