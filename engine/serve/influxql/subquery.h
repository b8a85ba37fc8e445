/* What the statement around a subquery sees of it. */
#pragma once

#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/read/subjects.h"

/* Adds its columns and the tags that it groups by, as struct column_key. */
MUST_USE bool subquery_add_keys(struct task *task, const struct statement *subquery,
                                struct buffer *keys);

/* Fills in the width and the sources. Both plans are complete. */
MUST_USE bool subquery_find_sources(struct task *task, const struct select_plan *inner,
                                    struct derived_series *series);
