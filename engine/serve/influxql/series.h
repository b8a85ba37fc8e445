/* Which series a SELECT has, and which columns its wildcards give them. */
#pragma once

#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/subjects.h"

enum { SERIES_MAX = 10000 };

/* Expands wildcards, and tells tags from fields, by all devices of its measurements. */
MUST_USE bool series_resolve_names(struct task *task, struct select_plan *plan);

/* Fills the empty buffer with subjects, in the order of their series. */
MUST_USE bool series_list(struct task *task, struct select_plan *plan, struct buffer *subjects);

/* 0 if they are of one series. */
int series_order(const struct subject *a, const struct subject *b);
