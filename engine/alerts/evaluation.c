#include "engine/alerts/evaluation.h"

#include "engine/alerts/silence.h"
#include "engine/alerts/transitions.h"
#include "engine/store/registry/owners.h"
#include "schema/media/file_row.h"
#include "schema/tracks/fix.h"
#include "schema/values/datum.h"
#include "schema/values/selection.h"

struct evaluation {
    struct state_table *table;
    const struct alert_point *point;
    struct tracked *device; /* NULL until a rule is about it, or if memory is used up */
    uint64_t scopes[SCOPE_COUNT];
    const char *tags;
    bool is_prepared;
    bool is_steady;
    bool is_life; /* it is no reading that is sent again */
    struct evidence evidence;
    const bson_iter_t *value; /* in hand */
};

/* A gateway that restarts may send the last reading of a dead sensor again. */
static bool is_resent(const struct evaluation *evaluation, struct tracked *device) {
    int64_t time = evaluation->evidence.time;
    if (!evaluation->table->rules->silence || !evaluation->point->has_device_time)
        return false;
    uint32_t hash = (uint32_t)row_hash(evaluation->point->row) | 1;
    if (time == device->newest
            ? !device->newest_hash || hash == device->newest_hash
            : !evaluation->is_steady &&
                  (time < device->newest || silence_is_after(evaluation->table, device, time)))
        return true;
    device->newest = time;
    device->newest_hash = hash;
    return false;
}

static void hear_device(struct evaluation *evaluation, struct tracked *device) {
    const struct alert_point *point = evaluation->point;
    evaluation->is_steady = pace_follow(&device->pace, row_time(point->row), point->arrival);
    if (!(evaluation->is_life = !is_resent(evaluation, device)))
        return;
    device->heard = point->arrival;
    silence_end(evaluation->table, device, &device->quiet, point->arrival);
}

static void prepare(struct evaluation *evaluation) {
    const struct alert_point *point = evaluation->point;
    struct state_table *table = evaluation->table;
    if (evaluation->is_prepared)
        return;
    int64_t time = row_time(point->row);
    evaluation->is_prepared = true;
    if (!evaluation->device)
        evaluation->device = state_table_track(table, point->device);
    struct tracked *device = evaluation->device;
    if (device && !device->is_registered && !device->quiet.was_heard) {
        device->type = id_hash(point->type);
        device->gateway = id_hash(point->gateway);
        (void)tracked_set_tags(table, device, evaluation->tags);
    }
    struct evidence *evidence = &evaluation->evidence;
    /* A time far ahead would make all that follow look late. */
    evidence->time = time - point->arrival > FRESH_MS ? point->arrival : time;
    evidence->arrival = point->arrival;
    if (device && !evidence->is_review)
        hear_device(evaluation, device);
    if (device && evidence->is_review && evidence->time > device->newest) {
        device->newest = evidence->time;
        device->newest_hash = 0;
    }
    evidence->is_fresh =
        evidence->is_review || (table->now - point->arrival <= FRESH_MS &&
                                (evaluation->is_steady || point->arrival - time <= FRESH_MS));
}

/* A clock that was set back does not make points late for long. */
static bool is_later_than(const struct evaluation *evaluation, int64_t time) {
    return evaluation->evidence.time >= time || !evaluation->point->has_device_time ||
           (evaluation->is_steady && evaluation->evidence.time + FRESH_MS < time);
}

/* False for a value that is late. A review goes on with the one that is known instead. */
static bool remember(struct evaluation *evaluation, const struct rule_subject *subject,
                     struct evidence *evidence) {
    struct tracked *device = evaluation->device;
    bool is_named = subject->naming || (subject->is_watched && evidence->sign.kind != SIGN_NONE);
    struct last_value *last =
        device ? state_table_open_value(evaluation->table, device, subject->subject,
                                        is_named ? evidence->field : NULL)
               : NULL;
    if (!last)
        return true;
    if (evidence->is_review && last->time >= evidence->time) {
        const char *text = last->sign.hash == evidence->sign.hash ? evidence->text : NULL;
        *evidence = evidence_of(last);
        evidence->text = text;
        evidence->arrival = evaluation->point->arrival;
        return evidence->is_review = evidence->is_fresh = true;
    }
    evidence->ties = last->time == evidence->time ? last->ties + 1 : 0;
    if (!is_later_than(evaluation, last->time))
        return false;
    *last = (struct last_value){.subject = subject->subject,
                                .time = evidence->time,
                                .ties = (uint32_t)evidence->ties,
                                .accuracy = (float)evidence->accuracy,
                                .sign = evidence->sign,
                                .named = last->named};
    if (last->named && evaluation->is_life && evidence->sign.kind != SIGN_NONE)
        silence_end(evaluation->table, device, &last->named->quiet, evidence->arrival);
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
    struct evidence evidence = evaluation->evidence;
    evidence.sign = sign;
    evidence.text = text;
    if (!remember(evaluation, subject, &evidence)) {
        table->has_passed_over = true;
        return;
    }
    table->mark++;
    for (struct alert_instance *open = evaluation->device ? evaluation->device->instances : NULL;
         open; open = open->sibling) {
        if (open->rule->subject != subject->subject)
            continue;
        open->rule->mark = table->mark;
        if (open->rule->test == TEST_SILENT)
            silence_weigh_again(table, open, false);
        else if (evidence.is_review
                     ? evidence.time >= open->time && open->state != INSTANCE_RESOLVED &&
                           open->owner == table->broker
                     : is_later_than(evaluation, open->time))
            transition_weigh(table, evaluation->device, open->rule, open, &evidence);
    }
    while (count-- > 0)
        for (struct listed_rule *listed =
                 is_calm(groups[count], evidence.sign) ? NULL : groups[count]->rules;
             listed; listed = listed->next)
            if (listed->rule.mark != table->mark && tags_include(evaluation->tags, listed->tags))
                transition_weigh(table, evaluation->device, &listed->rule, NULL, &evidence);
}

static void weigh_for_subject(void *context, const struct rule_subject *subject) {
    struct evaluation *evaluation = context;
    const bson_iter_t *value = evaluation->value;
    struct sign sign = sign_of(value);
    /* A pattern would otherwise collect every kind of field. */
    if (sign.kind != SIGN_NONE || !subject->naming)
        weigh(evaluation, subject, sign,
              BSON_ITER_HOLDS_UTF8(value) ? bson_iter_utf8(value, NULL) : NULL);
}

static bool weigh_value(void *context, const char *name, size_t length, const bson_iter_t *value) {
    struct evaluation *evaluation = context;
    evaluation->value = value;
    evaluation->evidence.field = name;
    rule_index_visit_subjects(evaluation->table->rules, name, length, weigh_for_subject,
                              evaluation);
    return true;
}

static void weigh_row(struct evaluation *evaluation) {
    const struct rule_index *rules = evaluation->table->rules;
    const uint8_t *row = evaluation->point->row;
    struct place place;
    if (rules->position && row_place(row, &place)) {
        evaluation->evidence.accuracy = row_accuracy(row);
        weigh(evaluation, rules->position,
              (struct sign){SIGN_PLACE, place.lat, .longitude = place.lon}, NULL);
    }
    struct selection elements = {NULL, true, weigh_value, evaluation};
    /* The decoder made the row, and no visitor fails. */
    bool is_whole =
        rules->initials == 0 ||
        row_visit_some(row, rules->initials, rules->has_elements ? selection_visit : weigh_value,
                       rules->has_elements ? (void *)&elements : evaluation);
    (void)is_whole;
}

static struct evaluation begin(struct state_table *table, const struct alert_point *point) {
    const struct rule_index *rules = table->rules;
    struct evaluation evaluation = {table, point, state_table_find(table, point->device)};
    /* In a large fleet these are never in the processor's cache. */
    if (evaluation.device) {
        for (uint32_t i = 0; i < MIN_OF(evaluation.device->value_count, 8); i++)
            __builtin_prefetch(&evaluation.device->values[i]);
        __builtin_prefetch(evaluation.device->watch);
    }
    const struct tracked *registered =
        evaluation.device && evaluation.device->is_registered ? evaluation.device : NULL;
    if (rules->scopes & 1U << SCOPE_DEVICE)
        evaluation.scopes[SCOPE_DEVICE] = id_hash(point->device);
    if (rules->scopes & 1U << SCOPE_GATEWAY)
        evaluation.scopes[SCOPE_GATEWAY] =
            registered ? registered->gateway : id_hash(point->gateway);
    if (rules->scopes & 1U << SCOPE_TYPE)
        evaluation.scopes[SCOPE_TYPE] =
            registered && registered->is_retyped ? registered->type : id_hash(point->type);
    evaluation.tags = rules->has_tags && point->tags ? point->tags : "";
    if (registered)
        evaluation.tags = tracked_tags(registered);
    return evaluation;
}

void evaluation_run(struct state_table *table, const struct alert_point *point) {
    const struct rule_index *rules = table->rules;
    struct evaluation evaluation = begin(table, point);
    if (evaluation.device)
        prepare(&evaluation);
    if (rule_index_covers(rules->silence, evaluation.scopes, evaluation.tags) ||
        (rules->silence && evaluation.device && evaluation.device->watch)) {
        prepare(&evaluation);
        if (!evaluation.device)
            transition_note_overflow(table);
        else
            (evaluation.is_life ? silence_note_life : silence_watch)(table, evaluation.device);
    }
    if (!point->is_historical)
        weigh_row(&evaluation);
}

bool evaluation_is_needed(struct state_table *table, const struct alert_point *point) {
    struct evaluation evaluation = begin(table, point);
    for (const struct rule_subject *subject = table->rules->subjects; subject;
         subject = subject->hh.next)
        if (subject->subject - SUBJECT_PROBLEM > PROBLEM_JOURNAL &&
            rule_index_covers(subject, evaluation.scopes, evaluation.tags))
            return true;
    return false;
}

void evaluation_review(struct state_table *table, const struct alert_point *point) {
    struct evaluation evaluation = begin(table, point);
    evaluation.evidence.is_review = true;
    if (evaluation.device ||
        rule_index_covers(table->rules->silence, evaluation.scopes, evaluation.tags))
        prepare(&evaluation);
    weigh_row(&evaluation);
}

void evaluation_weigh_problem(struct state_table *table, enum problem problem, const char *broker,
                              double value) {
    const struct rule_subject *subject =
        rule_index_subject(table->rules, SUBJECT_PROBLEM + (uint64_t)problem);
    struct tracked *device = subject ? state_table_track(table, broker) : NULL;
    if (!device)
        return;
    device->heard = table->now;
    weigh(
        &(struct evaluation){
            .table = table,
            .point = &(struct alert_point){.device = broker},
            .device = device,
            .tags = "",
            .is_prepared = true,
            .evidence = {.time = table->now, .arrival = table->now, .is_fresh = true}},
        subject, (struct sign){SIGN_NUMBER, value}, NULL);
    /* Other timers wait for the engine to catch up, which an outage may keep it from. */
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->is_timed && (int64_t)open->timer.key < table->now)
            transition_run_timer(table, open);
}

void evaluation_weigh_again(struct state_table *table, struct alert_instance *open,
                            bool is_review) {
    (open->rule->test == TEST_SILENT ? silence_weigh_again : transition_weigh_again)(table, open,
                                                                                     is_review);
}

void evaluation_pass_time(struct state_table *table, int64_t time) {
    enum { TIMERS_AT_ONCE = 5000 };
    struct alert_instance *due;
    for (int count = 0;
         count < TIMERS_AT_ONCE && (due = (struct alert_instance *)heap_top(&table->timers)) &&
         (int64_t)due->timer.key < time;
         count++) {
        instance_stop_timer(table, due);
        if (due->rule)
            transition_run_timer(table, due);
        else
            silence_check(table, due, time);
    }
}
