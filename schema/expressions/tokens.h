/* Reads a request token by token.
 *
 * Errors: the first is kept, and the text then seems to end. So callers check only once. */
#pragma once

#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"

enum { NODES_MAX = 10000, BRACKETS_MAX = 32, HEIGHT_MAX = 200 };

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_LITERAL, TOKEN_SIGN };

/* Set the first five, zero the rest, and call parser_advance. */
struct parser {
    const char *text;
    const char *end;    /* of the token in hand; at first, `text` */
    json_t *parameters; /* what $name stands for */
    struct arena *arena;
    struct patterns *patterns; /* NULL to allow none */
    enum token_kind kind;
    const char *start;
    struct node literal; /* also the text of a quoted name */
    size_t node_count;
    int depth;
    int subquery_depth;
    bool has_failed;
    struct node spare; /* stands in for nodes after a failure */
};

void parser_advance(struct parser *parser);

/* For a keyword in any letter case, or a sign. */
bool parser_sees(const struct parser *parser, const char *token);
bool parser_takes(struct parser *parser, const char *token);
void parser_needs(struct parser *parser, const char *token);

struct node *parser_node(struct parser *parser, struct node node);
const char *parser_take_name(struct parser *parser);
/* The token in hand must be the slash that begins it. */
struct node *parser_take_pattern(struct parser *parser);

/* These add where it is. */
void parser_fail(struct parser *parser, const char *format, ...) PRINTF_LIKE(2, 3);
void parser_expected(struct parser *parser, const char *what);
