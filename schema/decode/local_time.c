#include "schema/decode/local_time.h"

#include "base/clock.h"
#include "base/hash.h"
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
    /* As at the end of summer time. Any other change must show that it lasts. */
    bool was_set_back = seen_ms == clock->offset_ms - HOUR_MS && local_ms < clock->last_local_ms &&
                        llabs(lead_ms - seen_ms) <= CLOCK_SLACK_MS;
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

static int64_t find_by_device(void *context, const char *device, int64_t local_ms,
                              int64_t arrival_ms) {
    struct local_clocks *clocks = context;
    int64_t *number = int_map_at(&clocks->numbers, XXH3_64bits(device, strlen(device)));
    if (number && *number == 0 &&
        buffer_append(&clocks->list, &(struct local_clock){0}, sizeof(struct local_clock)))
        *number = (int64_t)(clocks->list.size / sizeof(struct local_clock));
    if (!number || *number == 0)
        return find_by_message(NULL, device, local_ms, arrival_ms);
    return local_clock_follow((struct local_clock *)(void *)clocks->list.data + *number - 1,
                              local_ms, arrival_ms);
}

struct offset_finder local_clocks_finder(struct local_clocks *clocks) {
    return (struct offset_finder){.find = find_by_device, .context = clocks};
}

void local_clocks_free(struct local_clocks *clocks) {
    int_map_free(&clocks->numbers);
    buffer_free(&clocks->list);
}
