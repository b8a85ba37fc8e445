/* When and where a device was last heard of, as its record says. Neither a late point nor a clock
 * that is ahead moves that. */
#pragma once

#include "base/clock.h"
#include "schema/values/row.h"

struct last_heard {
    int64_t time_ms;
    int64_t position_ms; /* an earlier position is no news */
    bool has_position;
    struct place position;
};

/* When a point shows its device to have been alive. */
static inline int64_t heard_at(int64_t time, int64_t arrival_ms) {
    return time > arrival_ms + CLOCK_SLACK_MS ? arrival_ms : time;
}

static inline void last_heard_follow(struct last_heard *heard, const uint8_t *row,
                                     int64_t heard_ms) {
    heard->time_ms = MAX_OF(heard->time_ms, heard_ms);
    if (heard_ms >= heard->position_ms && row_place(row, &heard->position)) {
        heard->has_position = true;
        heard->position_ms = heard_ms;
    }
}
