#include "engine/alerts/evaluation.h"

#include "engine/alerts/transitions.h"
#include "engine/store/registry/owners.h"
#include "schema/values/selection.h"

struct evaluation {
    struct state_table *table;
    const struct alert_point *point;
    struct tracked *device; /* NULL until a rule is about it, or if memory is used up */
    uint64_t scopes[SCOPE_COUNT];
    const char *tags;
    bool is_prepared;
    bool is_steady;
    struct evidence evidence;
};

static void prepare(struct evaluation *evaluation) {
    const struct alert_point *point = evaluation->point;
    struct state_table *table = evaluation->table;
    int64_t time = row_time(point->row);
    if (evaluation->is_prepared)
        return;
    evaluation->is_prepared = true;
    if (!evaluation->device)
        evaluation->device = state_table_track(table, point->device);
    struct tracked *device = evaluation->device;
    if (device && !device->is_registered && !device->was_heard) {
        device->type = id_hash(point->type);
        device->gateway = id_hash(point->gateway);
        (void)tracked_set_tags(table, device, evaluation->tags);
    }
    if (device) {
        device->heard = point->arrival;
        device->was_heard = true;
        evaluation->is_steady = pace_follow(&device->pace, time, point->arrival);
    }
    /* A time far ahead would make all that follow look late. */
    evaluation->evidence.time = time - point->arrival > FRESH_MS ? point->arrival : time;
    evaluation->evidence.arrival = point->arrival;
    evaluation->evidence.may_raise = table->now - point->arrival <= FRESH_MS &&
                                     (evaluation->is_steady || point->arrival - time <= FRESH_MS);
}

/* A clock that was set back does not make points late for long. */
static bool is_later_than(const struct evaluation *evaluation, int64_t time) {
    return evaluation->evidence.time >= time || !evaluation->point->has_device_time ||
           (evaluation->is_steady && evaluation->evidence.time + FRESH_MS < time);
}

static bool remember(struct evaluation *evaluation, uint64_t subject) {
    struct evidence *evidence = &evaluation->evidence;
    struct last_value *last =
        evaluation->device ? state_table_open_value(evaluation->table, evaluation->device, subject)
                           : NULL;
    evidence->ties = last && last->time == evidence->time ? last->ties + 1 : 0;
    if (last && !is_later_than(evaluation, last->time))
        return false;
    if (last)
        *last = (struct last_value){subject, evidence->time, evidence->ties, evidence->sign};
    return true;
}

static bool is_calm(const struct rule_group *group, struct sign sign) {
    return sign.kind == SIGN_NUMBER && sign.number >= group->calm_low &&
           sign.number <= group->calm_high;
}

static void weigh(struct evaluation *evaluation, const struct rule_subject *subject,
                  struct sign sign, const char *text) {
    struct state_table *table = evaluation->table;
    const struct rule_group *groups[SCOPE_COUNT];
    size_t count = rule_index_groups(subject, evaluation->scopes, groups);
    if (count == 0 && !(evaluation->device && evaluation->device->instances))
        return;
    prepare(evaluation);
    evaluation->evidence.sign = sign;
    evaluation->evidence.text = text;
    if (!remember(evaluation, subject->subject)) {
        table->has_passed_over = true;
        return;
    }
    table->mark++;
    for (struct alert_instance *open = evaluation->device ? evaluation->device->instances : NULL;
         open; open = open->sibling) {
        if (open->rule->subject != subject->subject)
            continue;
        open->rule->mark = table->mark;
        if (is_later_than(evaluation, open->time))
            transition_weigh(table, evaluation->device, open->rule, open, &evaluation->evidence);
    }
    while (count-- > 0)
        for (struct listed_rule *listed = is_calm(groups[count], sign) ? NULL
                                                                       : groups[count]->rules;
             listed; listed = listed->next)
            if (listed->rule.mark != table->mark && tags_include(evaluation->tags, listed->tags))
                transition_weigh(table, evaluation->device, &listed->rule, NULL,
                                 &evaluation->evidence);
}

static bool weigh_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct evaluation *evaluation = context;
    const struct rule_subject *subject =
        rule_index_subject(evaluation->table->rules, XXH3_64bits(name, length));
    if (subject)
        weigh(evaluation, subject, sign_of(value),
              BSON_ITER_HOLDS_UTF8(value) ? bson_iter_utf8(value, NULL) : NULL);
    return true;
}

void evaluation_run(struct state_table *table, const struct alert_point *point) {
    const struct rule_index *rules = table->rules;
    struct evaluation evaluation = {table, point, state_table_find(table, point->device)};
    struct sign place = {SIGN_PLACE};
    bool is_registered = evaluation.device && evaluation.device->is_registered;
    if (rules->scopes & 1U << SCOPE_DEVICE)
        evaluation.scopes[SCOPE_DEVICE] = id_hash(point->device);
    if (rules->scopes & 1U << SCOPE_GATEWAY)
        evaluation.scopes[SCOPE_GATEWAY] =
            is_registered ? evaluation.device->gateway : id_hash(point->gateway);
    if (rules->scopes & 1U << SCOPE_TYPE)
        evaluation.scopes[SCOPE_TYPE] = id_hash(point->type);
    evaluation.tags = rules->has_tags && point->tags ? point->tags : "";
    if (is_registered)
        evaluation.tags = tracked_tags(evaluation.device);
    if (evaluation.device)
        prepare(&evaluation);
    if (rule_index_covers(rules->silence, evaluation.scopes, evaluation.tags) ||
        (rules->silence && evaluation.device && evaluation.device->watch)) {
        prepare(&evaluation);
        if (evaluation.device)
            transition_note_life(table, evaluation.device);
        else
            transition_note_overflow(table);
    }
    if (rules->position && row_position(point->row, &place.number, &place.longitude))
        weigh(&evaluation, rules->position, place, NULL);
    struct selection elements = {NULL, true, weigh_value, &evaluation};
    /* The decoder made the row, and no visitor fails. */
    bool is_whole = rules->initials == 0 ||
                    row_visit_some(point->row, rules->initials,
                                   rules->has_elements ? selection_visit : weigh_value,
                                   rules->has_elements ? (void *)&elements : &evaluation);
    (void)is_whole;
}
