/* The items of an answer as JSON values. Each is a new reference, or NULL when out of memory. */
#pragma once

#include "engine/query/answer.h"

/* The key of an answer's items, by its kind. */
extern const char *const ANSWER_KEYS[];

json_t *describe_statistics(struct statistics numbers);
json_t *describe_latest(const struct latest_value *latest);
