/* Takes over the alerts of brokers that are gone, and judges the rules that are about those. */
#pragma once

#include "engine/alerts/alerts.h"

/* Call it after reading what the others have decided, so that it knows each of their owners. */
MUST_USE bool lost_brokers_check(struct alerts *alerts, struct mongo_link *link,
                                 struct error *error);
