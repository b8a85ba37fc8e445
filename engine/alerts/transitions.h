/* How an instance goes from one state to the next. */
#pragma once

#include "engine/alerts/state_table.h"

/* A value, and what is known of its point. */
struct evidence {
    struct sign sign;
    const char *text; /* or NULL */
    int64_t time;
    uint64_t ties;
    int64_t arrival;
    bool may_raise;
};

/* For a rule on a field or the position. `open` is the device's instance of that rule, or NULL. */
void transition_weigh(struct state_table *table, struct tracked *device, struct rule *rule,
                      struct alert_instance *open, const struct evidence *evidence);
/* The same with the device's last value, unless that is older than the instance. */
void transition_weigh_again(struct state_table *table, struct alert_instance *open);

/* The device has been heard, and some rule is on its silence. */
void transition_note_life(struct state_table *table, struct tracked *device);
/* Waits for its silence, unless another broker does. */
void transition_watch(struct state_table *table, struct tracked *device);

void transition_wait_until(struct state_table *table, struct alert_instance *open, int64_t due);
/* Ends it for another reason than a value. */
void transition_close(struct state_table *table, struct alert_instance *open);

/* Fires what is due by this time, up to some thousands. */
void transition_pass_time(struct state_table *table, int64_t time);

void transition_note_overflow(const struct state_table *table);
