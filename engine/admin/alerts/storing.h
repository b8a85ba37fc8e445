/* Writes a broker's alerts to MongoDB, up to a thousand documents in a call. */
#pragma once

#include "engine/alerts/alerts.h"
#include "engine/mongo/quota.h"

/* Zero it first. */
struct storing {
    struct alerts *alerts;
    struct mongo_link *link;
    struct parcel *parcel;
    struct quota history_quota;
    int64_t history_order; /* of the last change that was sent */
    int64_t values_at;     /* a steady time */
};

MUST_USE bool storing_open(struct storing *storing, struct alerts *alerts, struct mongo_link *link,
                           struct error *error);
void storing_close(struct storing *storing);

/* Sets `has_more` if some that are no watches did not fit. */
MUST_USE bool storing_write_versions(struct storing *storing, bool *has_more, struct error *error);
/* For the list of what is firing. They are no new versions, and get only some writes a second. */
MUST_USE bool storing_write_values(struct storing *storing, struct error *error);
MUST_USE bool storing_write_history(struct storing *storing, struct error *error);
/* How each rule's last message went. One that cannot be written now is replaced by the next. */
void storing_write_deliveries(struct storing *storing);
