#include "engine/serve/influxql/influxql.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/serve/influxql/plan/statement.h"
#include "engine/serve/influxql/select.h"
#include "engine/serve/influxql/show.h"
#include "schema/values/json_text.h"

#include <stdlib.h>

struct batch_run {
    const struct query_sources *sources;
    const struct influxql_request *request;
    struct buffer *reply;
    struct arena arena; /* of the statements */
    struct patterns patterns;
    int64_t epoch_ns;
};

/* "" if it is not given. */
static const char *parameter(const struct batch_run *run, const char *name) {
    const char *text = json_string_value(json_object_get(run->request->parameters, name));
    return text ? text : "";
}

static bool read_epoch(struct batch_run *run, struct error *error) {
    static const char *const NAMES[] = {"",   "n", "ns", "u", "us",      "\u00B5",
                                        "ms", "s", "m",  "h", "rfc3339", NULL};
    static const int64_t UNITS[] = {
        0, 1, 1, 1000, 1000, 1000, MS_NS, SECOND_MS * MS_NS, MINUTE_MS * MS_NS, HOUR_MS * MS_NS, 0};
    int found = text_find_word(NAMES, parameter(run, "epoch"));
    run->epoch_ns = UNITS[MAX_OF(found, 0)];
    return found >= 0 || FAIL(error, "epoch is ns, u, ms, s, m or h");
}

/* `given` is a parameter, which only counts if the statement names none. */
static bool check_names(const struct node *names, const char *given, const char *ours,
                        const char *what, struct error *error) {
    const char *wrong = !names && given[0] && strcmp(given, ours) != 0 ? given : NULL;
    for (const struct node *node = names; node; node = node->next)
        wrong = strcmp(node->text, ours) != 0 ? node->text : wrong;
    return !wrong || FAIL(error, "%s not found: %.100s; there is only %s", what, wrong, ours);
}

static bool check_sources(const struct batch_run *run, const struct statement *statement,
                          struct error *error) {
    for (const struct node *source = statement->measurements; source; source = source->next)
        if (source->subquery && !check_sources(run, source->subquery, error))
            return false;
    bool takes_parameters = !statement_has_subqueries(statement);
    return (statement->kind == SHOW_DATABASES ||
            check_names(statement->databases, takes_parameters ? parameter(run, "db") : "",
                        run->request->database, "database", error)) &&
           check_names(statement->policies,
                       takes_parameters && statement->kind == SELECT ? parameter(run, "rp") : "",
                       POLICY, "retention policy", error);
}

static bool execute(const struct batch_run *run, struct statement *statement,
                    struct results *results) {
    const char *database = run->request->database;
    struct task *task = results->task;
    bool is_select = statement->kind == SELECT;
    return check_sources(run, statement, task->arena.error) && task_may_go_on(task) &&
           (is_select ? select_answer(statement, results)
                      : show_answer(statement, database, results)) &&
           (!run->patterns.failure || task_may_go_on(task));
}

static bool write_member(struct buffer *reply, const char *key, json_t *value) {
    bool ok = json_text_member(reply, key, value);
    json_decref(value);
    return ok;
}

static bool write_warnings(struct buffer *reply, struct answer *answer) {
    answer_warn_of_resolution(answer);
    if (answer->partial && !answer->is_advised)
        warnings_add(&answer->warnings,
                     "the broker is behind, so the newest points may be missing");
    if (answer->warnings.count == 0)
        return true;
    json_t *messages = json_array();
    bool ok = true;
    for (size_t i = 0; ok && i < answer->warnings.count; i++)
        ok = json_array_append_new(messages, json_pack("{ssss}", "level", "warning", "text",
                                                       answer->warnings.lines[i])) == 0;
    return write_member(reply, "messages", messages) && ok;
}

static bool answer_statement(struct batch_run *run, struct statement *statement, int id) {
    struct buffer *reply = run->reply;
    struct error error = {""};
    struct task task;
    if (!json_text_raw(reply, id > 0 ? ",{" : "{") ||
        !write_member(reply, "statement_id", json_integer(id)))
        return false;
    size_t size = reply->size;
    task_begin(&task, run->sources, run->request->memory, &run->patterns, run->request->now_ms,
               &error);
    struct results results = {&task, reply, run->epoch_ns};
    bool ok =
        arena_charge(&task.arena, run->arena.used + size) && execute(run, statement, &results);
    if (!ok)
        reply->size = size;
    ok = ok ? json_text_raw(reply, results.series_count > 0 ? "]" : "") &&
                  write_warnings(reply, &task.answer)
            : write_member(reply, "error", json_string(error.message));
    task_free(&task);
    return ok && json_text_raw(reply, "}");
}

static bool answer_all(struct batch_run *run, json_t *bound, struct error *error) {
    struct statement *first;
    int id = 0;
    if (!statements_parse(parameter(run, "q"), bound, &run->arena, &run->patterns, &first))
        return FAIL_AT(error, "error parsing query");
    if (!first)
        return FAIL(error, "missing required parameter \"q\"");
    bool ok = json_text_raw(run->reply, "{\"results\":[");
    for (struct statement *statement = first; ok && statement; statement = statement->next)
        ok = answer_statement(run, statement, id++);
    return (ok && json_text_raw(run->reply, "]}\n")) || FAIL_MEMORY(error);
}

bool influxql_answer(const struct query_sources *sources, const struct influxql_request *request,
                     struct buffer *reply, struct error *error) {
    struct batch_run run = {
        sources, request, reply, {request->memory, error}, .patterns.deadline = sources->deadline};
    const char *params = parameter(&run, "params");
    params = params[0] ? params : "{}";
    json_t *bound = strlen(params) <= REQUEST_SIZE_MAX
                        ? json_text_parse(params, strlen(params), JSON_DECODE_ANY, NULL)
                        : NULL;
    bool ok = (bound ||
               FAIL(error, "params must be a JSON object of at most %d bytes", REQUEST_SIZE_MAX)) &&
              read_epoch(&run, error) && answer_all(&run, bound, error);
    if (!ok && error->code == ERROR_OTHER)
        error->code = ERROR_BAD_REQUEST;
    patterns_free(&run.patterns);
    arena_free(&run.arena);
    json_decref(bound);
    return ok;
}
