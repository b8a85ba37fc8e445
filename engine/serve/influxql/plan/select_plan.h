/* How a SELECT is answered: which calls it makes, and in which passes it reads each device. */
#pragma once

#include "engine/serve/influxql/plan/binding.h"
#include "engine/serve/influxql/plan/functions.h"
#include "engine/serve/influxql/plan/statement.h"
#include "engine/serve/influxql/plan/times.h"

enum { WINDOWS_MAX = 100000 };
#define TOO_MANY_WINDOWS                                                                           \
    "a series has at most %d windows; give a longer interval, a shorter time or fill(none)"

enum pass_kind {
    PASS_LATEST,     /* each field's last value */
    PASS_BUCKETS,    /* aggregates that the typed query makes, from rollups too */
    PASS_AGGREGATES, /* aggregates of single points */
    PASS_TRACES,     /* every value */
};

struct pass {
    enum pass_kind kind;
    int64_t lead;       /* windows before the statement's first, which transforms use up */
    unsigned functions; /* a set of enum function */
    bool *reads;        /* by slot */
    struct pass *next;
};

/* A statement without functions has one too, which stands for its points. */
struct call {
    const struct node *node;  /* NULL for that one */
    const struct node *inner; /* the call of the field */
    enum function function;   /* of `inner` */
    int64_t lead;
    struct pass *pass;
    struct call *next;
};

struct group_key {
    const char *name;
    size_t slot;
};

/* Set `statement`, the binding's arena and `outer`, and zero the rest. */
struct select_plan {
    struct statement *statement;
    struct binding binding;
    const struct select_plan *outer; /* the statement around a subquery; else NULL */
    struct times times;
    /* By name. They have the first slots, and those of `outer` have the same slots as there. */
    struct group_key *keys;
    size_t key_count;
    size_t first_field;

    const char *time_name;
    struct call *calls; /* in order of their slots */
    size_t call_count;
    struct pass *passes;
    bool is_selector;  /* one call, that chooses points */
    int64_t lead_read; /* as in InfluxDB, the windows of a longer lead are empty */
    /* The slots that columns take from a point itself. Those from `kept_to` on are only compared.
     */
    bool keeps_points;
    size_t kept_from;
    size_t kept_to;
};

/* The three steps come in this order. Call select_plan_free in any case. This reads the times. */
MUST_USE bool select_plan_begin(struct select_plan *plan, int64_t now_ms);

/* Once wildcards are expanded. */
MUST_USE bool select_plan_name(struct select_plan *plan);

/* Once tags have their casts, and `outer` has had this step. */
MUST_USE bool select_plan_columns(struct select_plan *plan);
void select_plan_free(struct select_plan *plan);

/* The statement's times, and so many windows before them in its order. */
struct time_span select_plan_range(const struct select_plan *plan, int64_t lead);

static inline size_t first_field(const struct select_plan *plan) {
    return plan->first_field;
}
