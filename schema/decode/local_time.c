#include "schema/decode/local_time.h"

#include "base/clock.h"
#include "base/macros.h"
#include "schema/time/period.h"

#include <stdlib.h>

#define QUARTER_MS (15 * MINUTE_MS)
#define OFFSET_MIN_MS (-12 * HOUR_MS)
#define OFFSET_MAX_MS (14 * HOUR_MS)

/* A lead that moves by no more than the first for as long as the second is not that of a backlog.
 */
enum { LEAD_JITTER_MS = 3000, STEADY_MS = 10000 };

/* A message that was delayed makes the offset look smaller, but never greater. */
int64_t local_clock_follow(struct local_clock *clock, int64_t local_ms, int64_t arrival_ms) {
    int64_t lead_ms = local_ms - arrival_ms;
    int64_t seen_ms = floor_to(lead_ms + QUARTER_MS / 2, QUARTER_MS);
    if (seen_ms < OFFSET_MIN_MS || seen_ms > OFFSET_MAX_MS || arrival_ms < CLOCK_SET_MS)
        return clock->offset_ms;
    if (!clock->is_known || llabs(lead_ms - clock->lead_ms) > LEAD_JITTER_MS) {
        clock->steady_since_ms = arrival_ms;
        clock->lead_ms = lead_ms;
    }
    bool was_set_back =
        local_ms < clock->last_local_ms && llabs(lead_ms - seen_ms) <= CLOCK_SLACK_MS;
    if (!clock->is_known || seen_ms > clock->offset_ms || was_set_back ||
        arrival_ms - clock->steady_since_ms >= STEADY_MS)
        clock->offset_ms = seen_ms;
    clock->is_known = true;
    clock->last_local_ms = local_ms;
    return clock->offset_ms;
}

static int64_t find_by_message(void *context, const char *device, int64_t local_ms,
                               int64_t arrival_ms) {
    (void)context, (void)device;
    return local_clock_follow(&(struct local_clock){0}, local_ms, arrival_ms);
}

const struct offset_finder OFFSETS_BY_MESSAGE = {.find = find_by_message};
