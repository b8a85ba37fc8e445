/* Adds the fields that a prototype declares with "expr" to a row. */
#pragma once

#include "schema/types/prototype.h"
#include "schema/values/problems.h"

#include <bson/bson.h>

/* `absent` is an array of the names that are known to have no value, and gets those that follow
 * from them. Returns how many fields it has added. */
size_t calculated_append(const struct prototype *prototype, bson_t *row, bson_t *absent,
                         struct problems *problems);
