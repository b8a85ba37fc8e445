/* Carries a batch of jobs through MongoDB; batch.c has the steps. */
#pragma once

#include "engine/write/workspace.h"

/* Sets every job's outcome. False if MongoDB failed. */
MUST_USE bool batch_run(struct batch *batch, struct error *error);
