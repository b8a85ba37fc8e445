/* What is firing, and the history of alerts, for those who ask. */
#pragma once

#include "engine/alerts/alerts.h"

enum { ALERT_LISTING_DEFAULT = 100, ALERT_LISTING_MAX = 10000 };

struct alert_listing_search {
    bool is_history;
    const char *device; /* these three may be NULL */
    const char *alert;
    json_t *devices; /* as keys: only these may be seen */
    int64_t limit;
};

/* Appends up to `limit` changes to the list: those that are firing by device, or the history from
 * the newest back. A broker gives `alerts`, and its newest changes are then included. Without a
 * link, it lists only what that broker has in memory. */
MUST_USE bool alert_listing_read(struct alerts *alerts, struct mongo_link *link,
                                 const struct alert_listing_search *search, json_t *list,
                                 struct error *error);

#define ALERT_LISTING_PARTIAL "MongoDB is down, so this is only what this broker has in memory"

/* For a device that is gone. */
MUST_USE bool alert_listing_forget_device(struct mongo_link *link, const char *device,
                                          struct error *error);
/* Those that name this one device, and that go with it. */
MUST_USE bool alert_listing_count_rules(struct mongo_link *link, const char *device, int64_t *count,
                                        struct error *error);
/* Gives its rules, its alerts and their history to the device that has its points now. */
MUST_USE bool alert_listing_move_device(struct mongo_link *link, const char *device,
                                        const char *new_device, struct error *error);

/* Gives the listed changes of rules on a silence the "unit" s, and of those on a place m. */
MUST_USE bool alert_listing_add_units(struct mongo_link *link, json_t *list, struct error *error);
