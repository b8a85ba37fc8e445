/* The keys of an alert rule, as people give them. */
#pragma once

#include "engine/alerts/destination.h"
#include "engine/alerts/rule.h"

#include <jansson.h>

#define ALERT_KEYS                                                                                 \
    "device", "gateway", "type", "tags", "field", "above", "below", "equals", "clear", "outside",  \
        "inside", "silent", "problem", "for", "repeat", "webhook", DESTINATION_KEYS

/* Adds the key, which has a value, to `set`. */
MUST_USE bool alert_setting_read(bson_t *set, json_t *fields, const char *key, struct error *error);

/* Adds to `unset` what the new settings replace: another scope, or another condition. */
void alert_settings_displace(const bson_t *set, bson_t *unset);

/* A rule that turns from a value to silence does not keep its field. `record` may be NULL. */
void alert_settings_drop_field(const bson_t *record, const bson_t *set, bson_t *unset);

/* The new record that the change makes of `record`, which may be NULL. */
bson_t *alert_settings_merge(const char *name, const bson_t *record, const bson_t *set,
                             const bson_t *unset);
