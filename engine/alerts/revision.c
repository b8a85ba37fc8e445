#include "engine/alerts/revision.h"

#include "base/clock.h"
#include "engine/alerts/evaluation.h"
#include "engine/alerts/silence.h"
#include "engine/alerts/transitions.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/owners.h"
#include "schema/values/document.h"

/* Only its owner says that an instance has ended. */
static void end_instance(struct state_table *table, struct alert_instance *open,
                         const char *reason) {
    if (open->owner == table->broker)
        transition_close(table, open, reason);
    else
        instance_free(table, open);
}

static void follow_silence(struct state_table *table, struct tracked *device) {
    uint64_t scopes[SCOPE_COUNT];
    tracked_scopes(device, scopes);
    if (device->watch)
        instance_stop_timer(table, device->watch);
    if (rule_index_covers(table->rules->silence, scopes, tracked_tags(device)))
        silence_watch(table, device);
    else if (device->watch)
        end_instance(table, device->watch, NULL);
}

/* NULL if it goes on. Its tags are left to the next census, as they may not be known yet. */
static const char *reason_to_end(const struct alert_instance *open, const struct rule *rule) {
    if (!rule || rule->core != open->rule->core)
        return rule ? RULE_WAS_CHANGED : RULE_WAS_REMOVED;
    return rule->essence == open->rule->essence || tracked_is_in_scope(open->device, rule)
               ? NULL
               : DEVICE_IS_LEFT_OUT;
}

/* What MongoDB has of an earlier essence is deleted, so an end is not shared, and what goes on is
 * shared anew. */
static void follow_rule(struct state_table *table, struct alert_instance *open, struct rule *rule) {
    const struct rule *earlier = open->rule;
    const char *reason = reason_to_end(open, rule);
    bool is_ours = open->owner == table->broker;
    if (reason && is_ours)
        transition_close(table, open, reason);
    if (reason || (!is_ours && rule->essence != earlier->essence)) {
        instance_free(table, open);
        return;
    }
    open->rule = rule;
    if (open->state == INSTANCE_RESOLVED || !is_ours || rule->version == earlier->version)
        return;
    if (open->state == INSTANCE_PENDING)
        open->due = MAX_OF(open->due + rule->for_ms - earlier->for_ms, table->now);
    open->was_edited = true;
    transition_renew(table, open);
    evaluation_weigh_again(table, open, true);
}

void revision_follow_rules(struct state_table *table, struct rule_index *rules) {
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        /* Without rules, nothing was heard. */
        if (!table->rules->by_name)
            device->quiet = (struct quiet){.from = listening_clock(table)};
        silence_forget_unwatched(table, device, table->rules);
    }
    table->rules = rules;
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        for (struct alert_instance *open = device->instances, *next; open; open = next) {
            next = open->sibling;
            follow_rule(table, open, rule_index_rule(rules, open->rule->name));
        }
        if (device->watch)
            follow_silence(table, device);
    }
}

/* A gateway and tags must be known before a device sends, as its message may not name them. */
static bool is_wanted(const struct state_table *table, const uint64_t scopes[SCOPE_COUNT],
                      const bson_t *record, const char *tags) {
    return rule_index_covers(table->rules->silence, scopes, tags) || tags[0] ||
           (table->rules->has_tags && bson_has_field(record, DEVICE_SENT_TAGS)) ||
           (table->rules->scopes & 1U << SCOPE_GATEWAY && scopes[SCOPE_GATEWAY] != 0) ||
           (table->rules->scopes & 1U << SCOPE_TYPE && bson_has_field(record, DEVICE_RETYPED));
}

struct tracked *revision_meet_device(struct state_table *table, const bson_t *record,
                                     uint32_t census) {
    const char *id = document_text(record, "_id");
    const uint64_t scopes[SCOPE_COUNT] = {0, id_hash(id), id_hash(document_text(record, "gateway")),
                                          id_hash(document_text(record, "type"))};
    if (!id)
        return NULL;
    char tags[TAGS_SIZE];
    tags[0] = '\0';
    if (table->rules->has_tags)
        tags_read(tags, record, DEVICE_TAGS);
    struct tracked *device = is_wanted(table, scopes, record, tags) ? state_table_track(table, id)
                                                                    : state_table_find(table, id);
    if (!device)
        return NULL;
    /* A record that an admin began has no type yet. */
    uint64_t type = scopes[SCOPE_TYPE] ? scopes[SCOPE_TYPE] : device->type;
    bool has_changed = tracked_set_tags(table, device, tags) || !device->is_registered ||
                       device->gateway != scopes[SCOPE_GATEWAY] || device->type != type;
    if (has_changed && device->is_registered)
        silence_forget_unwatched(table, device, table->rules);
    device->census = census;
    device->is_registered = true;
    device->gateway = scopes[SCOPE_GATEWAY];
    device->type = type;
    device->is_retyped = bson_has_field(record, DEVICE_RETYPED);
    for (struct alert_instance *open = device->instances, *next; open; open = next) {
        next = open->sibling;
        /* A device may send points of several types, and a rule for it may still have its old id.
         */
        bool is_in_scope = tracked_is_in_scope(device, open->rule) ||
                           (open->rule->scope == SCOPE_TYPE && !device->is_retyped) ||
                           open->rule->scope == SCOPE_DEVICE;
        if (!is_in_scope || !tags_include(tags, open->rule->tags))
            end_instance(table, open, DEVICE_IS_LEFT_OUT);
    }
    if (has_changed || !device->watch)
        follow_silence(table, device);
    return has_changed ? device : NULL;
}

/* It was heard, but its points are stored and it has no record. So it is refused, or removed. */
static void stop_watching(struct state_table *table, struct tracked *device) {
    for (struct alert_instance *open = device->instances, *next; open; open = next) {
        next = open->sibling;
        if (open->rule->test == TEST_SILENT)
            end_instance(table, open, DEVICE_WAS_REMOVED);
    }
    if (device->watch)
        end_instance(table, device->watch, NULL);
}

static void erase(struct state_table *table, struct tracked *device) {
    table->is_erasing = true;
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->owner == table->broker)
            transition_close(table, open, DEVICE_WAS_REMOVED);
    if (device->watch)
        transition_close(table, device->watch, NULL);
    table->is_erasing = false;
    state_table_forget(table, device);
}

void revision_end_census(struct state_table *table, uint32_t census, int64_t stored_until,
                         struct buffer *gone) {
    for (struct tracked *device = table->devices, *next; device; device = next) {
        next = device->hh.next;
        if (device->census == census)
            continue;
        if (!device->is_registered && device->heard < stored_until)
            stop_watching(table, device);
        else if (device->is_registered && (!(device->instances || device->watch) ||
                                           buffer_append(gone, device->id, strlen(device->id) + 1)))
            erase(table, device);
    }
}

static void move_instance(struct state_table *table, struct alert_instance *open,
                          struct tracked *successor) {
    struct alert_instance *moved = state_table_open_instance(table, successor, open->rule);
    if (!moved || moved->state > open->state ||
        (moved->state == INSTANCE_FIRING && moved->episode != open->episode)) {
        transition_close(table, open, HAS_A_TWIN);
        return;
    }
    moved->value_kind = open->value_kind;
    moved->value = open->value;
    moved->episode = open->episode;
    moved->due = open->due;
    moved->time = open->time;
    moved->stamp = MAX_OF(moved->stamp, open->stamp);
    instance_set_field(table, moved, open->field);
    instance_decide(table, moved, open->state);
    instance_arm(table, moved);
}

/* The one that was heard last. A census may have met the new id a moment ago, which is no life. */
static bool outlives(const struct quiet *quiet, const struct quiet *other) {
    if (quiet->was_heard != other->was_heard)
        return quiet->was_heard;
    return quiet->was_heard ? quiet->from > other->from : quiet->from < other->from;
}

void revision_move_device(struct state_table *table, const char *id, const char *successor) {
    struct tracked *device = strcmp(id, successor) != 0 ? state_table_find(table, id) : NULL;
    bool is_new = !state_table_find(table, successor);
    struct tracked *next = device ? state_table_track(table, successor) : NULL;
    if (!next)
        return;
    if (is_new) {
        next->type = device->type;
        next->gateway = device->gateway;
        next->is_registered = device->is_registered;
        next->census = table->census;
        (void)tracked_set_tags(table, next, tracked_tags(device));
    }
    if (is_new || outlives(&device->quiet, &next->quiet)) {
        next->quiet = device->quiet;
        next->heard = device->heard;
        next->newest = device->newest;
        next->newest_hash = device->newest_hash;
        struct last_value *values = next->values;
        uint32_t count = next->value_count;
        next->values = device->values;
        next->value_count = device->value_count;
        device->values = values;
        device->value_count = count;
    }
    if (next->watch)
        instance_arm(table, next->watch);
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->owner == table->broker && open->state != INSTANCE_RESOLVED)
            move_instance(table, open, next);
    state_table_forget(table, device);
}

void revision_adopt(struct state_table *table, int64_t (*gone_for)(void *context, uint64_t broker),
                    void *context) {
    table->has_foreign = false;
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        for (struct alert_instance *open = device->watch ? device->watch : device->instances; open;
             open = open->rule ? open->sibling : device->instances) {
            if (open->owner == table->broker || open->state == INSTANCE_RESOLVED)
                continue;
            int64_t gone_ms = gone_for(context, open->owner);
            if (gone_ms < 0) {
                table->has_foreign = true;
            } else if (open->rule) {
                transition_renew(table, open);
                evaluation_weigh_again(table, open, true);
            } else {
                silence_adopt(table, open, gone_ms);
            }
        }
    }
}
