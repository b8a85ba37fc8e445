/* Fills the head after a start, so that the first questions do not have to. */
#pragma once

#include "engine/upkeep/job.h"

/* A job for a struct live_sources. It reads the newest points of each device, until the cache is
 * half full. */
int64_t preload_run(void *context, struct background_job *job);
