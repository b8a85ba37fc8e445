/* A type's `tags`: the places in a payload that describe its device. */
#pragma once

#include "schema/values/tags.h"

/* Checks them. `*rules` is borrowed from the settings, and NULL for none. */
MUST_USE bool tag_rules_read(json_t *settings, json_t **rules, struct error *error);

/* The path that a rule names. */
const char *tag_rule_path(json_t *rule);
