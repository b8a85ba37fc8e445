/* Stores the logs of runs that are over in pages, a range of devices at a time. */
#pragma once

#include "engine/upkeep/job.h"

/* A job for a `const struct writing`. */
int64_t takeover_run(void *writing, struct background_job *job);
