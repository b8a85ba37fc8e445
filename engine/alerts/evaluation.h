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
};

/* The state table's `now` must be set. */
void evaluation_run(struct state_table *table, const struct alert_point *point);
