/* A length of time on a zone's clock: milliseconds if positive, and months if negative. */
#pragma once

#include "schema/time/zone.h"

/* Far outside any real time or seq, and safe to add to. */
#define UNBOUNDED (INT64_C(1) << 60)

/* One span that holds every time. */
#define PERIOD_ALL (INT64_C(1) << 59)

static inline int64_t floor_to(int64_t value, int64_t step) {
    return value - (value % step + step) % step;
}

static inline int64_t ceil_to(int64_t value, int64_t step) {
    return floor_to(value + step - 1, step);
}

/* "15m" and the like, "3mo", "1y" or "all"; up to 100 years. */
MUST_USE bool period_parse(const char *text, int64_t *period);
bool period_is_valid(int64_t period);

/* The bounds of the span that holds the moment. Quarters and years start in January. */
int64_t period_start(int64_t period, const struct zone *zone, int64_t utc_ms);
int64_t period_end(int64_t period, const struct zone *zone, int64_t utc_ms);

/* One period later or earlier. A month before 31 March is the last day of February. */
int64_t period_shift(int64_t period, const struct zone *zone, int64_t utc_ms, bool backwards);
