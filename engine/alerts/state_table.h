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
    struct heap_node timer; /* first */
    struct tracked *device;
    struct rule *rule;
    struct alert_instance *sibling;
    struct alert_instance *prev, *next; /* among the unshared; `prev` is NULL otherwise */
    enum instance_state state;
    enum sign_kind value_kind;
    double value; /* for a watch, the shortest silence of its device's rules in ms */
    char *field;  /* which one, of a rule that has several; else NULL */
    uint64_t episode;
    int64_t due;    /* when it is due, or when it fired */
    int64_t time;   /* of the point that decided it; for a watch, when the device was heard */
    int64_t stamp;  /* orders the versions of all brokers */
    int64_t seen;   /* the stamp of another's version that has been weighed */
    uint64_t owner; /* the broker that made this version */
    uint64_t notification; /* the number of its firing in this run, or 0 */
    bool is_timed;
    bool was_edited;    /* its rule, since it tripped */
    bool has_new_value; /* that the list of what is firing lacks */
};

/* How long something has not been heard. */
struct quiet {
    int64_t from;  /* on the table's listening clock */
    bool is_noted; /* the state log has that */
    bool was_heard;
};

/* For a field that is one of many, or whose silence is watched. */
struct named_value {
    struct quiet quiet;
    char name[];
};

struct last_value {
    uint64_t subject;
    int64_t time;
    uint32_t ties;  /* earlier values of the same time */
    float accuracy; /* of a position, in metres */
    struct sign sign;
    struct named_value *named; /* or NULL */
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
    struct quiet quiet;
    int64_t newest; /* the time of its newest point, if rules are on silence; else 0 */
    struct pace pace;
    uint32_t newest_hash; /* of that point; 0 if it is not known */
    uint32_t value_count;
    uint32_t census;    /* the last that met it */
    bool is_retyped;    /* by an admin, so that its points' type does not count */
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
    void (*note_device)(void *context, const struct tracked *changed);
};

/* Set the first four, and zero the rest. */
struct state_table {
    struct rule_index *rules;
    struct state_table_listener listener;
    uint64_t broker; /* ours */
    size_t memory_limit;

    int64_t now;
    int64_t listening_since;
    /* Silence is counted on the listening clock, which stands still while nothing can be heard,
     * also between runs. It is behind the wall clock by this. */
    int64_t deaf_ms;
    int64_t noted_at;              /* when long silences were last noted */
    struct buffer with_new_values; /* ids of devices, each with its NUL */
    bool has_values;               /* that could make way */
    bool has_foreign;              /* some instance may be another broker's */
    uint32_t census;               /* the last that has begun */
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
/* In a large fleet, a device is never in the processor's cache when its point comes. */
void state_table_prefetch(const struct state_table *table, const char *id);

/* These add what is missing, and give NULL when memory is used up. `rule` is NULL for the watch. */
struct tracked *state_table_track(struct state_table *table, const char *id);
struct alert_instance *state_table_open_instance(struct state_table *table, struct tracked *device,
                                                 struct rule *rule);
/* `name` is NULL unless the value is to have one. */
struct last_value *state_table_open_value(struct state_table *table, struct tracked *device,
                                          uint64_t subject, const char *name);

struct alert_instance *tracked_instance(const struct tracked *device, const struct rule *rule);
/* With a `name` of NULL, the first of the subject. */
struct last_value *tracked_value(const struct tracked *device, uint64_t subject, const char *name);
bool tracked_is_in_scope(const struct tracked *device, const struct rule *rule);
void tracked_scopes(const struct tracked *device, uint64_t scopes[SCOPE_COUNT]);

static inline const char *tracked_tags(const struct tracked *device) {
    return device->tags ? device->tags : "";
}

/* Returns whether they have changed. Without memory for them, the device has none. */
bool tracked_set_tags(struct state_table *table, struct tracked *device, const char *tags);

/* Without memory for it, the instance has none. */
void instance_set_field(struct state_table *table, struct alert_instance *open, const char *field);
/* For a pending one of our own, or one that is firing and has reminders. */
void instance_arm(struct state_table *table, struct alert_instance *open);
/* The device's last value for it, or else the one at which it fired. */
struct shown instance_present_value(const struct state_table *table,
                                    const struct alert_instance *open);
void instance_note_new_value(struct state_table *table, struct alert_instance *open);

static inline int64_t listening_clock(const struct state_table *table) {
    return table->now - table->deaf_ms;
}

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
