/* Looks up what people know a device by, for the messages that wait for a webhook. */
#pragma once

#include "engine/alerts/alerts.h"
#include "engine/config/catalog.h"

/* For some of those that have not had it yet. */
MUST_USE bool labels_look_up(struct alerts *alerts, struct catalog *catalog,
                             struct mongo_link *link, struct error *error);
