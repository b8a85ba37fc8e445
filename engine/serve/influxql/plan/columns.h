/* The columns of a SELECT: what its wildcards stand for, and what they are called. */
#pragma once

#include "engine/serve/influxql/plan/statement.h"
#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"
#include "schema/expressions/value.h"

enum { COLUMNS_MAX = 2048 };

/* What a wildcard may stand for. */
struct column_key {
    const char *name;
    enum value_kind kind; /* none for a tag */
};

bool columns_have_wildcard(const struct statement *statement);

/* `keys` are in order. */
MUST_USE bool columns_expand(struct statement *statement, const struct column_key *keys,
                             size_t count, struct arena *arena);

/* The same for GROUP BY, with the tags among the keys. */
bool dimensions_have_wildcard(const struct statement *statement);
MUST_USE bool dimensions_expand(struct statement *statement, const struct column_key *keys,
                                size_t count, struct arena *arena);

/* Takes "time" out, adds the tags that top() and bottom() name, and gives each column its alias. */
MUST_USE bool columns_name(struct statement *statement, const char **time_name,
                           struct arena *arena);
