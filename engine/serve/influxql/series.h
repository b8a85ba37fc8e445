/* Which series a SELECT has, and their order. */
#pragma once

#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/read/subjects.h"

enum { SERIES_MAX = 10000 };
#define TOO_MANY_SERIES "a statement has at most %d series; choose some with WHERE or SLIMIT"

/* Leaves the subjects of the series that SLIMIT chooses, in the order in which they are answered.
 * Those of a subquery come so that each series of the statement around it is in one piece. */
MUST_USE bool series_arrange(struct task *task, const struct select_plan *plan,
                             struct buffer *subjects);

bool series_are_same(const struct select_plan *plan, const struct subject *a,
                     const struct subject *b);
