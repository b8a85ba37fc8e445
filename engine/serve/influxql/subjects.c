#include "engine/serve/influxql/subjects.h"

#include <string.h>

#include "base/text.h"
#include "engine/serve/influxql/plan/evaluate.h"

/* A member takes many times the memory of a subject. */
enum { MEMBERS_AT_ONCE = 1024 };

static bool is_measured(const struct node *measurements, const char *type) {
    for (const struct node *node = measurements; node; node = node->next)
        if (node->pattern ? pattern_matches(node->pattern, type) : strcmp(node->text, type) == 0)
            return true;
    return !measurements;
}

static bool visit_device_list(struct task *task, struct device_list *device_list,
                              const struct node *measurements, const struct node *condition,
                              member_visitor *visit, void *context) {
    while (!device_list->is_done) {
        if (!device_list->sources->link || !device_list_next(device_list, &task->query_error))
            return device_list->sources->link && !error_is_outage(&task->query_error)
                       ? task_fail(task)
                       : FAIL_AS(task->arena.error, ERROR_UNAVAILABLE,
                                 "MongoDB does not answer; try again later");
        for (size_t i = 0; i < members_count(&device_list->members); i++) {
            const struct device_record *member = &members_of(&device_list->members)[i];
            const struct value tags[TAG_COUNT] = {text_value(member->id),
                                                  text_value(member->gateway), text_value("")};
            bool is_chosen = member->type[0] && is_measured(measurements, member->type) &&
                             condition_holds(condition, tags, false);
            if (!task_may_go_on(task) || (is_chosen && !visit(context, member)))
                return false;
        }
    }
    return true;
}

bool subjects_visit(struct task *task, const struct node *measurements,
                    const struct node *condition, member_visitor *visit, void *context) {
    json_t *ids = json_object();
    json_t *gateways = json_object();
    struct device_choice choice = {0};
    if (condition_narrows(condition, TAG_DEVICE, ids))
        choice.ids = ids;
    if (condition_narrows(condition, TAG_GATEWAY, gateways) && json_object_size(gateways) == 1 &&
        !json_object_get(gateways, ""))
        choice.gateway = json_object_iter_key(json_object_iter(gateways));
    if (measurements && !measurements->next && !measurements->pattern)
        choice.type = measurements->text;
    struct device_list device_list = {.sources = &task->iterator.sources, .choice = &choice};
    bool ok = visit_device_list(task, &device_list, measurements, condition, visit, context);
    buffer_free(&device_list.members);
    json_decref(gateways);
    json_decref(ids);
    return ok;
}

struct listing {
    struct task *task;
    struct buffer *subjects;
};

static bool enrol(void *context, const struct device_record *member) {
    const struct listing *listing = context;
    struct task *task = listing->task;
    struct subject subject = {task_keep_text(task, member->type),
                              {arena_copy(&task->arena, member->id, strlen(member->id)),
                               task_keep_text(task, member->gateway)},
                              {"", ""},
                              member->location,
                              member->is_registered,
                              member->is_placed,
                              member->is_frozen};
    return subject.type && subject.tags[TAG_DEVICE] && subject.tags[TAG_GATEWAY] &&
           arena_append(&task->arena, listing->subjects, &subject, sizeof subject);
}

bool subjects_list(struct task *task, const struct node *measurements, const struct node *condition,
                   struct buffer *subjects) {
    return subjects_visit(task, measurements, condition, enrol, &(struct listing){task, subjects});
}

struct round {
    const struct subject *subjects;
    struct buffer members; /* for the same */
    subject_step *step;
    void *context;
};

static enum step take_step(void *context, const struct query_sources *sources,
                           const struct device_record *member) {
    const struct round *round = context;
    return round->step(round->context, sources,
                       &round->subjects[member - members_of(&round->members)]);
}

/* They get only what a query needs. */
static bool make_members(struct round *round, size_t count) {
    round->members.size = 0;
    if (!buffer_reserve(&round->members, count * sizeof(struct device_record)))
        return false;
    round->members.size = count * sizeof(struct device_record);
    for (size_t i = 0; i < count; i++) {
        const struct subject *subject = &round->subjects[i];
        struct device_record *member = &members_of(&round->members)[i];
        member->is_placed = subject->is_placed;
        member->is_frozen = subject->is_frozen;
        member->location = subject->location;
        memcpy(member->id, subject->tags[TAG_DEVICE], strlen(subject->tags[TAG_DEVICE]) + 1);
    }
    return true;
}

bool subjects_iterate(struct task *task, const struct buffer *subjects, subject_step *step,
                      void *context) {
    struct round round = {.step = step, context};
    size_t count = subjects_count(subjects);
    enum step outcome = STEP_ON;
    for (size_t done = 0; outcome == STEP_ON && done < count; done += MEMBERS_AT_ONCE) {
        round.subjects = subjects_of(subjects) + done;
        outcome = make_members(&round, MIN_OF(count - done, MEMBERS_AT_ONCE)) ||
                          FAIL_MEMORY(task->arena.error)
                      ? device_iterator_members(&task->iterator, &round.members, take_step, &round)
                      : STEP_FAILED;
    }
    buffer_free(&round.members);
    return outcome != STEP_FAILED || task_fail(task);
}
