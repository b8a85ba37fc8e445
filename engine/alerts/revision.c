#include "engine/alerts/revision.h"

#include "engine/alerts/transitions.h"
#include "engine/store/registry/devices.h"
#include "engine/store/registry/owners.h"
#include "schema/values/document.h"

/* Only its owner says that an instance has ended. */
static void end_instance(struct state_table *table, struct alert_instance *open) {
    if (open->owner == table->broker)
        transition_close(table, open);
    else
        instance_free(table, open);
}

static void follow_silence(struct state_table *table, struct tracked *device) {
    uint64_t scopes[SCOPE_COUNT];
    tracked_scopes(device, scopes);
    if (device->watch)
        instance_stop_timer(table, device->watch);
    if (rule_index_covers(table->rules->silence, scopes, tracked_tags(device)))
        transition_watch(table, device);
    else if (device->watch)
        end_instance(table, device->watch);
}

/* What MongoDB has of an earlier essence is deleted, so that is not shared. */
static void follow_rule(struct state_table *table, struct alert_instance *open, struct rule *rule) {
    const struct rule *earlier = open->rule;
    bool is_ours = open->owner == table->broker;
    if (!rule || rule->essence != earlier->essence) {
        if (is_ours)
            transition_close(table, open);
        instance_free(table, open);
        return;
    }
    open->rule = rule;
    if (open->state == INSTANCE_RESOLVED || !is_ours || rule->version == earlier->version)
        return;
    if (open->is_timed)
        transition_wait_until(table, open,
                              (int64_t)open->timer.key + rule->for_ms - earlier->for_ms);
    transition_weigh_again(table, open);
}

void revision_follow_rules(struct state_table *table, struct rule_index *rules) {
    /* Without rules, nothing was heard. */
    if (!table->rules->by_name)
        table->listening_since = table->now;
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
           (table->rules->scopes & 1U << SCOPE_GATEWAY && scopes[SCOPE_GATEWAY] != 0);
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
    device->census = census;
    device->is_registered = true;
    device->gateway = scopes[SCOPE_GATEWAY];
    device->type = type;
    for (struct alert_instance *open = has_changed ? device->instances : NULL, *next; open;
         open = next) {
        next = open->sibling;
        if ((open->rule->scope == SCOPE_GATEWAY && open->rule->scope_hash != device->gateway) ||
            !tags_include(tags, open->rule->tags))
            end_instance(table, open);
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
            end_instance(table, open);
    }
    if (device->watch)
        end_instance(table, device->watch);
}

static void erase(struct state_table *table, struct tracked *device) {
    table->is_erasing = true;
    for (struct alert_instance *open = device->instances; open; open = open->sibling)
        if (open->owner == table->broker)
            transition_close(table, open);
    if (device->watch)
        transition_close(table, device->watch);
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
