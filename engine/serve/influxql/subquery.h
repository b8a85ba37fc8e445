/* What the statement around a subquery sees of it. */
#pragma once

#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/read/subjects.h"

/* As names_expand, for a statement whose subqueries have their columns named. */
MUST_USE bool subquery_expand_names(struct task *task, struct statement *statement);

/* Fills in the width and the sources. Both plans are complete. */
MUST_USE bool subquery_find_sources(struct task *task, const struct select_plan *inner,
                                    struct derived_series *series);
