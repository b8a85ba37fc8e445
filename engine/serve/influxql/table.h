/* Joins the outcomes of a series' calls by time, and writes its rows. */
#pragma once

#include "engine/serve/influxql/read/collector.h"
#include "engine/serve/influxql/results.h"

/* What a call gives for the series in hand. */
struct strand {
    const struct call *call;
    const struct collector *collector;
    bool has_input; /* in any series so far */
    double filler;
    struct buffer trace;
    size_t next;
    size_t past;
};

/* Set the first two, and zero the rest. A subquery writes to `rows` in place of the results. */
struct table {
    const struct select_plan *plan;
    struct results *results;
    struct buffer *rows; /* as a derived series has them */
    json_t *columns;
    struct strand *strands; /* by slot; set their calls and collectors */
    struct value *calls;
    struct value *point;
};

/* Call table_free in any case. */
MUST_USE bool table_prepare(struct table *table);
/* For the series of this subject, whose collectors are sorted. One without rows is left out. */
MUST_USE bool table_write(struct table *table, const struct subject *subject);
void table_free(struct table *table);
