/* What a datatype declares of its counters, beyond the usual rules.
 *
 * Devices' records hold these as text, so that whoever reads or folds a ring counts in the same
 * way. Equal sets are one object, which lasts as long as the process.
 *
 * Threads: safe from any. NULL is the set that declares nothing. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Rollup pages store these. */
enum counter_kind { COUNTER_LIFETIME, COUNTER_DAILY, COUNTER_WRAPPING };

struct counter_rule {
    enum counter_kind kind;
    double wrap; /* the value at which it is 0 again */
};

struct counter_rules;

/* From an object with "daily", or the wrap, for each field. False when out of memory. */
MUST_USE bool counter_rules_from_json(json_t *fields, const struct counter_rules **rules);

/* NULL also for a text that is NULL or cannot be read. */
const struct counter_rules *counter_rules_from_text(const char *text);

/* "" for NULL. */
const char *counter_rules_text(const struct counter_rules *rules);

struct counter_rule counter_rules_find(const struct counter_rules *rules, const char *field);
