/* Some hours of the week, such as "22:00-06:00" or "mon-fri 06:00-22:00; sat". */
#pragma once

#include "base/error.h"
#include "schema/time/zone.h"

enum { WEEK_MINUTES = 7 * 24 * 60 };

struct hours {
    bool has_minute[WEEK_MINUTES];       /* from the start of Monday */
    uint16_t minutes_left[WEEK_MINUTES]; /* until that changes, or a week */
    int64_t grain_ms; /* every change is at a multiple of it, on the zone's clock */
};

/* Free the result. Hours that pass midnight belong to the day on which they begin. */
MUST_USE bool hours_parse(const char *text, struct hours **hours, struct error *error);

/* Whether they have this moment. The same holds for all times from it to `until`. */
bool hours_hold(const struct hours *hours, const struct zone *zone, int64_t utc_ms, int64_t *until);
