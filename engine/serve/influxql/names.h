/* What the names and wildcards of a SELECT stand for, by the devices of its measurements. */
#pragma once

#include "engine/serve/influxql/plan/columns.h"
#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/read/subjects.h"

/* Expands the wildcards of its columns and of GROUP BY. */
MUST_USE bool names_expand(struct task *task, struct statement *statement);

/* The same with these fields and tags, which it sorts. They may repeat. */
MUST_USE bool names_expand_with(struct task *task, struct statement *statement,
                                struct buffer *keys);

/* Gives the names that are tags their cast. */
MUST_USE bool names_find_tags(struct task *task, struct statement *statement);

/* Fails if a tag of the plan, which none of the subjects has, is a field. Otherwise a mistake would
 * give one blended series that looks right. */
MUST_USE bool names_check_tags(struct task *task, const struct select_plan *plan,
                               const struct buffer *subjects);

/* Appends the tags of the statement's measurements, and maybe their fields, as struct column_key.
 */
MUST_USE bool names_add_keys(struct task *task, const struct statement *statement, bool with_fields,
                             struct buffer *keys);
