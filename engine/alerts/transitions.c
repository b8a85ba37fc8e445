#include "engine/alerts/transitions.h"

/* An old value counts once no newer one has come for this long, as the rest of a backlog would. */
enum { SETTLING_MS = 2000 };

void transition_note_overflow(const struct state_table *table) {
    if (table->listener.note_overflow)
        table->listener.note_overflow(table->listener.context);
}

/* From the point and not by chance, so that two brokers that see it agree. */
static uint64_t episode_of(const struct alert_instance *open, int64_t time, uint64_t ties) {
    const int64_t numbers[] = {time, (int64_t)ties, open->rule->version,
                               (int64_t)open->rule->essence};
    uint64_t hash = XXH3_64bits(numbers, sizeof numbers);
    return XXH3_64bits_withSeed(open->device->id, strlen(open->device->id), hash);
}

static void set_value(struct alert_instance *open, struct sign sign) {
    /* Of texts, an instance can show only its rule's own. */
    bool is_number = sign.kind == SIGN_TEXT && open->rule->limit.kind != SIGN_TEXT;
    open->value_kind = is_number ? SIGN_NUMBER : sign.kind;
    open->value = sign.number;
}

static void fire(struct state_table *table, struct alert_instance *open, int64_t time) {
    open->due = time;
    instance_decide(table, open, INSTANCE_FIRING);
    instance_arm(table, open);
    struct alert_change change = instance_as_change(open);
    change.time = time;
    open->notification = table->listener.announce(table->listener.context, &change, open->rule);
}

void transition_fire_silence(struct state_table *table, struct alert_instance *open, int64_t since,
                             int64_t due) {
    open->time = due;
    open->episode = episode_of(open, since, 0);
    set_value(open, (struct sign){SIGN_NUMBER, (double)(due - since) / SECOND_MS});
    fire(table, open, due);
}

static void remind(struct state_table *table, struct alert_instance *open) {
    struct alert_change change = instance_as_change(open);
    change.time = table->now;
    change.value = instance_present_value(table, open);
    change.reminder = MAX_OF((table->now - open->due) / open->rule->repeat_ms, 1);
    (void)table->listener.announce(table->listener.context, &change, open->rule);
    instance_arm(table, open);
}

void transition_resolve(struct state_table *table, struct alert_instance *open, int64_t time,
                        struct shown value, const char *reason) {
    bool was_firing = open->state == INSTANCE_FIRING;
    open->time = time;
    open->notification = 0;
    instance_decide(table, open, INSTANCE_RESOLVED);
    struct alert_change change = instance_as_change(open);
    /* It may have fired by another clock than the one that it ends by. */
    change.time = MAX_OF(time, open->due);
    change.value = value;
    change.reason = reason;
    if (was_firing)
        (void)table->listener.announce(table->listener.context, &change, open->rule);
}

void transition_renew(struct state_table *table, struct alert_instance *open) {
    instance_decide(table, open, open->state);
    instance_arm(table, open);
}

void transition_wait_until(struct state_table *table, struct alert_instance *open, int64_t due) {
    open->due = due;
    instance_decide(table, open, INSTANCE_PENDING);
    instance_arm(table, open);
}

static void trip(struct state_table *table, struct alert_instance *open,
                 const struct evidence *evidence) {
    int64_t due = evidence->arrival + open->rule->for_ms;
    open->was_edited = false;
    open->time = evidence->time;
    open->episode = episode_of(open, evidence->time, evidence->ties);
    instance_set_field(table, open, evidence->field);
    if (!evidence->is_fresh)
        transition_wait_until(table, open, MAX_OF(due, table->now + SETTLING_MS));
    else if (open->rule->for_ms > 0)
        transition_wait_until(table, open, due);
    else
        fire(table, open, evidence->is_review ? table->now : evidence->time);
}

static void go_on_waiting(struct state_table *table, struct alert_instance *open,
                          const struct evidence *evidence) {
    if (evidence->is_fresh && !evidence->is_review && open->rule->for_ms == 0) {
        trip(table, open, evidence);
        return;
    }
    if (!evidence->is_fresh)
        open->due = MAX_OF(open->due, table->now + SETTLING_MS);
    if (open->owner != table->broker)
        transition_renew(table, open);
    else if (!evidence->is_fresh)
        instance_arm(table, open);
}

/* An alert of many fields goes on while any of them trips its rule. */
static bool turn_to_other_field(struct state_table *table, struct alert_instance *open) {
    const struct tracked *device = open->device;
    for (uint32_t i = 0; open->rule->has_many_fields && i < device->value_count; i++) {
        const struct last_value *last = &device->values[i];
        if (last->subject != open->rule->subject || !last->named ||
            rule_judge(open->rule, last->sign) != FINDING_TRIPPED)
            continue;
        instance_set_field(table, open, last->named->name);
        instance_note_new_value(table, open);
        transition_renew(table, open);
        return true;
    }
    return false;
}

void transition_weigh(struct state_table *table, struct tracked *device, struct rule *rule,
                      struct alert_instance *open, const struct evidence *evidence) {
    struct sign sign = rule_measure(rule, evidence->sign, evidence->accuracy);
    enum finding finding = rule_judge(rule, sign);
    enum instance_state state = open ? open->state : INSTANCE_RESOLVED;
    if (state != INSTANCE_RESOLVED && open->field && evidence->field &&
        strcmp(open->field, evidence->field) != 0)
        return;
    if (finding == FINDING_CLEAR ? state != INSTANCE_RESOLVED
                                 : finding == FINDING_BETWEEN && state == INSTANCE_PENDING) {
        if (!turn_to_other_field(table, open))
            transition_resolve(table, open, evidence->is_review ? table->now : evidence->time,
                               (struct shown){sign.kind, sign.number, evidence->text},
                               evidence->is_review &&
                                       (open->was_edited || evidence->time == open->time)
                                   ? RULE_WAS_CHANGED
                                   : NULL);
    } else if (finding != FINDING_NONE && state == INSTANCE_FIRING) {
        instance_note_new_value(table, open);
    } else if (finding == FINDING_TRIPPED && state == INSTANCE_PENDING) {
        set_value(open, sign);
        go_on_waiting(table, open, evidence);
    } else if (finding == FINDING_TRIPPED) {
        if (!open && !(device && (open = state_table_open_instance(table, device, rule)))) {
            transition_note_overflow(table);
            return;
        }
        set_value(open, sign);
        trip(table, open, evidence);
    }
}

struct evidence evidence_of(const struct last_value *last) {
    return (struct evidence){.sign = last->sign,
                             .time = last->time,
                             .ties = last->ties,
                             .accuracy = last->accuracy,
                             .field = last->named ? last->named->name : NULL};
}

void transition_weigh_again(struct state_table *table, struct alert_instance *open,
                            bool is_review) {
    struct tracked *device = open->device;
    const struct last_value *last = tracked_value(device, open->rule->subject, open->field);
    if (last && last->time >= open->time) {
        struct evidence evidence = evidence_of(last);
        evidence.arrival = device->heard;
        evidence.is_review = is_review;
        evidence.is_fresh = is_review || table->now - last->time <= FRESH_MS;
        transition_weigh(table, device, open->rule, open, &evidence);
    }
}

void transition_close(struct state_table *table, struct alert_instance *open, const char *reason) {
    if (open->state != INSTANCE_RESOLVED)
        transition_resolve(table, open, table->now, (struct shown){SIGN_NONE}, reason);
}

void transition_run_timer(struct state_table *table, struct alert_instance *due) {
    if (due->state == INSTANCE_FIRING)
        remind(table, due);
    else
        fire(table, due, due->due);
}
