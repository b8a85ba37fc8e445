/* The keys by which rollup documents are found; schema/rollups/FORMAT.md has them all. */
#pragma once

#define ROLLUP_DEVICE "device"
#define ROLLUP_SERIES "series"
#define ROLLUP_EVERY "every"
#define ROLLUP_START "start"
#define ROLLUP_REVISION "revision"
#define ROLLUP_THROUGH "through"

/* Format 1 lacks the lanes from LANE_COUNT_FORMAT_1 on. */
enum { ROLLUP_FORMAT = 2 };

/* The series of a device's head, and of the head that a rewrite has prepared. Pages have positive
 * ones. */
enum { SERIES_HEAD = 0, SERIES_STAGED_HEAD = -1 };
