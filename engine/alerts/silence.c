#include "engine/alerts/silence.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "engine/alerts/transitions.h"
#include "schema/values/tags.h"

static void note_device(const struct state_table *table, const struct tracked *device) {
    if (table->listener.note_device)
        table->listener.note_device(table->listener.context, device);
}

void silence_end(struct state_table *table, const struct tracked *device, struct quiet *quiet,
                 int64_t arrival) {
    bool was_noted = quiet->is_noted;
    *quiet = (struct quiet){.from = MAX_OF(arrival, table->listening_since) - table->deaf_ms,
                            .was_heard = true};
    if (was_noted)
        note_device(table, device);
}

bool silence_is_after(const struct state_table *table, const struct tracked *device, int64_t time) {
    for (const struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->rule->subject == SUBJECT_SILENCE && open->state == INSTANCE_FIRING &&
            open->owner != table->broker && time <= open->due - rule_silence_ms(open->rule))
            return true;
    return false;
}

/* What this broker knew of the device is out of date while another has heard it. */
static void count_from(struct state_table *table, struct tracked *device, int64_t from) {
    device->quiet.from = MAX_OF(device->quiet.from, from);
    for (uint32_t i = 0; i < device->value_count; i++) {
        struct named_value *named = device->values[i].named;
        if (named)
            named->quiet.from = MAX_OF(named->quiet.from, from);
    }
    if (device->quiet.is_noted)
        note_device(table, device);
}

void silence_watch(struct state_table *table, struct tracked *device) {
    struct alert_instance *watch = state_table_open_instance(table, device, NULL);
    if (!watch) {
        transition_note_overflow(table);
        return;
    }
    bool is_ours = watch->owner == table->broker;
    bool was_heard = device->quiet.was_heard;
    if (watch->state == INSTANCE_RESOLVED ||
        (was_heard && (is_ours ? watch->time == 0 : device->heard > watch->time))) {
        if (!is_ours && watch->state != INSTANCE_RESOLVED)
            count_from(table, device, device->quiet.from);
        watch->time = was_heard ? device->heard : 0;
        instance_decide(table, watch, INSTANCE_PENDING);
    }
    if (!watch->is_timed)
        instance_arm(table, watch);
}

void silence_forget_unwatched(struct state_table *table, struct tracked *device,
                              const struct rule_index *rules) {
    const struct rule_group *groups[SCOPE_COUNT];
    uint64_t scopes[SCOPE_COUNT];
    tracked_scopes(device, scopes);
    for (uint32_t i = 0; i < device->value_count; i++) {
        const struct last_value *value = &device->values[i];
        if (value->named &&
            rule_index_groups(rule_index_subject(rules, value->subject), scopes, groups) == 0)
            value->named->quiet = (struct quiet){.from = listening_clock(table)};
    }
}

void silence_adopt(struct state_table *table, struct alert_instance *watch, int64_t gone_ms) {
    count_from(table, watch->device, listening_clock(table) - gone_ms);
    transition_renew(table, watch);
}

void silence_note_life(struct state_table *table, struct tracked *device) {
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->rule->subject == SUBJECT_SILENCE && open->state == INSTANCE_FIRING)
            transition_resolve(table, open, device->heard, (struct shown){SIGN_NONE}, NULL);
    silence_watch(table, device);
}

/* Of the rule's fields, the one that has been quiet longest. NULL if the device has none. */
static const struct named_value *quietest_field(const struct tracked *device,
                                                const struct rule *rule) {
    const struct named_value *quietest = NULL;
    for (uint32_t i = 0; i < device->value_count; i++) {
        const struct named_value *named = device->values[i].named;
        if (named && device->values[i].subject == rule->subject &&
            (!quietest || named->quiet.from < quietest->quiet.from))
            quietest = named;
    }
    return quietest;
}

/* On the wall clock, as if there had been no time without listening. */
static int64_t began_at(const struct state_table *table, const struct tracked *device,
                        const struct quiet *quiet) {
    return MIN_OF(quiet->from + table->deaf_ms, MAX_OF(device->heard, table->listening_since));
}

/* Returns when the rule is due, or INT64_MAX. Only a rule for one device expects a field that has
 * never come. */
static int64_t check_rule(struct state_table *table, struct tracked *device, struct rule *rule,
                          int64_t time) {
    struct alert_instance *open = tracked_instance(device, rule);
    if (rule->field && rule->scope == SCOPE_DEVICE && !rule->has_many_fields)
        (void)state_table_open_value(table, device, rule->subject, rule->field);
    const struct named_value *field = rule->field ? quietest_field(device, rule) : NULL;
    if ((open && open->state == INSTANCE_FIRING) || (rule->field && !field))
        return INT64_MAX;
    int64_t since =
        field ? field->quiet.from + table->deaf_ms : began_at(table, device, &device->quiet);
    int64_t due = since + rule_silence_ms(rule);
    if (due >= time)
        return due;
    if (!(open = state_table_open_instance(table, device, rule))) {
        transition_note_overflow(table);
        return time + MINUTE_MS;
    }
    instance_set_field(table, open, field ? field->name : NULL);
    transition_fire_silence(table, open, since, due);
    return INT64_MAX;
}

/* A silence that begins after this check is due no sooner than the shortest. */
void silence_check(struct state_table *table, struct alert_instance *watch, int64_t time) {
    const struct rule_group *groups[SCOPE_COUNT];
    uint64_t scopes[SCOPE_COUNT];
    int64_t next = INT64_MAX;
    tracked_scopes(watch->device, scopes);
    watch->value = (double)DAY_MS;
    for (size_t i = rule_index_groups(table->rules->silence, scopes, groups); i-- > 0;) {
        for (struct listed_rule *listed = groups[i]->rules; listed; listed = listed->next) {
            if (!tags_include(tracked_tags(watch->device), listed->tags))
                continue;
            int64_t due = check_rule(table, watch->device, &listed->rule, time);
            next = MIN_OF(next, due);
            watch->value = fmin(watch->value, (double)rule_silence_ms(&listed->rule));
        }
    }
    instance_set_timer(table, watch, MIN_OF(next, time + (int64_t)watch->value));
}

void silence_weigh_again(struct state_table *table, struct alert_instance *open, bool is_review) {
    struct tracked *device = open->device;
    const struct rule *rule = open->rule;
    const struct last_value *last =
        rule->field ? tracked_value(device, rule->subject, open->field) : NULL;
    const struct quiet *quiet = last && last->named ? &last->named->quiet : &device->quiet;
    if (open->state != INSTANCE_FIRING)
        return;
    int64_t lasted_ms = table->now - open->due + (int64_t)(open->value * SECOND_MS);
    bool has_ended = (!rule->field || quiet != &device->quiet) && quiet->was_heard &&
                     began_at(table, device, quiet) > open->time && device->heard > open->time;
    const struct named_value *other =
        has_ended && rule->field ? quietest_field(device, rule) : NULL;
    if (other && listening_clock(table) - other->quiet.from > rule_silence_ms(rule)) {
        instance_set_field(table, open, other->name);
        transition_renew(table, open);
        return;
    }
    if (has_ended)
        transition_resolve(table, open, device->heard, (struct shown){SIGN_NONE}, NULL);
    else if (is_review && lasted_ms < rule_silence_ms(rule))
        transition_close(table, open, RULE_WAS_CHANGED);
    if (open->state == INSTANCE_RESOLVED && device->watch)
        instance_arm(table, device->watch);
}

static bool note_if_long(const struct state_table *table, struct quiet *quiet, int64_t least_ms) {
    if (quiet->is_noted || (quiet->was_heard && listening_clock(table) - quiet->from < least_ms))
        return false;
    return quiet->is_noted = true;
}

/* Noting each would cost a write for every point. So a kill can lose half of one silence. */
bool silence_note_long_ones(struct state_table *table, bool notes_all) {
    enum { PARTS = 10, INTERVAL_MIN_MS = 200, INTERVAL_MAX_MS = 10000, DEVICES_A_MS = 20 };
    int64_t least_interval =
        MAX_OF(INTERVAL_MIN_MS, (int64_t)HASH_COUNT(table->devices) / DEVICES_A_MS);
    int64_t interval =
        MAX_OF(MIN_OF(table->rules->shortest_silence_ms / PARTS, INTERVAL_MAX_MS), least_interval);
    if (!table->rules->silence || (!notes_all && llabs(table->now - table->noted_at) < interval))
        return false;
    table->noted_at = table->now;
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        int64_t least_ms =
            notes_all || !device->watch ? INT64_MIN : (int64_t)device->watch->value / 2;
        bool has_news = device->watch && note_if_long(table, &device->quiet, least_ms);
        for (uint32_t i = 0; device->watch && i < device->value_count; i++)
            if (device->values[i].named &&
                note_if_long(table, &device->values[i].named->quiet, least_ms))
                has_news = true;
        if (has_news)
            note_device(table, device);
    }
    return true;
}
