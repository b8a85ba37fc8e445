/* Checks a point against the rules that apply to its device. */
#pragma once

#include "engine/alerts/state_table.h"

struct alert_point {
    const char *device;
    const char *gateway;
    const char *type;
    const uint8_t *row;
    int64_t arrival;
    bool has_device_time;
    const char *tags; /* may be NULL */
    bool is_historical;
};

/* The state table's `now` must be set. */
void evaluation_run(struct state_table *table, const struct alert_point *point);

/* Whether some rule is about the device of this point, which needs no row. */
bool evaluation_is_needed(struct state_table *table, const struct alert_point *point);
/* The same for a row of stored values, in which a value that is known already only makes the rules
 * look at that again. */
void evaluation_review(struct state_table *table, const struct alert_point *point);

/* For rules about ringstore itself. `broker` stands in for a device. */
void evaluation_weigh_problem(struct state_table *table, enum problem problem, const char *broker,
                              double value);

/* Checks an instance against what is known of its device now. */
void evaluation_weigh_again(struct state_table *table, struct alert_instance *open, bool is_review);

/* Fires what is due by this time, up to some thousands. */
void evaluation_pass_time(struct state_table *table, int64_t time);
