/* Before a batch is tried again behind mongos: finds the devices that need a shard that is down.
 * One of them would make the whole batch wait for a timeout, and fail. */
#pragma once

#include "engine/write/workspace.h"

/* Ends their jobs as cut off. False if MongoDB does not answer at all. */
MUST_USE bool reach_check(struct batch *batch, struct error *error);
