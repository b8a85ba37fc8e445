#include "engine/serve/influxql/read/subjects.h"

#include <string.h>

#include "base/text.h"
#include "engine/serve/influxql/plan/conditions.h"

/* A member takes many times the memory of a subject. */
enum { MEMBERS_AT_ONCE = 1024 };

static bool is_measured(const struct node *measurements, const char *type) {
    for (const struct node *node = measurements; node; node = node->next)
        if (node->pattern ? pattern_matches(node->pattern, type) : strcmp(node->text, type) == 0)
            return true;
    return !measurements;
}

struct visiting {
    struct task *task;
    struct subject_choice choice;
    struct value *point; /* of tags alone */
    const char *implied; /* devices that have this tag as their own are passed over; or NULL */
    member_visitor *visit;
    void *context;
};

static const char *value_of(const struct listed_device *device, const char *key) {
    for (size_t i = 0; i < device->tag_count; i++)
        if (strcmp(device->tags[i].key, key) == 0)
            return device->tags[i].value;
    return "";
}

static void add_tag(struct listed_device *device, const char *key, const char *value) {
    device->tags[device->tag_count].key = key;
    device->tags[device->tag_count++].value = value;
}

static bool visit_device(const struct visiting *visiting, const struct device_record *record,
                         const char *tags) {
    struct listed_device device;
    char texts[TAGS_SIZE];
    device.record = record;
    device.tag_count = 0;
    stpcpy(texts, tags);
    for (char *rest = texts; *rest;) {
        const char *key = strsep(&rest, "\t");
        add_tag(&device, key, strsep(&rest, "\n"));
    }
    if (visiting->implied && *value_of(&device, visiting->implied))
        return true;
    if (!record->is_series && !*value_of(&device, DEVICE_KEY))
        add_tag(&device, DEVICE_KEY, record->id);
    if (!record->is_series && record->gateway[0] && !*value_of(&device, GATEWAY_KEY))
        add_tag(&device, GATEWAY_KEY, record->gateway);
    const struct node *condition = visiting->choice.condition;
    for (const struct named_field *tag = condition ? visiting->choice.binding->tags : NULL; tag;
         tag = tag->hh.next)
        visiting->point[tag->slot] = text_value(value_of(&device, tag->name));
    return !condition_holds(condition, visiting->point, false) ||
           visiting->visit(visiting->context, &device);
}

static bool visit_chosen(const struct visiting *visiting, const struct device_choice *choice) {
    struct task *task = visiting->task;
    struct device_list list = {.sources = &task->iterator.sources, .choice = choice};
    bool ok = true;
    while (ok && !list.is_done) {
        if (!list.sources->link || !device_list_next(&list, &task->query_error))
            ok = list.sources->link && !error_is_outage(&task->query_error)
                     ? task_fail(task)
                     : FAIL_AS(task->arena.error, ERROR_UNAVAILABLE,
                               "MongoDB does not answer; try again later");
        for (size_t i = 0; ok && i < members_count(&list.records.members); i++) {
            const struct device_record *record = &members_of(&list.records.members)[i];
            ok = task_may_go_on(task) &&
                 (!record->type[0] || !is_measured(visiting->choice.measurements, record->type) ||
                  visit_device(visiting, record, device_records_tags(&list.records, record)));
        }
    }
    device_records_free(&list.records);
    return ok;
}

/* A new tag filter that every device passes whose tags can meet the condition. */
static json_t *filter_for(struct subject_choice choice) {
    json_t *filter = json_object();
    for (const struct named_field *tag = choice.condition ? choice.binding->tags : NULL; tag;
         tag = tag->hh.next) {
        json_t *values = json_object();
        /* Without memory, it only narrows less. */
        if (device_tag_check(device_tag_of(tag->name, ""), &(struct error){""}) &&
            condition_narrows(choice.condition, tag->slot, values) && !json_object_get(values, ""))
            (void)json_object_set(filter, tag->name, values);
        json_decref(values);
    }
    return filter;
}

/* Devices that have `device` or `gateway` as a tag of their own are found by it. The others are
 * found by their id or gateway. */
static bool visit_narrowed(struct visiting *visiting, struct device_choice *choice, json_t *ids,
                           json_t *gateways) {
    (void)json_object_del(choice->tags, DEVICE_KEY);
    (void)json_object_del(choice->tags, GATEWAY_KEY);
    if (!ids && json_object_size(gateways) != 1)
        return visit_chosen(visiting, choice);
    const char *key = ids ? DEVICE_KEY : GATEWAY_KEY;
    if (json_object_set(choice->tags, key, ids ? ids : gateways) != 0)
        return FAIL_MEMORY(visiting->task->arena.error);
    if (!visit_chosen(visiting, choice))
        return false;
    (void)json_object_del(choice->tags, key);
    choice->ids = ids;
    choice->gateway = ids ? NULL : json_object_iter_key(json_object_iter(gateways));
    visiting->implied = key;
    return visit_chosen(visiting, choice);
}

bool subjects_visit(struct task *task, struct subject_choice choice, member_visitor *visit,
                    void *context) {
    struct visiting visiting = {.task = task, .choice = choice, .visit = visit, .context = context};
    if (choice.condition &&
        !(visiting.point = arena_take(&task->arena, binding_first_field(choice.binding) *
                                                        sizeof *visiting.point)))
        return false;
    struct device_choice devices = {.tags = filter_for(choice)};
    json_t *ids = json_incref(json_object_get(devices.tags, DEVICE_KEY));
    json_t *gateways = json_incref(json_object_get(devices.tags, GATEWAY_KEY));
    if (choice.measurements && !choice.measurements->next && !choice.measurements->pattern)
        devices.type = choice.measurements->text;
    bool ok = visit_narrowed(&visiting, &devices, ids, gateways);
    json_decref(gateways);
    json_decref(ids);
    json_decref(devices.tags);
    return ok;
}

struct listing {
    struct task *task;
    const struct binding *binding;
    struct buffer *subjects;
};

static bool enrol(void *context, const struct listed_device *device) {
    const struct listing *listing = context;
    const struct device_record *record = device->record;
    struct task *task = listing->task;
    size_t slots = listing->binding ? binding_first_field(listing->binding) : FIRST_TAG;
    size_t length = strlen(record->id);
    struct subject subject = {
        .type = task_keep_text(task, record->type),
        .tags = (const char **)arena_take(&task->arena, slots * sizeof(char *) + length + 1),
        .location = record->location,
        .is_series = record->is_series,
        .is_placed = record->is_placed,
        .is_frozen = record->is_frozen};
    if (!subject.type || !subject.tags)
        return false;
    subject.id = memcpy((void *)(subject.tags + slots), record->id, length);
    subject.tags[0] = "";
    for (const struct named_field *tag = listing->binding ? listing->binding->tags : NULL; tag;
         tag = tag->hh.next) {
        const char *value = value_of(device, tag->name);
        if (!(subject.tags[tag->slot] =
                  value == record->id ? subject.id : task_keep_text(task, value)))
            return false;
    }
    return arena_append(&task->arena, listing->subjects, &subject, sizeof subject);
}

bool subjects_list(struct task *task, struct subject_choice choice, struct buffer *subjects) {
    return subjects_visit(task, choice, enrol, &(struct listing){task, choice.binding, subjects});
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
        memcpy(member->id, subject->id, strlen(subject->id) + 1);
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
