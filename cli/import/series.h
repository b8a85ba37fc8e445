/* Imports line protocol with each series as a device. An export has each field on a line of its
 * own, so the lines are sorted, and those of one series and time become one point. */
#pragma once

#include "cli/import/job.h"

/* Stages the points of the good lines, and reports the bad ones. */
MUST_USE bool series_import(struct import_job *job, struct error *error);
