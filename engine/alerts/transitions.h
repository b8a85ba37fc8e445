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
    bool is_fresh;  /* otherwise it may be followed at once by a newer one */
    bool is_review; /* of a value from before, because the rule is new or has changed */
    double accuracy;
    const char *field; /* or NULL */
};

/* For a rule on a field or the position. `open` is the device's instance of that rule, or NULL. */
void transition_weigh(struct state_table *table, struct tracked *device, struct rule *rule,
                      struct alert_instance *open, const struct evidence *evidence);
/* The same with the device's last value, unless that is older than the instance. */
void transition_weigh_again(struct state_table *table, struct alert_instance *open, bool is_review);
struct evidence evidence_of(const struct last_value *last);

/* Begins an episode at this time, and fires it at `due`. */
void transition_fire_silence(struct state_table *table, struct alert_instance *open, int64_t since,
                             int64_t due);
void transition_resolve(struct state_table *table, struct alert_instance *open, int64_t time,
                        struct shown value, const char *reason);

void transition_wait_until(struct state_table *table, struct alert_instance *open, int64_t due);
/* Ends it for another reason than a value. */
void transition_close(struct state_table *table, struct alert_instance *open, const char *reason);
/* Makes it a new version of our own, in the same state. */
void transition_renew(struct state_table *table, struct alert_instance *open);

/* Fires a pending one, or reminds of one that is firing. */
void transition_run_timer(struct state_table *table, struct alert_instance *due);

void transition_note_overflow(const struct state_table *table);
