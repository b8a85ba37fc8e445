/* The thread that shares a broker's alerts through MongoDB. In each round it reads what other
 * brokers have decided, writes its own instances, lets the notifications go that this has not made
 * needless, and stores them as history.  */
#pragma once

#include "engine/admin/alerts/review.h"
#include "engine/admin/alerts/storing.h"
#include "engine/alerts/alerts.h"
#include "engine/config/catalog.h"
#include "engine/journal/journal.h"
#include "engine/write/write_lease.h"

/* Set those down to `link.mongo`, and zero the rest. */
struct sharing {
    struct alerts *alerts;
    struct write_lease *write_lease;

    struct catalog *catalog;
    struct rule_review review;
    struct mongo_link link;

    struct storing storing;
    struct thread thread;
    int64_t read_until; /* on MongoDB's clock; 0 to read all */
    uint64_t rules_count;
    int64_t peers_at; /* these two are steady times */
    int64_t brokers_at;
    bool has_worked;
    struct log_limit limit;
};

MUST_USE bool sharing_start(struct sharing *sharing, struct error *error);
/* It waits for MongoDB. */
void sharing_stop(struct sharing *sharing);
