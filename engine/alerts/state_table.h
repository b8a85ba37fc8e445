/* What is known of the devices that rules are about, within a limit of memory. An *instance* is one
 * rule on one device, from when it trips until its end is stored. An instance without a rule is a
 * *watch*: it says which broker waits for the device's silence.
 *
 * Threads: not safe; see alerts.h. Times are wall-clock. */
#pragma once

#include "base/heap.h"
#include "engine/alerts/change.h"
#include "engine/alerts/pace.h"
#include "engine/alerts/rule_index.h"

enum instance_state { INSTANCE_RESOLVED, INSTANCE_PENDING, INSTANCE_FIRING };

struct alert_instance {
    struct heap_node timer; /* first; its key is when it is due, or when it fired */
    struct tracked *device;
    struct rule *rule;
    struct alert_instance *sibling;
    struct alert_instance *prev, *next; /* among the unshared; `prev` is NULL otherwise */
    enum instance_state state;
    enum sign_kind value_kind;
    double value;
    uint64_t episode;
    int64_t time;   /* of the point that decided it; for a watch, when the device was heard */
    int64_t stamp;  /* orders the versions of all brokers */
    int64_t seen;   /* the stamp of another's version that has been weighed */
    uint64_t owner; /* the broker that made this version */
    uint64_t notification; /* the number of its firing in this run, or 0 */
    bool is_timed;
};

struct last_value {
    uint64_t subject;
    int64_t time;
    uint64_t ties; /* earlier values of the same time */
    struct sign sign;
};

struct tracked {
    UT_hash_handle hh;
    struct alert_instance *instances;
    struct alert_instance *watch;
    struct last_value *values;
    uint64_t type; /* id hashes */
    uint64_t gateway;
    char *tags;    /* NULL for none, and while no rule has any */
    int64_t heard; /* or when it was first known */
    struct pace pace;
    uint32_t value_count;
    uint32_t census; /* the last that met it */
    bool was_heard;
    bool is_registered; /* so those and the tags are the registry's */
    char id[];
};

/* All but `announce` may be NULL. */
struct state_table_listener {
    void *context;
    /* Returns a number for the notification. */
    uint64_t (*announce)(void *context, const struct alert_change *change, const struct rule *rule);
    /* False if that notification has gone out already. */
    bool (*withdraw)(void *context, uint64_t notification);
    void (*note_instance)(void *context, const struct alert_instance *changed);
    void (*note_overflow)(void *context);
};

/* Set the first four, and zero the rest. */
struct state_table {
    struct rule_index *rules;
    struct state_table_listener listener;
    uint64_t broker; /* ours */
    size_t memory_limit;

    int64_t now;
    int64_t listening_since; /* no earlier silence counts */
    struct tracked *devices;
    struct heap timers;
    struct alert_instance
        *unshared;  /* changed here, and not yet in MongoDB; the watches come last */
    bool has_peers; /* without other brokers, watches are not shared */
    size_t instance_count;
    int64_t firing_count; /* of our own */
    size_t memory;
    int64_t swept_at;
    uint64_t mark;
    bool has_passed_over; /* a late point */
    bool is_erasing;      /* a removed device, which is to leave no history */
};

struct tracked *state_table_find(const struct state_table *table, const char *id);
/* These add what is missing, and give NULL when memory is used up. `rule` is NULL for the watch. */
struct tracked *state_table_track(struct state_table *table, const char *id);
struct alert_instance *state_table_open_instance(struct state_table *table, struct tracked *device,
                                                 struct rule *rule);
struct last_value *state_table_open_value(struct state_table *table, struct tracked *device,
                                          uint64_t subject);

struct alert_instance *tracked_instance(const struct tracked *device, const struct rule *rule);
struct last_value *tracked_value(const struct tracked *device, uint64_t subject);
void tracked_scopes(const struct tracked *device, uint64_t scopes[SCOPE_COUNT]);

static inline const char *tracked_tags(const struct tracked *device) {
    return device->tags ? device->tags : "";
}

/* Returns whether they have changed. Without memory for them, the device has none. */
bool tracked_set_tags(struct state_table *table, struct tracked *device, const char *tags);

/* Makes a new version of our own, which is then to be shared. It stops the timer. */
void instance_decide(struct state_table *table, struct alert_instance *changed,
                     enum instance_state state);
/* Takes on a version as it is. */
void instance_assume(struct state_table *table, struct alert_instance *changed,
                     enum instance_state state, uint64_t owner);
void instance_set_timer(struct state_table *table, struct alert_instance *timed, int64_t due);
void instance_stop_timer(struct state_table *table, struct alert_instance *timed);
void instance_mark_unshared(struct state_table *table, struct alert_instance *changed);
/* MongoDB has this version. A resolved instance is then freed. */
void instance_note_shared(struct state_table *table, struct alert_instance *shared);
void instance_free(struct state_table *table, struct alert_instance *gone);
struct alert_change instance_as_change(const struct alert_instance *shown);

void state_table_note_peers(struct state_table *table, bool has_peers);

/* Forgets the devices without instances if memory is short. No pointer to one may be held. */
void state_table_make_room(struct state_table *table);
void state_table_forget(struct state_table *table, struct tracked *device);
void state_table_free(struct state_table *table);
