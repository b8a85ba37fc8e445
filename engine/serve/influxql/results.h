/* Writes a statement's series as InfluxDB's JSON. */
#pragma once

#include "engine/serve/influxql/read/task.h"
#include "schema/time/zone.h"

/* Set the first three, and zero the rest. What is written counts as the task's memory. */
struct results {
    struct task *task;
    struct buffer *text;
    int64_t epoch_ns; /* the unit of times; 0 for RFC 3339 */
    size_t series_count;
    bool has_tags; /* the series in hand, */
    bool has_rows; /* and so far */
};

/* A series has a name, which may be NULL, then any tags, its columns and its rows. */
MUST_USE bool results_begin_series(struct results *results, const char *name);
MUST_USE bool results_add_tag(struct results *results, const char *key, const char *value);
MUST_USE bool results_name_columns(struct results *results, json_t *columns);
MUST_USE bool results_end_series(struct results *results);

/* A row is a first item and some more. */
MUST_USE bool results_begin_row(struct results *results, struct value first);
MUST_USE bool results_begin_timed_row(struct results *results, int64_t ms, int64_t more_ns,
                                      const struct zone *zone);
MUST_USE bool results_add(struct results *results, struct value value);
