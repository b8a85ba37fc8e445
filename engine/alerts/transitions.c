#include "engine/alerts/transitions.h"

enum { TIMERS_AT_ONCE = 5000 };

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
    instance_stop_timer(table, open);
    open->timer.key = (uint64_t)MAX_OF(time, 0);
    instance_decide(table, open, INSTANCE_FIRING);
    struct alert_change change = instance_as_change(open);
    change.time = time;
    open->notification = table->listener.announce(table->listener.context, &change, open->rule);
}

static void resolve(struct state_table *table, struct alert_instance *open, int64_t time,
                    struct shown value) {
    bool was_firing = open->state == INSTANCE_FIRING;
    open->time = time;
    open->notification = 0;
    instance_decide(table, open, INSTANCE_RESOLVED);
    struct alert_change change = instance_as_change(open);
    change.value = value;
    if (was_firing)
        (void)table->listener.announce(table->listener.context, &change, open->rule);
}

void transition_wait_until(struct state_table *table, struct alert_instance *open, int64_t due) {
    instance_stop_timer(table, open);
    open->timer.key = (uint64_t)MAX_OF(due, 0);
    instance_decide(table, open, INSTANCE_PENDING);
    instance_set_timer(table, open, due);
}

static void trip(struct state_table *table, struct alert_instance *open,
                 const struct evidence *evidence) {
    open->time = evidence->time;
    open->episode = episode_of(open, evidence->time, evidence->ties);
    if (open->rule->for_ms > 0)
        transition_wait_until(table, open, evidence->arrival + open->rule->for_ms);
    else
        fire(table, open, evidence->time);
}

void transition_weigh(struct state_table *table, struct tracked *device, struct rule *rule,
                      struct alert_instance *open, const struct evidence *evidence) {
    struct sign sign = rule_measure(rule, evidence->sign);
    enum finding finding = rule_judge(rule, sign);
    enum instance_state state = open ? open->state : INSTANCE_RESOLVED;
    if (finding == FINDING_CLEAR ? state != INSTANCE_RESOLVED
                                 : finding == FINDING_BETWEEN && state == INSTANCE_PENDING) {
        resolve(table, open, evidence->time,
                (struct shown){sign.kind, sign.number, evidence->text});
    } else if (finding == FINDING_TRIPPED && state == INSTANCE_PENDING) {
        set_value(open, sign);
        if (open->owner != table->broker)
            transition_wait_until(table, open, (int64_t)open->timer.key);
    } else if (finding == FINDING_TRIPPED && state == INSTANCE_RESOLVED && evidence->may_raise) {
        if (!open && !(device && (open = state_table_open_instance(table, device, rule)))) {
            transition_note_overflow(table);
            return;
        }
        set_value(open, sign);
        trip(table, open, evidence);
    }
}

void transition_weigh_again(struct state_table *table, struct alert_instance *open) {
    struct tracked *device = open->device;
    const struct last_value *last = tracked_value(device, open->rule->subject);
    if (open->rule->test == TEST_SILENT && open->state == INSTANCE_FIRING && device->was_heard &&
        device->heard > open->time)
        resolve(table, open, device->heard, (struct shown){SIGN_NONE});
    if (last && last->time >= open->time)
        transition_weigh(table, device, open->rule, open,
                         &(struct evidence){last->sign, NULL, last->time, last->ties, device->heard,
                                            table->now - device->heard <= FRESH_MS &&
                                                device->heard - last->time <= FRESH_MS});
}

void transition_close(struct state_table *table, struct alert_instance *open) {
    if (open->state != INSTANCE_RESOLVED)
        resolve(table, open, table->now, (struct shown){SIGN_NONE});
}

static void claim(struct state_table *table, struct alert_instance *watch) {
    watch->time = watch->device->was_heard ? watch->device->heard : 0;
    instance_decide(table, watch, INSTANCE_PENDING);
}

static void arm(struct state_table *table, struct alert_instance *watch) {
    instance_set_timer(table, watch, watch->device->heard + table->rules->shortest_silence_ms);
}

void transition_watch(struct state_table *table, struct tracked *device) {
    struct alert_instance *watch = state_table_open_instance(table, device, NULL);
    if (!watch) {
        transition_note_overflow(table);
        return;
    }
    bool is_ours = watch->owner == table->broker;
    if (watch->state == INSTANCE_RESOLVED ||
        (device->was_heard && (is_ours ? watch->time == 0 : device->heard > watch->time)))
        claim(table, watch);
    if (watch->owner == table->broker && !watch->is_timed)
        arm(table, watch);
}

void transition_note_life(struct state_table *table, struct tracked *device) {
    for (struct alert_instance *open = device->instances; open; open = open->sibling) {
        if (open->rule->test != TEST_SILENT || open->state != INSTANCE_FIRING)
            continue;
        resolve(table, open, device->heard, (struct shown){SIGN_NONE});
        if (device->watch)
            instance_stop_timer(table, device->watch);
    }
    transition_watch(table, device);
}

/* Returns when the rule is due, or INT64_MAX if it has fired. */
static int64_t check_silence(struct state_table *table, struct tracked *device, struct rule *rule,
                             int64_t time) {
    int64_t since = MAX_OF(device->heard, table->listening_since);
    int64_t due = since + (int64_t)rule->limit.number + rule->for_ms;
    struct alert_instance *open = tracked_instance(device, rule);
    if (open && open->state == INSTANCE_FIRING)
        return INT64_MAX;
    if (due >= time)
        return due;
    if (!(open = state_table_open_instance(table, device, rule))) {
        transition_note_overflow(table);
        return time + MINUTE_MS;
    }
    open->time = due;
    open->episode = episode_of(open, since, 0);
    set_value(open, (struct sign){SIGN_NUMBER, (double)(due - since) / SECOND_MS});
    fire(table, open, due);
    return INT64_MAX;
}

static void check_watch(struct state_table *table, struct alert_instance *watch, int64_t time) {
    const struct rule_group *groups[SCOPE_COUNT];
    uint64_t scopes[SCOPE_COUNT];
    int64_t next = INT64_MAX;
    tracked_scopes(watch->device, scopes);
    for (size_t i = rule_index_groups(table->rules->silence, scopes, groups); i-- > 0;) {
        for (struct listed_rule *listed = groups[i]->rules; listed; listed = listed->next) {
            if (!tags_include(tracked_tags(watch->device), listed->tags))
                continue;
            int64_t due = check_silence(table, watch->device, &listed->rule, time);
            next = MIN_OF(next, due);
        }
    }
    if (next < INT64_MAX)
        instance_set_timer(table, watch, next);
}

void transition_pass_time(struct state_table *table, int64_t time) {
    struct alert_instance *due;
    for (int count = 0;
         count < TIMERS_AT_ONCE && (due = (struct alert_instance *)heap_top(&table->timers)) &&
         (int64_t)due->timer.key < time;
         count++) {
        instance_stop_timer(table, due);
        if (due->rule)
            fire(table, due, (int64_t)due->timer.key);
        else
            check_watch(table, due, time);
    }
}
