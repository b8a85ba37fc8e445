/* Gives the points of a device that meet a statement's condition, in order of time. Rows of one
 * time make one point, unless they have a field in common. */
#pragma once

#include "engine/serve/influxql/plan/conditions.h"
#include "engine/serve/influxql/plan/select_plan.h"
#include "engine/serve/influxql/read/subjects.h"

struct point_taker {
    void *context;
    /* All that it got since the last beginning for this device is void. May be NULL. */
    void (*begin)(void *context);
    /* The point and its texts are borrowed. Set `has_enough` to get no more. */
    bool (*take)(void *context, int64_t time, const struct value *point, bool *has_enough);
    /* If not NULL, only pages in which some field's numbers reach this one are needed. */
    const double *sought;
    /* Takes, in place of `take`, those points of the run for which `holds` is 1. May be NULL. */
    bool (*take_run)(void *context, const struct column_run *run, const uint8_t *holds);
};

/* Set the first two, and zero the rest. */
struct point_reader {
    struct task *task;
    const struct select_plan *plan;

    const struct point_taker *taker;
    json_t *names;
    uint64_t initials;
    int64_t time;
    struct value *point;  /* that more rows may be added to */
    struct buffer *texts; /* of that point, by slot */
    struct value *row;
    const struct column **columns; /* of the slice in hand, by slot */
    bool has_point;
    bool has_enough;
};

/* The request is a stream, for all fields of the statement. */
MUST_USE bool point_reader_run(struct point_reader *reader, const struct query_sources *sources,
                               const struct subject *subject, const struct request *request,
                               const struct point_taker *taker);
void point_reader_free(struct point_reader *reader);
