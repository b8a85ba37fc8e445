#include "engine/alerts/state_table.h"

#include "base/clock.h"
#include "engine/store/registry/owners.h"
#include "schema/values/document.h"

#include <math.h>
#include <utlist.h>

enum { MALLOC_OVERHEAD = 16, SWEEP_INTERVAL_MS = 10000 };

/* The last values of calm devices only tell late points from new ones, so they go first. */
static void drop_spare_values(struct state_table *table) {
    table->has_values = false;
    for (struct tracked *device = table->devices; device; device = device->hh.next) {
        bool is_spare = !device->instances;
        for (uint32_t i = 0; is_spare && i < device->value_count; i++)
            is_spare = !device->values[i].named;
        if (!is_spare)
            continue;
        table->memory -= device->value_count * sizeof *device->values;
        free(device->values);
        device->values = NULL;
        device->value_count = 0;
    }
}

/* It also counts the memory. No pointer to a value may be held. */
static bool has_room(struct state_table *table, size_t size) {
    if (table->memory + size > table->memory_limit && table->has_values)
        drop_spare_values(table);
    if (table->memory + size > table->memory_limit)
        return false;
    table->memory += size;
    return true;
}

static size_t size_of_device(const char *id) {
    return sizeof(struct tracked) + strlen(id) + 1 + (size_t)2 * MALLOC_OVERHEAD;
}

struct tracked *state_table_find(const struct state_table *table, const char *id) {
    struct tracked *device;
    HASH_FIND_STR(table->devices, id, device);
    return device;
}

void state_table_prefetch(const struct state_table *table, const char *id) {
    enum { CACHE_LINE = 64 };
    unsigned hash;
    if (!table->devices)
        return;
    const UT_hash_table *index = table->devices->hh.tbl;
    HASH_VALUE(id, strlen(id), hash);
    const char *first = (const char *)index->buckets[hash & (index->num_buckets - 1)].hh_head;
    for (size_t at = 0; first && at < sizeof(struct tracked) + CACHE_LINE; at += CACHE_LINE)
        __builtin_prefetch(first + at);
}

struct tracked *state_table_track(struct state_table *table, const char *id) {
    struct tracked *device = state_table_find(table, id);
    if (device || !has_room(table, size_of_device(id)))
        return device;
    size_t length = strlen(id);
    if ((device = calloc(1, sizeof *device + length + 1))) {
        memcpy(device->id, id, length);
        device->heard = table->now;
        device->quiet.from = listening_clock(table);
        HASH_ADD_KEYPTR(hh, table->devices, device->id, length, device);
    }
    if (device && HASH_WAS_ADDED(device))
        return device;
    table->memory -= size_of_device(id);
    free(device);
    return NULL;
}

struct alert_instance *tracked_instance(const struct tracked *device, const struct rule *rule) {
    struct alert_instance *found = rule ? device->instances : device->watch;
    while (found && found->rule != rule)
        found = found->sibling;
    return found;
}

struct last_value *tracked_value(const struct tracked *device, uint64_t subject, const char *name) {
    for (uint32_t i = 0; i < device->value_count; i++) {
        struct last_value *value = &device->values[i];
        if (value->subject == subject &&
            (!name || !value->named || strcmp(value->named->name, name) == 0))
            return value;
    }
    return NULL;
}

bool tracked_is_in_scope(const struct tracked *device, const struct rule *rule) {
    uint64_t scopes[SCOPE_COUNT];
    tracked_scopes(device, scopes);
    return scopes[rule->scope] == rule->scope_hash;
}

void tracked_scopes(const struct tracked *device, uint64_t scopes[SCOPE_COUNT]) {
    scopes[SCOPE_ALL] = 0;
    scopes[SCOPE_DEVICE] = id_hash(device->id);
    scopes[SCOPE_GATEWAY] = device->gateway;
    scopes[SCOPE_TYPE] = device->type;
}

/* "" and a lack of memory both give NULL. */
static void set_text(struct state_table *table, char **place, const char *text) {
    table->memory -= *place ? strlen(*place) + MALLOC_OVERHEAD : 0;
    free(*place);
    *place = NULL;
    if (text[0] && has_room(table, strlen(text) + MALLOC_OVERHEAD) && !(*place = strdup(text)))
        table->memory -= strlen(text) + MALLOC_OVERHEAD;
}

bool tracked_set_tags(struct state_table *table, struct tracked *device, const char *tags) {
    bool has_changed = strcmp(tracked_tags(device), tags) != 0;
    if (has_changed)
        set_text(table, &device->tags, tags);
    return has_changed;
}

void instance_set_field(struct state_table *table, struct alert_instance *open, const char *field) {
    set_text(table, &open->field, field && open->rule && open->rule->has_many_fields ? field : "");
}

struct alert_instance *state_table_open_instance(struct state_table *table, struct tracked *device,
                                                 struct rule *rule) {
    struct alert_instance *opened = tracked_instance(device, rule);
    if (opened || !heap_reserve(&table->timers, table->instance_count + 1) ||
        !has_room(table, sizeof *opened + MALLOC_OVERHEAD))
        return opened;
    if (!(opened = malloc(sizeof *opened))) {
        table->memory -= sizeof *opened + MALLOC_OVERHEAD;
        return NULL;
    }
    struct alert_instance **list = rule ? &device->instances : &device->watch;
    *opened = (struct alert_instance){.device = device, rule, *list, .time = INT64_MIN};
    table->instance_count++;
    return *list = opened;
}

static size_t size_of_named(const char *name) {
    return sizeof(struct named_value) + strlen(name) + 1 + MALLOC_OVERHEAD;
}

static bool add_name(struct state_table *table, struct last_value *value, const char *name) {
    if (table->memory + size_of_named(name) > table->memory_limit)
        return false;
    table->memory += size_of_named(name);
    if (!(value->named = malloc(sizeof *value->named + strlen(name) + 1))) {
        table->memory -= size_of_named(name);
        return false;
    }
    value->named->quiet = (struct quiet){.from = listening_clock(table)};
    stpcpy(value->named->name, name);
    return true;
}

static struct last_value *add_value(struct state_table *table, struct tracked *device,
                                    uint64_t subject, bool is_named) {
    struct last_value *values;
    size_t most = is_named || device->instances ? table->memory_limit : table->memory_limit / 8 * 7;
    if (table->memory + sizeof *values > most)
        return NULL;
    table->memory += sizeof *values;
    table->has_values = table->has_values || !(is_named || device->instances);
    if (!(values = reallocarray(device->values, device->value_count + 1, sizeof *values))) {
        table->memory -= sizeof *values;
        return NULL;
    }
    device->values = values;
    values[device->value_count] = (struct last_value){.subject = subject, .time = INT64_MIN};
    return &values[device->value_count++];
}

struct last_value *state_table_open_value(struct state_table *table, struct tracked *device,
                                          uint64_t subject, const char *name) {
    struct last_value *value = tracked_value(device, subject, name);
    value = value ? value : add_value(table, device, subject, name != NULL);
    return value && (!name || value->named || add_name(table, value, name)) ? value : NULL;
}

void instance_stop_timer(struct state_table *table, struct alert_instance *timed) {
    if (timed->is_timed)
        heap_remove(&table->timers, &timed->timer);
    timed->is_timed = false;
}

void instance_set_timer(struct state_table *table, struct alert_instance *timed, int64_t due) {
    instance_stop_timer(table, timed);
    timed->timer.key = (uint64_t)MAX_OF(due, 0);
    timed->is_timed = true;
    heap_push(&table->timers, &timed->timer);
}

void instance_arm(struct state_table *table, struct alert_instance *open) {
    int64_t repeat = open->rule ? open->rule->repeat_ms : 0;
    instance_stop_timer(table, open);
    if (open->owner != table->broker)
        return;
    if (open->state == INSTANCE_PENDING)
        instance_set_timer(table, open, open->rule ? open->due : 0);
    else if (open->state == INSTANCE_FIRING && repeat > 0)
        instance_set_timer(table, open,
                           open->due + (MAX_OF(table->now - open->due, 0) / repeat + 1) * repeat);
}

struct shown instance_present_value(const struct state_table *table,
                                    const struct alert_instance *open) {
    const struct rule *rule = open->rule;
    const struct last_value *last = tracked_value(open->device, rule->subject, open->field);
    if (rule->test == TEST_SILENT)
        return (struct shown){SIGN_NUMBER,
                              floor(open->value + (double)(table->now - open->due) / SECOND_MS)};
    if (!last || last->sign.kind == SIGN_NONE)
        return instance_as_change(open).value;
    struct sign sign = rule_measure(rule, last->sign, last->accuracy);
    /* Of texts, only the rule's own is known. */
    if (sign.kind == SIGN_TEXT && rule->limit.kind == SIGN_TEXT)
        return (struct shown){SIGN_TEXT, .text = rule_judge(rule, sign) == FINDING_TRIPPED
                                                     ? document_text(rule->record, "equals")
                                                     : NULL};
    return (struct shown){sign.kind == SIGN_TEXT && !isnan(sign.number) ? SIGN_NUMBER : sign.kind,
                          sign.number};
}

void instance_note_new_value(struct state_table *table, struct alert_instance *open) {
    const char *id = open->device->id;
    open->has_new_value =
        open->has_new_value || buffer_append(&table->with_new_values, id, strlen(id) + 1);
}

static bool counts_as_firing(const struct state_table *table,
                             const struct alert_instance *counted) {
    return counted->state == INSTANCE_FIRING && counted->owner == table->broker;
}

void instance_assume(struct state_table *table, struct alert_instance *changed,
                     enum instance_state state, uint64_t owner) {
    instance_stop_timer(table, changed);
    table->firing_count -= counts_as_firing(table, changed);
    changed->state = state;
    changed->owner = owner;
    table->has_foreign =
        table->has_foreign || (owner != table->broker && state != INSTANCE_RESOLVED);
    table->firing_count += counts_as_firing(table, changed);
}

void instance_mark_unshared(struct state_table *table, struct alert_instance *changed) {
    if (changed->prev)
        return;
    if (changed->rule)
        DL_PREPEND(table->unshared, changed);
    else if (table->has_peers || changed->state == INSTANCE_RESOLVED)
        DL_APPEND(table->unshared, changed);
}

void state_table_note_peers(struct state_table *table, bool has_peers) {
    bool are_new = has_peers && !table->has_peers;
    table->has_peers = has_peers;
    for (const struct tracked *device = table->devices; are_new && device; device = device->hh.next)
        if (device->watch && device->watch->owner == table->broker)
            instance_mark_unshared(table, device->watch);
}

void instance_decide(struct state_table *table, struct alert_instance *changed,
                     enum instance_state state) {
    instance_assume(table, changed, state, table->broker);
    /* A watch for a device that nobody has heard yields to any other. */
    bool is_weak = !changed->rule && changed->time == 0 && changed->stamp == 0;
    changed->stamp = is_weak ? 1 : MAX_OF(MAX_OF(changed->stamp, changed->seen) + 1, table->now);
    instance_mark_unshared(table, changed);
    if (table->listener.note_instance)
        table->listener.note_instance(table->listener.context, changed);
}

static void take_off_list(struct state_table *table, struct alert_instance *listed) {
    if (listed->prev)
        DL_DELETE(table->unshared, listed);
    listed->prev = NULL;
}

void instance_free(struct state_table *table, struct alert_instance *gone) {
    instance_assume(table, gone, INSTANCE_RESOLVED, 0);
    take_off_list(table, gone);
    instance_set_field(table, gone, NULL);
    struct alert_instance **place =
        gone->device->watch == gone ? &gone->device->watch : &gone->device->instances;
    while (*place != gone)
        place = &(*place)->sibling;
    *place = gone->sibling;
    table->memory -= sizeof *gone + MALLOC_OVERHEAD;
    table->instance_count--;
    free(gone);
}

void instance_note_shared(struct state_table *table, struct alert_instance *shared) {
    take_off_list(table, shared);
    if (shared->state == INSTANCE_RESOLVED)
        instance_free(table, shared);
}

struct alert_change instance_as_change(const struct alert_instance *shown) {
    const struct rule *rule = shown->rule;
    return (struct alert_change){
        rule ? rule->name : "",
        shown->device->id,
        shown->episode,
        shown->state == INSTANCE_FIRING,
        shown->time,
        {shown->value_kind, shown->value,
         rule && shown->value_kind == SIGN_TEXT ? document_text(rule->record, "equals") : NULL},
        shown->field};
}

void state_table_forget(struct state_table *table, struct tracked *device) {
    for (struct alert_instance *open = device->instances, *next; open; open = next) {
        next = open->sibling;
        instance_free(table, open);
    }
    if (device->watch)
        instance_free(table, device->watch);
    (void)tracked_set_tags(table, device, "");
    for (uint32_t i = 0; i < device->value_count; i++) {
        struct named_value *named = device->values[i].named;
        table->memory -= named ? size_of_named(named->name) : 0;
        free(named);
    }
    table->memory -= size_of_device(device->id) + device->value_count * sizeof *device->values;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's lists */
    HASH_DELETE(hh, table->devices, device);
    free(device->values);
    free(device);
}

void state_table_make_room(struct state_table *table) {
    if (table->memory < table->memory_limit / 8 * 7 ||
        llabs(table->now - table->swept_at) < SWEEP_INTERVAL_MS)
        return;
    table->swept_at = table->now;
    for (struct tracked *device = table->devices, *next;
         device && table->memory > table->memory_limit / 2; device = next) {
        next = device->hh.next;
        if (!device->instances && !device->watch && !device->tags)
            state_table_forget(table, device);
    }
}

void state_table_free(struct state_table *table) {
    for (struct tracked *device = table->devices, *next; device; device = next) {
        next = device->hh.next;
        state_table_forget(table, device);
    }
    heap_free(&table->timers);
    buffer_free(&table->with_new_values);
}
