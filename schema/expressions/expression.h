/* Parses a column, a condition or a dimension. */
#pragma once

#include "schema/expressions/tokens.h"

struct node *expression_parse(struct parser *parser);
