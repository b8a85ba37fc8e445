#include "engine/serve/influxql/read/task.h"

#include "base/clock.h"

struct kept_text {
    UT_hash_handle hh;
    char text[];
};

void task_begin(struct task *task, const struct query_sources *sources, size_t memory,
                const struct patterns *patterns, int64_t now_ms, struct error *error) {
    *task = (struct task){
        .iterator = {.sources = *sources, .answer = &task->answer, .error = &task->query_error},
        .arena = {.most = memory, .error = error},
        .patterns = patterns,
        .now_ms = now_ms};
}

void task_free(struct task *task) {
    HASH_CLEAR(hh, task->texts);
    arena_free(&task->arena);
}

const char *task_keep_text(struct task *task, const char *text) {
    size_t length = strlen(text);
    struct kept_text *kept;
    HASH_FIND(hh, task->texts, text, length, kept);
    if (kept)
        return kept->text;
    if (!(kept = arena_take(&task->arena, sizeof *kept + length + 1)))
        return NULL;
    memcpy(kept->text, text, length);
    HASH_ADD_KEYPTR(hh, task->texts, kept->text, length, kept);
    return HASH_WAS_ADDED(kept) || FAIL_MEMORY(task->arena.error) ? kept->text : NULL;
}

bool task_keep(struct task *task, struct value *value) {
    return value->kind != VALUE_TEXT || (value->text = task_keep_text(task, value->text));
}

bool task_may_go_on(struct task *task) {
    if (deadline_has_passed(task->iterator.sources.deadline))
        return FAIL_AS(task->arena.error, ERROR_TIMEOUT,
                       "the request took too long; ask for a shorter time, or fewer series");
    return !task->patterns->failure || FAIL(task->arena.error, "%s", task->patterns->failure);
}

struct request task_request(const struct task *task, enum request_kind kind, int64_t from,
                            int64_t to, json_t *fields) {
    return (struct request){.fields = fields,
                            .range = {kind, from, MAX_OF(from, to), .page = -1, .index = -1,
                                      PERIOD_ALL, .version = -1, .last_seq = -1, .first_low = from},
                            .limit = LIMIT_MAX,
                            .is_streamed = kind == BY_TIME,
                            .skips_since = true,
                            .hold_ms = UNBOUNDED,
                            .now_ms = task->now_ms};
}

bool task_fail(struct task *task) {
    if (!task->arena.error->message[0])
        *task->arena.error = task->query_error;
    return false;
}

bool task_ask(struct task *task, const struct query_sources *sources, const char *device,
              const struct request *request, const struct answer_sink *sink,
              struct answer *answer) {
    if (!device_iterator_ask(&task->iterator, sources, device, request, sink, answer))
        return task_fail(task);
    if (answer->lacks_points)
        task->known_from = MAX_OF(task->known_from, answer->ring_from);
    if (answer->lacks_history)
        task->known_from = MAX_OF(task->known_from, answer->kept_from);
    if (answer->is_advised || (sources->link && !(answer->partial && answer->cause.message[0])))
        return true;
    /* The driver's words name the database's hosts. */
    return FAIL_AS(task->arena.error, ERROR_UNAVAILABLE, "%s: %s", device,
                   sources->link && !error_is_outage(&answer->cause)
                       ? answer->cause.message
                       : "MongoDB does not answer; try again later");
}

struct value value_from_bson(const bson_iter_t *value) {
    if (value_is_number(value))
        return number_value(bson_iter_as_double(value));
    if (BSON_ITER_HOLDS_BOOL(value))
        return (struct value){VALUE_BOOLEAN, .number = bson_iter_bool(value)};
    return BSON_ITER_HOLDS_UTF8(value) ? text_value(bson_iter_utf8(value, NULL))
                                       : (struct value){VALUE_NONE};
}
