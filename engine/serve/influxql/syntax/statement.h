/* Parses a request: SELECT and SHOW statements, with semicolons between them. */
#pragma once

#include "engine/serve/influxql/syntax/arena.h"
#include "engine/serve/influxql/syntax/tree.h"

enum { STATEMENTS_MAX = 100, SUBQUERY_DEPTH_MAX = 8 };

/* The statements borrow from `parameters`. A failure is in the arena's error. */
MUST_USE bool statements_parse(const char *text, json_t *parameters, struct arena *arena,
                               struct patterns *patterns, struct statement **first);
