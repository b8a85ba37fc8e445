#include "engine/serve/influxql/read/index.h"

#include "base/text.h"
#include "schema/values/selection.h"

static const char *const KINDS[] = {"", "string", "boolean", "float", NULL};

/* Only line protocol tells whole numbers from others for good. */
#define INTEGER "integer"

bool index_add(struct index *index, struct index_line line) {
    struct task *task = index->task;
    struct index_entry *entry;
    if (!(line.type = task_keep_text(task, line.type)) ||
        !(line.key = task_keep_text(task, line.key)) ||
        !(line.value = task_keep_text(task, line.value)))
        return false;
    HASH_FIND(hh, index->entries, &line, sizeof line, entry);
    if (entry)
        return true;
    if (!(entry = arena_take(&task->arena, sizeof *entry)))
        return false;
    entry->line = line;
    HASH_ADD(hh, index->entries, line, sizeof line, entry);
    return HASH_WAS_ADDED(entry) || FAIL_MEMORY(task->arena.error);
}

struct survey {
    struct index *index;
    struct request request;
    const char *sought; /* or NULL */
    enum value_kind enough;
    const struct subject *subject;
};

static bool add_kind(const struct survey *survey, const char *name, enum value_kind kind) {
    return kind == VALUE_NONE ||
           index_add(survey->index, (struct index_line){survey->subject->type, name, KINDS[kind]});
}

static bool add_field(void *survey, const char *name, size_t length, const bson_iter_t *value) {
    (void)length;
    return add_kind(survey, name, value_from_bson(value).kind);
}

static bool add_latest(void *context, const struct latest_value *latest) {
    struct survey *survey = context;
    if (survey->subject->is_series && BSON_ITER_HOLDS_INT(latest->value))
        return index_add(survey->index,
                         (struct index_line){survey->subject->type, latest->name, INTEGER});
    return add_kind(survey, latest->name, latest->had_number ? VALUE_NUMBER : VALUE_NONE) &&
           selection_visit(&(struct selection){NULL, true, add_field, survey}, latest->name,
                           strlen(latest->name), latest->value);
}

static enum value_kind best_kind(const struct index *index, const char *name) {
    enum value_kind kind = VALUE_NONE;
    for (const struct index_entry *entry = index->entries; entry; entry = entry->hh.next)
        if (strcmp(entry->line.key, name) == 0)
            kind = MAX_OF(kind, index_kind(entry));
    return kind;
}

static enum step survey_device(void *context, const struct query_sources *sources,
                               const struct subject *subject) {
    struct survey *survey = context;
    struct answer answer;
    survey->subject = subject;
    if (!task_ask(survey->index->task, sources, subject->id, &survey->request,
                  &(struct answer_sink){.context = survey, .latest = add_latest}, &answer))
        return STEP_FAILED;
    return survey->sought && best_kind(survey->index, survey->sought) >= survey->enough ? STEP_STOP
                                                                                        : STEP_ON;
}

bool index_add_fields(struct index *index, const struct buffer *subjects) {
    struct survey survey = {index,
                            task_request(index->task, BY_LATEST, -UNBOUNDED, UNBOUNDED, NULL)};
    survey.request.wants_kinds = true;
    return subjects_iterate(index->task, subjects, survey_device, &survey);
}

bool index_find_kind(struct task *task, const struct buffer *subjects, const char *name,
                     enum value_kind enough, enum value_kind *kind) {
    json_t *names = json_pack("[s]", name);
    struct index index = {task};
    struct survey survey = {&index, task_request(task, BY_LATEST, -UNBOUNDED, UNBOUNDED, names),
                            name, enough};
    survey.request.wants_kinds = enough == VALUE_NUMBER;
    bool ok = (names || FAIL_MEMORY(task->arena.error)) &&
              subjects_iterate(task, subjects, survey_device, &survey);
    *kind = best_kind(&index, name);
    index_free(&index);
    json_decref(names);
    return ok;
}

enum value_kind index_kind(const struct index_entry *entry) {
    if (strcmp(entry->line.value, INTEGER) == 0)
        return VALUE_NUMBER;
    return (enum value_kind)MAX_OF(text_find_word(KINDS, entry->line.value), 0);
}

static int by_line(const struct index_entry *a, const struct index_entry *b) {
    int order = strcmp(a->line.type, b->line.type);
    order = order ? order : strcmp(a->line.key, b->line.key);
    return order ? order : strcmp(a->line.value, b->line.value);
}

void index_sort(struct index *index) {
    HASH_SORT(index->entries, by_line);
}

void index_free(struct index *index) {
    HASH_CLEAR(hh, index->entries);
}
