/* Judges the rules against the latest stored values, at a start and when they have changed. */
#pragma once

#include "engine/alerts/alerts.h"
#include "engine/query/reading/sources.h"

/* Set the first two, and zero the rest. */
struct rule_review {
    struct alerts *alerts;
    struct live_sources *sources;
    uint64_t generation; /* of the rules and the devices' ids, from 1 */
    bool is_done;
    bool has_begun;
    int64_t retry_ms; /* after the last pass that left a device out */
    int64_t retry_at; /* a steady time; 0 if this pass has left none out */
    struct log_limit limit;
    char from[DEVICE_ID_MAX + 1]; /* the last device that it has done */
};

/* Goes on with some devices, if any are left. */
MUST_USE bool rule_review_step(struct rule_review *review, struct mongo_link *link,
                               struct error *error);
