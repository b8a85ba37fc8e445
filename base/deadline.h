/* When a request must end. */
#pragma once

#include "base/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

struct deadline {
    int64_t at;                      /* steady time */
    const _Atomic bool *has_hung_up; /* whether its client has gone; may be NULL */
};

#define NO_DEADLINE ((struct deadline){.at = INT64_MAX})

static inline bool deadline_has_passed(struct deadline deadline) {
    return clock_coarse_ms() > deadline.at ||
           (deadline.has_hung_up &&
            atomic_load_explicit(deadline.has_hung_up, memory_order_relaxed));
}
