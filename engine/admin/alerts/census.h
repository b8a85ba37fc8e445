/* Tells the alerts which devices the registry has, and ends the alerts of those that are gone. */
#pragma once

#include "engine/alerts/alerts.h"
#include "engine/journal/journal.h"

/* Set the first two, and zero the rest. */
struct census {
    struct alerts *alerts;
    struct journal *journal;

    uint32_t number;
    bool is_under_way;    /* it is only taken while there are rules */
    uint64_t rules_count; /* that of the alerts, when it began */
    /* What was heard until this time lies before this position of the journal. */
    int64_t heard_until;
    uint64_t heard_before;
    int64_t stored_until;
};

/* Whether the rules have changed since the last. */
bool census_is_due(const struct census *census);

void census_begin(struct census *census);
/* For each record of `devices`. */
void census_add(struct census *census, const bson_t *record);
MUST_USE bool census_end(struct census *census, struct mongo_link *link, struct error *error);
