/* One statement being answered: its memory, its texts and its way to the typed queries. */
#pragma once

#include "engine/query/fleet/device_iterator.h"
#include "engine/serve/influxql/plan/statement.h"
#include "schema/expressions/arena.h"
#include "schema/expressions/tree.h"
#include "schema/expressions/value.h"

struct task {
    struct device_iterator iterator;
    struct answer answer; /* of all that was asked */
    struct error query_error;
    struct arena arena;
    const struct patterns *patterns;
    int64_t now_ms;
    struct kept_text *texts;
    int64_t known_from; /* raised by each answer that lacks what was before a time */
};

/* All failures go to `error`, whose message must be empty. */
void task_begin(struct task *task, const struct query_sources *sources, size_t memory,
                const struct patterns *patterns, int64_t now_ms, struct error *error);
void task_free(struct task *task);

/* A copy that lasts for the task, and is the same for equal texts. NULL after a failure. */
MUST_USE const char *task_keep_text(struct task *task, const char *text);
/* Makes the value's text such a copy. */
MUST_USE bool task_keep(struct task *task, struct value *value);

/* For each turn of a long loop. False when the request has taken too long. */
MUST_USE bool task_may_go_on(struct task *task);

/* For from <= time < to. It borrows `fields`, and needs no freeing. */
struct request task_request(const struct task *task, enum request_kind kind, int64_t from,
                            int64_t to, json_t *fields);
/* It fails where MongoDB has left the answer partial. A sink fails by way of the task's error. */
MUST_USE bool task_ask(struct task *task, const struct query_sources *sources, const char *device,
                       const struct request *request, const struct answer_sink *sink,
                       struct answer *answer);
/* Passes a failure of the typed queries on, unless the task knows its cause. Always false. */
bool task_fail(struct task *task);

/* None for arrays and objects. A text is borrowed. */
struct value value_from_bson(const bson_iter_t *value);
